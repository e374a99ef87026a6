#include "protocol/ops/tensor_view.h"

#include "protocol/wire/decode.h"

#include <inttypes.h>
#include <stdlib.h>

/* No tensor has more elements. */
#define MOST_POSITION (INT64_C(1) << 62)

bool lad_value_is_view(const msgpack_object *input)
{
    return input->type == MSGPACK_OBJECT_MAP && lad_map_find(input, "name");
}

lad_status lad_view_decode(const msgpack_object *map, lad_tensor_view *view, const msgpack_object **name,
                           lad_error *err)
{
    enum { NAME, SHAPE, STRIDES, OFFSET, PART, OF, KEY_COUNT };
    static const char *const keys[] = {"name", "shape", "strides", "offset", "part", "of", NULL};
    static const char *const parts[] = {"real", "imag", NULL};
    const msgpack_object *values[KEY_COUNT];
    msgpack_object_array strides;
    LAD_TRY(lad_decode_map(map, "a view", keys, values, err));
    *view =
        (lad_tensor_view){.is_given = true, .has_of = values[OF] != NULL, .part = LAD_VIEW_WHOLE_ELEMENTS};
    *name = values[NAME];
    LAD_TRY(lad_decode_shape(values[SHAPE], "shape", &view->rank, view->shape, err));
    LAD_TRY(lad_decode_array(values[STRIDES], "strides", &strides, err));
    if (strides.size != (uint32_t)view->rank)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "shape has %d entries, and strides has %u", view->rank,
                        strides.size);
    for (int d = 0; d < view->rank; d++)
        LAD_TRY(lad_decode_int(&strides.ptr[d], "a stride", -MOST_POSITION, MOST_POSITION, &view->strides[d],
                               err));
    if (values[OFFSET])
        LAD_TRY(lad_decode_int(values[OFFSET], "offset", -MOST_POSITION, MOST_POSITION, &view->offset, err));
    if (values[PART])
        LAD_TRY(lad_decode_choice(values[PART], "part", parts, &view->part, err));
    return values[OF] ? lad_decode_shape(values[OF], "of", &view->whole.rank, view->whole.shape, err)
                      : LAD_OK;
}

/* Whether first + the sum of index[d] steps[d] is in 0 .. extent - 1 for every index of the view. */
static bool stays_within(const lad_tensor_view *view, int64_t first, const int64_t *steps, int64_t extent)
{
    int64_t ends[2] = {first, first};
    for (int d = 0; d < view->rank; d++) {
        int64_t reach, *end = &ends[steps[d] > 0];
        if (__builtin_mul_overflow(steps[d], view->shape[d] - 1, &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
    }
    return ends[0] >= 0 && ends[1] < extent;
}

static lad_status check_view(const lad_tensor_view *view, const lad_tensor *whole, const lad_tensor *shown,
                             lad_error *err)
{
    lad_tensor demanded = view->whole;
    demanded.dtype = whole->dtype;
    size_t bytes;
    if (view->has_of && !lad_tensors_match(&demanded, whole))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "the view is of a tensor of shape %s, and this one has shape %s",
                        LAD_SHAPE_TEXT(&demanded), LAD_SHAPE_TEXT(whole));
    if (view->part != LAD_VIEW_WHOLE_ELEMENTS && shown->dtype == whole->dtype)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "part is for a complex tensor, and this one is %s",
                        lad_dtype_label(whole->dtype));
    if (!lad_tensor_checked_bytes(shown, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE, "a view of shape %s is more than any machine holds",
                        LAD_SHAPE_TEXT(shown));
    if (bytes > 0 && !stays_within(view, view->offset, view->strides, lad_tensor_elements(whole)))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "a view with shape %s, strides %s and offset %" PRId64
                        " leaves its tensor of shape %s",
                        LAD_SHAPE_TEXT(shown), lad_shape_format(view->rank, view->strides).text, view->offset,
                        LAD_SHAPE_TEXT(whole));
    return LAD_OK;
}

lad_status lad_view_bind(lad_tensor_view *view, lad_tensor *tensor, lad_error *err)
{
    const int rank = view->rank;
    lad_tensor shown = {.dtype = view->part == LAD_VIEW_WHOLE_ELEMENTS ? tensor->dtype
                                                                       : lad_dtype_real(tensor->dtype),
                        .rank = rank};
    memcpy(shown.shape, view->shape, sizeof shown.shape);
    LAD_TRY(check_view(view, tensor, &shown, err));
    view->whole = *tensor;
    /* What is never multiplied has passed no check. */
    const bool is_empty = lad_tensor_elements(&shown) == 0;
    view->offset = is_empty ? 0 : view->offset;
    for (int d = 0; d < rank; d++)
        view->strides[d] = is_empty || view->shape[d] == 1 ? 0 : view->strides[d];

    lad_placement at;
    if (!lad_tensor_layouts_agree(&shown) && lad_view_place(view, tensor->layout, &at) &&
        at.strides[rank - 2] != 0 && llabs(at.strides[rank - 2]) < llabs(at.strides[rank - 1]))
        shown.layout = LAD_COL_MAJOR;
    *tensor = shown;
    return LAD_OK;
}

void lad_view_span(const lad_tensor_view *view, int64_t *least, int64_t *most)
{
    *least = *most = view->offset;
    for (int d = 0; d < view->rank; d++)
        *(view->strides[d] < 0 ? least : most) += view->strides[d] * (view->shape[d] - 1);
}

/* A view is evenly spaced in column-major matrices if its row and its column each are, with no carry. */
static bool place_in_columns(const lad_tensor_view *view, lad_placement *at)
{
    const lad_tensor *whole = &view->whole;
    const int64_t rows = whole->shape[whole->rank - 2], columns = whole->shape[whole->rank - 1];
    const int64_t row = view->offset / columns % rows, column = view->offset % columns;
    int64_t row_steps[LAD_MAX_RANK] = {0}, column_steps[LAD_MAX_RANK] = {0};
    at->first += row * (1 - columns) + column * (rows - 1);
    for (int d = 0; d < view->rank; d++) {
        const int64_t next = view->offset + view->strides[d];
        row_steps[d] = next / columns % rows - row;
        column_steps[d] = next % columns - column;
        at->strides[d] += row_steps[d] * (1 - columns) + column_steps[d] * (rows - 1);
    }
    return stays_within(view, row, row_steps, rows) && stays_within(view, column, column_steps, columns);
}

static bool is_empty(const lad_tensor_view *view)
{
    for (int d = 0; d < view->rank; d++)
        if (view->shape[d] == 0)
            return true;
    return false;
}

bool lad_view_place(const lad_tensor_view *view, lad_layout layout, lad_placement *placement)
{
    *placement = (lad_placement){0};
    if (is_empty(view))
        return true;
    placement->first = view->offset;
    memcpy(placement->strides, view->strides, sizeof placement->strides);
    if (layout == LAD_COL_MAJOR && !lad_tensor_layouts_agree(&view->whole) &&
        !place_in_columns(view, placement))
        return false;
    if (view->part != LAD_VIEW_WHOLE_ELEMENTS) {
        placement->first = 2 * placement->first + view->part;
        for (int d = 0; d < view->rank; d++)
            placement->strides[d] *= 2;
    }
    return true;
}

bool lad_placement_is_packed(const lad_placement *placement, const lad_tensor *shown)
{
    int64_t packed[LAD_MAX_RANK];
    lad_tensor_strides(shown, packed);
    for (int d = 0; d < shown->rank; d++)
        if (shown->shape[d] > 1 && placement->strides[d] != packed[d])
            return lad_tensor_elements(shown) == 0;
    return true;
}

bool lad_view_is_all(const lad_tensor_view *view, const lad_tensor *shown)
{
    lad_placement at;
    return view->part == LAD_VIEW_WHOLE_ELEMENTS &&
           lad_tensor_elements(shown) == lad_tensor_elements(&view->whole) &&
           lad_view_place(view, view->whole.layout, &at) && lad_placement_is_packed(&at, shown);
}

/* No element repeats if each axis steps past all that the axes of smaller strides reach. */
bool lad_view_may_repeat(const lad_tensor_view *view)
{
    for (int d = 0; d < view->rank && !is_empty(view); d++) {
        int64_t reach = 0;
        for (int other = 0; other < view->rank; other++)
            if (other != d && llabs(view->strides[other]) <= llabs(view->strides[d]))
                reach += llabs(view->strides[other]) * (view->shape[other] - 1);
        if (view->shape[d] > 1 && llabs(view->strides[d]) <= reach)
            return true;
    }
    return false;
}
