/* An input that is a strided view of a named tensor. A client does not know a kept tensor's layout, so its
 * view counts elements in C order. */
#ifndef LAD_PROTOCOL_OPS_TENSOR_VIEW_H
#define LAD_PROTOCOL_OPS_TENSOR_VIEW_H

#include "protocol/status.h"
#include "protocol/tensor.h"

#include <msgpack.h>

enum { LAD_VIEW_WHOLE_ELEMENTS = -1, LAD_VIEW_REAL_PARTS, LAD_VIEW_IMAGINARY_PARTS };

typedef struct lad_tensor_view {
    bool is_given, has_of;
    int rank, part;
    int64_t shape[LAD_MAX_RANK], strides[LAD_MAX_RANK], offset;
    lad_tensor whole; /* the named tensor; until it is known, only the shape that `of` demands */
} lad_tensor_view;

/* A view in memory, in elements of its own dtype. */
typedef struct lad_placement {
    int64_t first, strides[LAD_MAX_RANK];
} lad_placement;

/* Whether an input is a view rather than a tensor, a name or a number. */
bool lad_value_is_view(const msgpack_object *input);
/* `name` borrows from the map. */
lad_status lad_view_decode(const msgpack_object *map, lad_tensor_view *view, const msgpack_object **name,
                           lad_error *err);
/* Checks the view against `tensor`, which becomes its `whole` and is replaced by what the view shows. That
 * has the layout that is nearer to how it lies. */
lad_status lad_view_bind(lad_tensor_view *view, lad_tensor *tensor, lad_error *err);

/* The rest take a view that is bound. */

/* The least and greatest position that it reads. It must have elements. */
void lad_view_span(const lad_tensor_view *view, int64_t *least, int64_t *most);
/* Where it lies if the whole has that layout. False if that is not evenly spaced, which can happen only in
 * column-major matrices. */
bool lad_view_place(const lad_tensor_view *view, lad_layout layout, lad_placement *placement);
/* Whether the elements of `shown` lie there as those of a packed tensor of its layout do. */
bool lad_placement_is_packed(const lad_placement *placement, const lad_tensor *shown);
/* Whether `shown` is just the whole's bytes, so that no view is needed. */
bool lad_view_is_all(const lad_tensor_view *view, const lad_tensor *shown);
/* Whether two of its elements may be the same one. */
bool lad_view_may_repeat(const lad_tensor_view *view);

#endif
