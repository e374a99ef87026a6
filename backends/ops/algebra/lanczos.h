/* A few eigenvalues or singular values of one matrix, by block Lanczos with thick restarts. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_LANCZOS_H
#define LAD_BACKENDS_OPS_ALGEBRA_LANCZOS_H

#include "backends/ops/algebra/factored.h"
#include "protocol/ops/options.h"

typedef struct lad_lanczos {
    lad_stack a;                 /* Hermitian; or for singular values, not wide */
    const lad_factored *inverse; /* if set, the eigenvalues are those of its inverse, and a is not read */
    lad_stack start;             /* a guess at a right vector, unless its data is NULL */
    int which;
    const lad_options *options; /* tolerance, max_iterations, basis and seed */
    /* The results, the best first. `left` has no columns unless singular values are wanted. */
    lad_stack values, left, right;
} lad_lanczos;

/* Whether the method can find that many values, and is likely to beat the whole decomposition. */
bool lad_lanczos_suits(int64_t order, int64_t count);
/* A value that has not converged within max_iterations is NaN. False if the whole decomposition is needed:
 * because the iteration has cost as much as that, or has broken down. */
bool lad_lanczos_run(lad_exec *x, const lad_lanczos *problem);

#endif
