/* Whether matrices are Hermitian or triangular: for the option `strict`, and for choosing a solver. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_SYMMETRY_H
#define LAD_BACKENDS_OPS_ALGEBRA_SYMMETRY_H

#include "backends/ops/algebra/stack.h"

/* Marks in `info` each matrix that is neither Hermitian, to half the digits, nor a single triangle beside
 * zeros. Gives a new stack in which that triangle is the `upper` one, or the lower, as asked. */
lad_stack lad_require_hermitian(lad_exec *x, lad_stack a, bool upper, lad_stack info);
/* Marks in `info` each matrix that has entries only in the other triangle than `upper` names. */
void lad_require_triangle(lad_exec *x, lad_stack a, bool upper, lad_stack info);

/* New stacks of bools: whether each matrix, of order 2 or more, is exactly so. They wait for the device, and
 * read only the first row and column unless those allow it for some matrix. */
lad_stack lad_is_triangular(lad_exec *x, lad_stack a, bool upper);
lad_stack lad_is_hermitian(lad_exec *x, lad_stack a);

#endif
