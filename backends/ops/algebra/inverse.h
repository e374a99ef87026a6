/* Inverses from factors. They skip the zeros of the identity, which solving for it would not. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_INVERSE_H
#define LAD_BACKENDS_OPS_ALGEBRA_INVERSE_H

#include "backends/ops/algebra/factored.h"

/* out = a^-1, for what lad_factored_triangle, lad_factored_cholesky or lad_factored_lu gave. `out` is packed
 * and column-major. The inverse of a triangle is one too, and that from Cholesky's is exactly Hermitian. */
void lad_factored_invert(lad_exec *x, const lad_factored *a, lad_stack out);

#endif
