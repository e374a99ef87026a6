/* Offers a whole op to the backend as one call. Each function gives false, having done nothing, if the job
 * asks for more than that call does or the backend has no routine for it: the op is then to be composed. */
#ifndef LAD_BACKENDS_OPS_FUSED_H
#define LAD_BACKENDS_OPS_FUSED_H

#include "backends/ops/algebra/stack.h"
#include "backends/ops/compose.h"

/* For LAD_FUSED_CHOLESKY and LAD_FUSED_LU. */
bool lad_fused_factor(lad_exec *x, const lad_slice *slice, lad_primitive primitive);
/* For packed square stacks with elements, and as many matrices each. */
bool lad_fused_lu(lad_exec *x, lad_stack a, lad_stack lu, lad_stack pivots, lad_stack info);
/* Likewise. With `logarithms` that have data, out gets the signs. */
bool lad_fused_det(lad_exec *x, lad_stack a, lad_stack out, lad_stack logarithms, lad_stack info);
/* The first input is the system, and for LU the second has its pivots. The last holds the right-hand sides,
 * which without one are the identity. A GENERAL system is looked at first if the job says to detect. */
bool lad_fused_solve(lad_exec *x, const lad_slice *slice, lad_system system);
/* For packed stacks, as lad_fused_lu. */
bool lad_fused_expm(lad_exec *x, lad_stack a, lad_stack out, lad_stack info);
/* out = alpha a b + beta c, for packed stacks. c is NULL, or as large as a matrix of out. */
bool lad_fused_matmul(lad_exec *x, const lad_options *options, const lad_stack *a, const lad_stack *b,
                      const lad_stack *c, const lad_stack *out);

#endif
