/* Products and substitutions on stacks. This is where layout meets the column-major primitives: operands,
 * sides and triangles are swapped where the algebra allows, and a batch against one shared matrix is
 * folded into a single call where it lies in one piece. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_BLAS_H
#define LAD_BACKENDS_OPS_ALGEBRA_BLAS_H

#include "backends/ops/algebra/stack.h"

typedef struct lad_scaling {
    double alpha[2], beta[2];
    bool fast;
    bool may_be_hermitian; /* if a and b are one matrix, a dry run sees that too */
} lad_scaling;

/* One triangle of a stack of square matrices; the rest is never read. */
typedef struct lad_triangle {
    lad_stack of;
    bool upper, unit_diagonal;
} lad_triangle;

static inline lad_part lad_part_of(bool upper)
{
    return upper ? LAD_PART_UPPER : LAD_PART_LOWER;
}

/* c = alpha a b + beta c. */
void lad_gemm(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c);
/* A new stack, a b. */
lad_stack lad_times(lad_exec *x, lad_stack a, lad_stack b);
/* c = c - a b. */
void lad_subtract_product(lad_exec *x, lad_stack c, lad_stack a, lad_stack b);

/* b = alpha t^-1 b. A NULL alpha is 1. */
void lad_trsm(lad_exec *x, lad_triangle t, const double *alpha, lad_stack b);
/* Applies LU's row swaps to the column-major b, or undoes them. */
void lad_swap_rows(lad_exec *x, lad_stack pivots, bool undo, lad_stack b);
/* b = Q b or Q^H b, for a column-major b and the reflectors and scalars of a QR factorization. */
void lad_reflect(lad_exec *x, lad_stack reflectors, lad_stack scalars, bool adjoint, lad_stack b);
/* out = the squared distances between the rows of a and the rows of b. */
void lad_sqdist(lad_exec *x, lad_stack a, lad_stack b, lad_stack out);
/* The same with the moduli of the differences in place of their squares. */
void lad_cityblock(lad_exec *x, lad_stack a, lad_stack b, lad_stack out);

#endif
