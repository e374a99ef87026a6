/* Expressions over views, for ops to compute with. Any extent may be 0. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_EVALUATE_H
#define LAD_BACKENDS_OPS_ALGEBRA_EVALUATE_H

#include "backends/ops/algebra/view.h"

/* out = the expression, written as for the op `evaluate`, of the inputs broadcast to out's shape. It is cast
 * to out's dtype. An input may be a constant, which keeps its own dtype. out may be exactly an input. */
void lad_view_evaluate(lad_exec *x, const char *expression, const lad_view *out, int input_count,
                       const lad_view *in);
/* Reduces the expression, over the shape that the inputs broadcast to, as lad_view_reduce would. */
void lad_view_evaluate_reduced(lad_exec *x, const char *expression, lad_reduction reduction,
                               const lad_view *out, int input_count, const lad_view *in);

#endif
