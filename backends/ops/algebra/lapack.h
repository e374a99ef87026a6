/* Factorizations of stacks, in place, with their outputs screened: libraries report success on results
 * that overflowed. Each takes matrices that lad_load or lad_load_hermitian has screened into `info`.
 * Stacks are packed and column-major unless stated, and hold garbage where info is not 0. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_LAPACK_H
#define LAD_BACKENDS_OPS_ALGEBRA_LAPACK_H

#include "backends/ops/algebra/screen.h"

/* The errors of a Householder reflector's sums can grow as its length. Up to this one, in single precision,
 * they are a few dozen roundings; a longer one is made and applied in double. */
#define LAD_MAX_SINGLE_REFLECTOR (1 << 20)

/* `a` may be row-major. */
void lad_potrf(lad_exec *x, lad_stack a, bool upper, lad_stack info);
/* Leaves `info` alone, and gives a new one: `overflow` where the factors are not finite, else the position of
 * the first zero pivot. A singular matrix keeps its factors. Pivots are always in range. */
lad_stack lad_getrf(lad_exec *x, lad_stack a, lad_stack pivots, lad_stack info, int32_t overflow);
/* Gives the reflectors' scalars. */
lad_stack lad_geqrf(lad_exec *x, lad_stack a, lad_stack info);
/* The same with pivoting: column j of Q R is column order[j] of a. */
lad_stack lad_geqp3(lad_exec *x, lad_stack a, lad_stack order, lad_stack info);
/* q = the leading columns of Q. It may be `reflectors` itself. */
void lad_orgqr(lad_exec *x, lad_stack q, lad_stack reflectors, lad_stack scalars);

/* With `vectors`, they replace a. */
void lad_syevd(lad_exec *x, lad_stack a, bool upper, lad_stack values, bool vectors, lad_stack info);
/* Which eigenvalues: from an index on, or those in an interval. */
typedef struct lad_selection {
    int64_t first;
    bool by_value;
    double above, up_to;
} lad_selection;
/* Some of the eigenpairs of a's lower triangle, which it destroys: as many as `values` has rows. By value it
 * has n rows, `found` gets their count, and zeros follow them. `vectors` may be NULL. */
void lad_syevx(lad_exec *x, lad_stack a, lad_selection wanted, lad_stack values, const lad_stack *vectors,
               lad_stack found, lad_stack info);
/* `vectors` may be NULL. */
void lad_geev(lad_exec *x, lad_stack a, lad_stack values, const lad_stack *vectors, lad_stack info);
/* For an `a` that is not wide. u is thin or square. Both u and vh may be NULL. */
void lad_gesvd(lad_exec *x, lad_stack a, lad_stack values, const lad_stack *u, const lad_stack *vh,
               lad_stack info);

#endif
