/* Scans, sorting and searching on views of any strides. Any extent may be 0. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_ORDERED_H
#define LAD_BACKENDS_OPS_ALGEBRA_ORDERED_H

#include "backends/ops/algebra/view.h"

/* Packed scratch, holding garbage. */
lad_view lad_view_new_vector(lad_exec *x, lad_dtype dtype, int64_t count);
/* All elements in C order, as a packed vector. It is a copy unless they lie so. */
lad_view lad_view_flattened(lad_exec *x, lad_view view);

/* `out` is a packed tensor in either layout, from which the start of `axis` may have been cut. It may be
 * exactly `in`. */
void lad_view_scan(lad_exec *x, lad_reduction reduction, lad_view out, lad_view in, int axis);
/* Sorts along `axis`, as the flags and `kth` of `how` say. One of the two results may be NULL. */
void lad_view_sort(lad_exec *x, lad_sort_args how, const lad_view *values, const lad_view *indices,
                   lad_view in, int axis);
/* `out` is a packed tensor of the values' shape, in either layout. */
void lad_view_search(lad_exec *x, lad_sought sought, lad_view out, lad_view sorted, lad_view values);

#endif
