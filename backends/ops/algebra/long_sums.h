/* Long sums in single precision. Added in order, their error can grow as their length: a million equal terms
 * lose all but two digits. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_LONG_SUMS_H
#define LAD_BACKENDS_OPS_ALGEBRA_LONG_SUMS_H

#include "backends/ops/algebra/blas.h"

/* c = beta c + for each row of a and column of b, a sum with one term for each pair of their entries. */
typedef void lad_inner_sum(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c);

/* Runs `sum`; if it is long and in single precision, on a batch of pieces, which are then added in double. */
void lad_sum_in_pieces(lad_exec *x, lad_inner_sum *sum, lad_scaling scaling, lad_stack a, lad_stack b,
                       lad_stack c);

#endif
