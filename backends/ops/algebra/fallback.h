/* Fast, then checked, within one step of an op: for the methods that only some backends have. A retry of the
 * whole op would need its inputs kept on every device; here a backend without such a method pays nothing. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_FALLBACK_H
#define LAD_BACKENDS_OPS_ALGEBRA_FALLBACK_H

#include "backends/ops/algebra/blas.h"

/* Keeps no scratch. */
typedef void lad_redo(lad_exec *x, const void *problem, int64_t index);
/* Waits for the device, and redoes each matrix whose entry in the packed i32 `failed` is not 0. A dry run
 * redoes the first. */
void lad_redo_failed(lad_exec *x, lad_stack failed, lad_redo *redo, const void *problem);

/* Marks in `failed` each SVD that is less accurate than LAPACK's would be, as a few random vectors show in
 * O(m n), or whose values are negative or out of order. u is thin or square. */
void lad_probe_svd(lad_exec *x, lad_stack a, lad_stack u, lad_stack s, lad_stack vh, lad_stack failed);

/* As lad_gemm. A `fast` product in double precision is emulated only if its entries suit fixed point. It is
 * then checked against native products with a few vectors, and made again natively if it is not as good. */
void lad_gemm_checked(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c);

#endif
