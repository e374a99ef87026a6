/* Growth of the entries in LU with partial pivoting. It is rare, but it can be exponential in the order, and
 * then the factors give wrong answers for a matrix that is well conditioned. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_GROWTH_H
#define LAD_BACKENDS_OPS_ALGEBRA_GROWTH_H

#include "backends/ops/algebra/stack.h"

/* For each matrix, in O(n^2): whether a column of U may be far larger than it was in a. With the `row_norms`
 * of a square a, which it destroys, also whether a small row may have been lost beside multiples of large
 * ones. */
lad_stack lad_may_have_grown(lad_exec *x, lad_stack lu, lad_stack pivots, const lad_stack *row_norms);
/* getrf in place. A matrix that may have grown is marked for a retry, even with a zero pivot, which the
 * growth may have caused. */
void lad_checked_lu(lad_exec *x, lad_stack lu, lad_stack pivots, const lad_stack *row_norms, lad_stack info);
/* For each matrix: whether the 1-norm of a column has grown by `limit` from a to U. */
lad_stack lad_has_grown(lad_exec *x, lad_stack a, lad_stack lu, double limit);

/* Factors a square a = P L U with the rows chosen from the last to the first, which suits the matrices that
 * defeat partial pivoting. Entries of L may exceed 1. */
void lad_lu_pivoted_backwards(lad_exec *x, lad_stack a, lad_stack lu, lad_stack pivots);

#endif
