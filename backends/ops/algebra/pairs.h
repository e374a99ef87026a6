/* Values with a column for each, such as eigenpairs: choosing some of them, and judging them. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_PAIRS_H
#define LAD_BACKENDS_OPS_ALGEBRA_PAIRS_H

#include "backends/ops/algebra/stack.h"
#include "protocol/ops/options.h"

/* One new column of i32: 0, 1, 2 and so on. */
lad_stack lad_positions(lad_exec *x, int64_t length);
/* A new stack: the columns of `a` at a row of indices for each matrix, which are in range. */
lad_stack lad_columns_at(lad_exec *x, lad_stack a, lad_stack indices);
/* A new stack: v diag(values). */
lad_stack lad_scaled_columns(lad_exec *x, lad_stack v, lad_stack values);
/* Clears the integers of the matrices that failed. */
void lad_zero_failed(lad_exec *x, lad_stack integers, lad_stack info);

/* A new stack of bools: which of a column of moduli pass the options `rcond` and `cutoff`. */
lad_stack lad_is_significant(lad_exec *x, lad_stack moduli, int64_t longer_side, const lad_options *options);
/* count = how many of each column of bools are true, or 0 for a matrix that failed. */
void lad_count_kept(lad_exec *x, lad_stack count, lad_stack kept, lad_stack info);

/* |a u - b v| / (n epsilon (|a| |u| + |b| |v|)), as f64. A NULL b is the identity. a and b may be real where
 * u and v are complex. Destroys v. */
lad_stack lad_pencil_residual(lad_exec *x, lad_stack a, lad_stack u, const lad_stack *b, lad_stack v);

#endif
