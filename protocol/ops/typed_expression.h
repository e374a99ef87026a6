/* The dtypes of an expression, once its inputs have theirs. */
#ifndef LAD_PROTOCOL_OPS_TYPED_EXPRESSION_H
#define LAD_PROTOCOL_OPS_TYPED_EXPRESSION_H

#include "protocol/ops/plan.h"
#include "protocol/ops/program.h"

/* An expression with its dtypes. Step i has register i to itself, and any slot may be unused. */
typedef struct lad_typed_expression {
    lad_program program;
    int result; /* a slot of any kind */
} lad_typed_expression;

static inline lad_dtype lad_slot_dtype(const lad_typed_expression *typed, int slot)
{
    const lad_program *program = &typed->program;
    return slot >= LAD_FIRST_REGISTER   ? program->steps[slot - LAD_FIRST_REGISTER].out_dtype
           : slot >= LAD_FIRST_CONSTANT ? program->constant_dtypes[slot - LAD_FIRST_CONSTANT]
                                        : program->input_dtypes[slot];
}

/* The program has been started, and has its inputs. numbers[i] is NULL unless input i is a bare number. */
lad_status lad_expression_type(const lad_expression *expression, const lad_number *const *numbers,
                               lad_typed_expression *typed, lad_error *err);

/* Likewise, from nothing but a job of `evaluate`. */
lad_status lad_plan_type_expression(const lad_plan *plan, lad_typed_expression *typed, lad_error *err);
/* What ends such a job, or LAD_REDUCE_COUNT if nothing does. */
lad_reduction lad_plan_final_reduction(const lad_plan *plan);

#endif
