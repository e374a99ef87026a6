/* Square systems in double precision, solved with factors in single and refined until the residual is as
 * small as factors in double would leave it (Langou and others, 2006). */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_MIXED_H
#define LAD_BACKENDS_OPS_ALGEBRA_MIXED_H

#include "backends/ops/algebra/factored.h"

#define LAD_LEAST_MIXED_ORDER 256

/* solution = a^-1 b for one matrix, of which only the lower triangle is read if it is `positive` definite.
 * `solution` and b may be a batch. `factors` stay in scratch; they are a's to within half of its least
 * singular value. Gives false, having written nothing else, unless a is finite, dense and far from singular.
 * It takes less scratch than a copy of `a` would, if b has few columns. */
bool lad_solve_mixed(lad_exec *x, lad_stack a, bool positive, lad_stack b, lad_stack solution,
                     lad_factored *factors);

#endif
