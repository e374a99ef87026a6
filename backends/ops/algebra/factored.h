/* A square matrix held as its factors, so that one solver and one set of receipts serve them all. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_FACTORED_H
#define LAD_BACKENDS_OPS_ALGEBRA_FACTORED_H

#include "backends/ops/algebra/blas.h"

typedef enum lad_factor_kind {
    LAD_FACTOR_TRIANGLE,
    LAD_FACTOR_WHOLE,   /* can be solved with only if it is unitary */
    LAD_FACTOR_SWAPS,   /* the permutation that undoes the row swaps of LU's pivots */
    LAD_FACTOR_DIAGONAL /* a real column, held as the reciprocals of the entries */
} lad_factor_kind;

typedef struct lad_factor {
    lad_factor_kind kind;
    bool upper, unit_diagonal; /* of a triangle */
    bool transposed;           /* of swaps */
    lad_stack of;
} lad_factor;

/* The product of its factors, from left to right. Its matrices have that dtype and order. For solving with
 * a few columns, triangles may be in single precision where the dtype is double. */
typedef struct lad_factored {
    lad_dtype dtype;
    int64_t order;
    int count;
    lad_factor factors[7];
} lad_factored;

lad_factored lad_factored_whole(lad_stack a);
lad_factored lad_factored_triangle(lad_triangle t);
lad_factored lad_factored_cholesky(lad_stack factor, bool upper);
lad_factored lad_factored_lu(lad_stack lu, lad_stack pivots);
lad_factored lad_factored_qr(lad_stack q, lad_stack r);
/* a = diag(rows)^-1 a diag(columns)^-1, for two real columns of divisors. */
void lad_factored_divide(lad_factored *a, lad_stack rows, lad_stack columns);
void lad_factored_transpose(lad_factored *a);
void lad_factored_conjugate(lad_factored *a);

/* For passing over a triangle with a few columns by products, which use every core: a few strips cover it. */
static inline int64_t lad_strip_width(int64_t order)
{
    return (order / 1024 + 1) * 64;
}

/* How many matrices the factors broadcast to. */
int64_t lad_factored_batch(const lad_factored *a);
bool lad_factored_has_swaps(const lad_factored *a);

/* b = alpha a^-1 b, where a NULL alpha is 1. If `a` has swaps, b is column-major. Only a product that starts
 * with a triangle takes an alpha. */
void lad_factored_solve(lad_exec *x, const lad_factored *a, const double *alpha, lad_stack b);
/* The same for a column-major b in double precision, but right even where a step on the way overflows. */
void lad_factored_solve_in_range(lad_exec *x, const lad_factored *a, const double *alpha, lad_stack b);
/* The same matrix, with its triangles copied out among zeros. */
lad_factored lad_factored_written_out(lad_exec *x, const lad_factored *a);
/* b = a b, for a column-major b and factors that are written out: they are read whole. */
void lad_factored_multiply(lad_exec *x, const lad_factored *a, lad_stack b);

#endif
