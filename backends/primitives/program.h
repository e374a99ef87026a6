/* A typed register program, which makes one element of a result from one element of each input. */
#ifndef LAD_BACKENDS_PRIMITIVES_PROGRAM_H
#define LAD_BACKENDS_PRIMITIVES_PROGRAM_H

#include "protocol/ops/expression.h"

#define LAD_MAX_STEPS (LAD_MAX_INSTRUCTIONS + 4) /* a reduction may add casts */
#define LAD_MAX_REGISTERS LAD_MAX_INSTRUCTIONS

/* A slot is an input, a constant or a register. */
enum {
    LAD_FIRST_CONSTANT = LAD_MAX_EXPRESSION_INPUTS,
    LAD_FIRST_REGISTER = LAD_FIRST_CONSTANT + LAD_MAX_CONSTANTS,
    LAD_SLOT_COUNT = LAD_FIRST_REGISTER + LAD_MAX_REGISTERS
};

/* out = function(in...), exactly as a MAP of that `dtype` and `out_dtype` gives it. `out` is a register, and
 * is one of `in` only if their elements have the same size. Operands that the function lacks repeat in[0]. */
typedef struct lad_program_step {
    uint8_t function, dtype, out_dtype;
    uint8_t out, in[3];
} lad_program_step;

/* The last step gives the result. Every input and constant is used, always in one dtype. There may be none of
 * either. A register is written before it is read, and may hold several dtypes in turn. */
typedef struct lad_program {
    int input_count, constant_count, register_count, step_count;
    uint8_t input_dtypes[LAD_MAX_EXPRESSION_INPUTS], constant_dtypes[LAD_MAX_CONSTANTS];
    lad_program_step steps[LAD_MAX_STEPS];
    uint64_t constants[LAD_MAX_CONSTANTS][2];
} lad_program;

#endif
