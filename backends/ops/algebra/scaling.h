/* Copies in double precision, and exact scalings that keep arithmetic on them within range. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_SCALING_H
#define LAD_BACKENDS_OPS_ALGEBRA_SCALING_H

#include "backends/ops/algebra/stack.h"

static inline lad_dtype lad_dtype_double(lad_dtype dtype)
{
    return lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? LAD_C128 : LAD_F64;
}

/* A new stack, whatever a's precision. */
lad_stack lad_in_double(lad_exec *x, lad_stack a);
/* `a` itself if it is in double precision, or else a copy that is, and lies the same way. */
lad_stack lad_widened(lad_exec *x, lad_stack a);
/* The 2-norm of each row, as a column. */
lad_stack lad_row_norms(lad_exec *x, lad_stack a);
/* The 2-norm of each column of diag(weights) a, as a row. */
lad_stack lad_weighted_norms(lad_exec *x, lad_stack a, lad_stack weights);
/* For each f64 norm a power of two: 1 for all but extreme norms, which it moves away from the ends of the
 * range. */
lad_stack lad_range_scales(lad_exec *x, lad_stack norms);
/* Multiplies the columns of `a`, in double precision, by the range scales of their norms, and gives those. */
lad_stack lad_scale_columns_into_range(lad_exec *x, lad_stack a);
/* Multiplies each row by the power of 256 that brings its norm within that factor of 1, as far as the range
 * allows. Gives those, as a column of f64. */
lad_stack lad_equilibrate_rows(lad_exec *x, lad_stack a);
/* Multiplies or divides `a` by numbers of any dtype that broadcast to it. */
void lad_multiply_by(lad_exec *x, lad_stack a, lad_stack factors);
void lad_divide_by(lad_exec *x, lad_stack a, lad_stack divisors);
/* To length 1. */
void lad_normalize_columns(lad_exec *x, lad_stack a);

#endif
