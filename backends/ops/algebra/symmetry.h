/* The checks of the option `strict` on a matrix of which an op reads one triangle. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_SYMMETRY_H
#define LAD_BACKENDS_OPS_ALGEBRA_SYMMETRY_H

#include "backends/ops/algebra/stack.h"

/* Marks in `info` each matrix that is neither Hermitian, to half the digits, nor a single triangle beside
 * zeros. Gives a new stack in which that triangle is the `upper` one, or the lower, as asked. */
lad_stack lad_require_hermitian(lad_exec *x, lad_stack a, bool upper, lad_stack info);
/* Marks in `info` each matrix that has entries only in the other triangle than `upper` names. */
void lad_require_triangle(lad_exec *x, lad_stack a, bool upper, lad_stack info);

#endif
