/* Each matrix's status: finding NaN, Inf and zero pivots, and overwriting the matrices that failed.
 *
 * `info` is a packed stack of one i32 for each matrix. The first failure stands. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_SCREEN_H
#define LAD_BACKENDS_OPS_ALGEBRA_SCREEN_H

#include "backends/ops/algebra/blas.h"

/* All 0. */
lad_stack lad_info_new(lad_exec *x, int64_t count);
/* Where info is 0 it takes `later`. */
void lad_info_merge(lad_exec *x, lad_stack info, lad_stack later);
/* Where info is 0 and `where`, of any dtype, is not, it takes `code`. */
void lad_info_mark(lad_exec *x, lad_stack info, lad_stack where, int32_t code);

void lad_screen(lad_exec *x, lad_stack a, lad_stack info);
/* A new info: not 0 for each matrix that is not finite. */
lad_stack lad_not_finite(lad_exec *x, lad_stack a);
/* A new info: not 0 for each `result` that is not finite although its `input` is. */
lad_stack lad_overflowed(lad_exec *x, lad_stack result, lad_stack input);
void lad_screen_diagonal(lad_exec *x, lad_stack a, lad_stack info);
/* Copies and screens in one pass where the layouts agree. `to` may be from's memory, as for lad_stack_copy.
 */
void lad_load(lad_exec *x, lad_stack to, lad_stack from, lad_stack info);
/* The same for one triangle of Hermitian matrices. The other becomes zero, and the diagonal real. */
void lad_load_hermitian(lad_exec *x, lad_stack to, lad_stack from, bool upper, lad_stack info);
/* The same, but the other triangle becomes its mirror image. `to` is not from's memory. */
void lad_load_whole(lad_exec *x, lad_stack to, lad_stack from, bool upper, lad_stack info);
/* As lad_load, for a triangle whose diagonal may be complex. */
void lad_load_triangle(lad_exec *x, lad_stack to, lad_stack from, bool upper, lad_stack info);
/* to = the triangle, which may be a trapezoid here, and zeros elsewhere. */
void lad_copy_triangle(lad_exec *x, lad_stack to, lad_triangle from);
lad_stack lad_triangle_clone(lad_exec *x, lad_triangle t);
/* A new stack: the Hermitian matrices of which `a` holds one triangle. */
lad_stack lad_hermitian(lad_exec *x, lad_stack a, bool upper);

/* Fills the matrices that failed with NaN. */
void lad_fill_nan(lad_exec *x, lad_stack a, lad_stack info);
void lad_fill_nan_if_not_finite(lad_exec *x, lad_stack a, lad_stack info);
/* Puts the identity in place of each matrix that is not finite, on which an iteration might never end. */
void lad_replace_nonfinite(lad_exec *x, lad_stack a, lad_stack info);

#endif
