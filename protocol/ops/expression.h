/* The option `expression` of `evaluate`: its text, and the list of calls that it becomes. */
#ifndef LAD_PROTOCOL_OPS_EXPRESSION_H
#define LAD_PROTOCOL_OPS_EXPRESSION_H

#include "protocol/ops/functions.h"
#include "protocol/status.h"

#define LAD_MAX_EXPRESSION_INPUTS 16
#define LAD_MAX_INSTRUCTIONS 48
#define LAD_MAX_CONSTANTS 48 /* a bare number is one in each dtype that it takes */

/* Operand i is input i below LAD_MAX_EXPRESSION_INPUTS, and the instructions' results follow. */
typedef struct lad_instruction {
    uint8_t function; /* lad_function */
    uint8_t dtype;    /* that a cast gives */
    uint8_t operands[3];
} lad_instruction;

/* Equal expressions have equal bytes. */
typedef struct lad_expression {
    uint8_t count, result; /* the second is an operand */
    lad_instruction at[LAD_MAX_INSTRUCTIONS];
} lad_expression;

/* Of `where`, or of a function that is an op. */
const char *lad_function_name(lad_function function);

lad_status lad_expression_parse(lad_text text, lad_expression *expression, lad_error *err);

#endif
