/* The measures behind the receipts. Each is a new stack of one f64 for each matrix. None fetches. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_NORMS_H
#define LAD_BACKENDS_OPS_ALGEBRA_NORMS_H

#include "backends/ops/algebra/factored.h"

/* A real scalar. */
lad_stack lad_least_normal(lad_dtype dtype);

lad_stack lad_one_norm(lad_exec *x, lad_stack a);
lad_stack lad_frobenius_norm(lad_exec *x, lad_stack a);
/* Of a matrix that is written out: exact for one factor, else an estimate in O(n^2). */
lad_stack lad_factored_norm(lad_exec *x, const lad_factored *a);
/* An estimate in O(n^2) of 1 / (norm |a^-1|), in the 1-norm. It is never too small, but for rounding. */
lad_stack lad_reciprocal_condition(lad_exec *x, const lad_factored *a, lad_stack norm);
/* A new stack of bools: whether that estimate is below `epsilon` even with the rows and columns scaled to
 * suit. `entries` is the same matrix, written out. */
lad_stack lad_is_nearly_singular(lad_exec *x, const lad_factored *a, const lad_factored *entries,
                                 double epsilon);

/* error / scale, where no error in a zero matrix gives 0. */
lad_stack lad_relative(lad_exec *x, lad_stack error, lad_stack scale);
/* error / (order epsilon). */
lad_stack lad_in_roundings(lad_exec *x, lad_stack error, int64_t order, lad_dtype dtype);
/* |target - left right| / (max(m, n) |a| epsilon) for the m x n matrix a. */
lad_stack lad_misfit(lad_exec *x, lad_stack a, lad_stack target, lad_stack left, lad_stack right);
/* The greater of `residual` and |I - q^H q| / (m epsilon), for the m x k matrix q. */
lad_stack lad_with_orthogonality(lad_exec *x, lad_stack residual, lad_stack q);

#endif
