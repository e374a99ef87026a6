/* Products of matrices that BLAS has no routine for. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_EXACT_PRODUCT_H
#define LAD_BACKENDS_OPS_ALGEBRA_EXACT_PRODUCT_H

#include "backends/ops/algebra/stack.h"

/* c = a b, all in one of LAD_DTYPES_EXACT. Integers wrap; bools give the "or" of "and"s. a or b may be one
 * matrix for the whole of c, and any extent may be 0. c overlaps neither. */
void lad_exact_matmul(lad_exec *x, lad_stack a, lad_stack b, lad_stack c);

#endif
