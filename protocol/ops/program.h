/* A typed register program, which makes one element of a result from one element of each input. */
#ifndef LAD_PROTOCOL_OPS_PROGRAM_H
#define LAD_PROTOCOL_OPS_PROGRAM_H

#include "protocol/ops/expression.h"

#define LAD_MAX_STEPS (LAD_MAX_INSTRUCTIONS + 4) /* a reduction may add casts */
#define LAD_MAX_REGISTERS LAD_MAX_STEPS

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

#ifndef __cplusplus

/* Leaves the arrays unwritten, since clearing them takes longer than a small job. */
static inline void lad_program_start(lad_program *program)
{
    program->input_count = program->constant_count = program->register_count = program->step_count = 0;
}

/* These three give the new slot. */
static inline int lad_program_add_input(lad_program *program, lad_dtype dtype)
{
    program->input_dtypes[program->input_count] = (uint8_t)dtype;
    return program->input_count++;
}

static inline int lad_program_add_constant(lad_program *program, lad_dtype dtype, const uint64_t element[2])
{
    program->constant_dtypes[program->constant_count] = (uint8_t)dtype;
    memcpy(program->constants[program->constant_count], element, sizeof *program->constants);
    return LAD_FIRST_CONSTANT + program->constant_count++;
}

/* Its operands are all `in`, and it has a register of its own. */
static inline int lad_program_add_step(lad_program *program, lad_function function, lad_dtype dtype,
                                       lad_dtype out_dtype, int in)
{
    const uint8_t from = (uint8_t)in, out = (uint8_t)(LAD_FIRST_REGISTER + program->register_count++);
    program->steps[program->step_count++] =
        (lad_program_step){(uint8_t)function, (uint8_t)dtype, (uint8_t)out_dtype, out, {from, from, from}};
    return out;
}

#endif

#endif
