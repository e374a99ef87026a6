/* Strided views of any rank, and the way from them to MAP and REDUCE. Any extent may be 0. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_VIEW_H
#define LAD_BACKENDS_OPS_ALGEBRA_VIEW_H

#include "backends/ops/exec.h"

typedef struct lad_view {
    lad_dtype dtype;
    int rank;
    int64_t shape[LAD_MAX_RANK];
    lad_strided at;
} lad_view;

lad_view lad_view_of(const lad_tensor *tensor);
/* A valid axis, which may be counted from the end. */
static inline int lad_axis_from(int64_t given, int rank)
{
    return (int)(given < 0 ? given + rank : given);
}
/* Whether `count` axes are one run in C order. Its elements are then `*step` apart, which is 1 if there is
 * only one. */
bool lad_is_one_run(int count, const int64_t *shape, const int64_t *stride, int64_t *step);
/* Keeps `extent` indices of an axis, from `start`. */
void lad_view_narrow(lad_view *view, int axis, int64_t start, int64_t extent);

/* out = function(in...), with the inputs broadcast to out's shape. */
void lad_view_map(lad_exec *x, lad_function function, const lad_view *out, int input_count,
                  const lad_view *in);
void lad_view_copy(lad_exec *x, lad_view to, lad_view from);
/* One of several copies that make a result, and move `joined_bytes` in all. */
void lad_view_copy_part(lad_exec *x, lad_view to, lad_view from, double joined_bytes);
/* Reduces each axis on which `out`, which has in's rank, has extent 1. Over no elements an extreme gives 0.
 * For VAR and STD, out is packed. */
void lad_view_reduce(lad_exec *x, lad_reduction reduction, const lad_view *out, const lad_view *in);

/* Runs a MAP whose dimensions come in any order and number, which it rewrites. */
void lad_map_submit(lad_exec *x, lad_dtype dtype, lad_map_args *args);
/* Drops dimensions of extent 1, orders the rest by strides[0], longest first, and merges neighbours that are
 * one run in every operand. Gives the new rank, which is at least 1, or 0 if there are no elements. */
int lad_simplify_dimensions(int rank, int64_t *shape, int operands, int64_t *const *strides);

#endif
