/* Checking the right eigenvectors v of a general matrix a against its eigenvalues w, and repairing them. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_EIGENVECTORS_H
#define LAD_BACKENDS_OPS_ALGEBRA_EIGENVECTORS_H

#include "backends/ops/algebra/stack.h"

/* For each matrix, in O(n^2): whether some vector has a residual above rounding. */
lad_stack lad_has_poor_eigenvector(lad_exec *x, lad_stack a, lad_stack w, lad_stack v);
/* In double precision and O(n^3): makes such vectors anew, for results with that `epsilon`. Tells for each
 * matrix whether one is left. Real values of a real matrix get real vectors, and conjugate ones conjugate. */
lad_stack lad_repair_eigenvectors(lad_exec *x, lad_stack a, lad_stack w, lad_stack v, double epsilon);

#endif
