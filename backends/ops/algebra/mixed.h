/* Square systems in double precision, solved with factors in single and refined until the residual is as
 * small as factors in double would leave it (Langou and others, 2006). */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_MIXED_H
#define LAD_BACKENDS_OPS_ALGEBRA_MIXED_H

#include "backends/ops/algebra/factored.h"

#define LAD_LEAST_MIXED_ORDER 256

typedef struct lad_mixed_problem {
    lad_stack a;              /* one matrix */
    lad_stack b, solution;    /* which may be a batch */
    bool positive;            /* definite; only the lower triangle is read */
    bool needs_close_factors; /* a's to within about half of its least singular value, as for its condition */
} lad_mixed_problem;

/* solution = a^-1 b, and the factors stay in scratch. Gives false, having written neither, unless a is
 * finite, dense and far from singular. Its scratch is five eighths of a copy of `a`, and 16 copies of b. */
bool lad_solve_mixed(lad_exec *x, lad_mixed_problem p, lad_factored *factors);

#endif
