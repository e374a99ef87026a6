#include "backends/ops/algebra/ordered.h"

static int64_t volume_of(const lad_view *view, int first, int end)
{
    return lad_volume(end - first, view->shape + first);
}

static lad_view with_axis_last(lad_view view, int axis)
{
    const int64_t extent = view.shape[axis], stride = view.at.stride[axis];
    for (; axis < view.rank - 1; axis++) {
        view.shape[axis] = view.shape[axis + 1];
        view.at.stride[axis] = view.at.stride[axis + 1];
    }
    view.shape[axis] = extent;
    view.at.stride[axis] = stride;
    return view;
}

/* In C order. */
static bool is_packed(const lad_view *view)
{
    int64_t step;
    return view->at.data && lad_is_one_run(view->rank, view->shape, view->at.stride, &step) && step == 1;
}

/* Of a view that is part of a packed tensor. */
static bool lies_by_columns(const lad_view *view)
{
    return view->rank > 1 && view->at.stride[view->rank - 2] < view->at.stride[view->rank - 1];
}

static lad_view new_like(lad_exec *x, lad_view view)
{
    for (int axis = 0; axis < view.rank; axis++)
        view.at.stride[axis] = volume_of(&view, axis + 1, view.rank);
    view.at.data = lad_exec_take(x, volume_of(&view, 0, view.rank), lad_dtype_bytes(view.dtype));
    return view;
}

static lad_view packed(lad_exec *x, lad_view view)
{
    if (is_packed(&view))
        return view;
    const lad_view copy = new_like(x, view);
    lad_view_copy(x, copy, view);
    return copy;
}

lad_view lad_view_new_vector(lad_exec *x, lad_dtype dtype, int64_t count)
{
    return new_like(x, (lad_view){.dtype = dtype, .rank = 1, .shape = {count}});
}

lad_view lad_view_flattened(lad_exec *x, lad_view view)
{
    return (lad_view){view.dtype, 1, {volume_of(&view, 0, view.rank)}, {packed(x, view).at.data, {1}, {0}}};
}

void lad_view_scan(lad_exec *x, lad_reduction reduction, lad_view out, lad_view in, int axis)
{
    if (volume_of(&in, 0, in.rank) == 0)
        return;
    if (lies_by_columns(&out)) {
        out = with_axis_last(out, out.rank - 2);
        in = with_axis_last(in, in.rank - 2);
        axis = axis < in.rank - 2 ? axis : 2 * in.rank - 3 - axis;
    }
    /* A complex sum is that of its two parts. */
    const lad_dtype dtype = reduction == LAD_REDUCE_SUM ? lad_dtype_real(in.dtype) : in.dtype;
    const int64_t parts = dtype == in.dtype ? 1 : 2;
    lad_scan_args args = {.reduction = reduction,
                          .outer = volume_of(&in, 0, axis),
                          .length = in.shape[axis],
                          .inner = parts * volume_of(&in, axis + 1, in.rank),
                          .in = in.at.data,
                          .out = out.at.data};
    args.in_stride = args.out_stride = args.length * args.inner;
    for (int before = 0; before < axis; before++)
        args.out_stride = out.shape[before] > 1 ? parts * out.at.stride[before] : args.out_stride;
    if (!is_packed(&in)) {
        lad_view_copy(x, out, in);
        args.in = args.out;
        args.in_stride = args.out_stride;
    }
    lad_exec_call(x, (lad_call){.primitive = LAD_SCAN, .dtype = dtype, .scan = &args});
}

void lad_view_sort(lad_exec *x, lad_sort_args how, const lad_view *values, const lad_view *indices,
                   lad_view in, int axis)
{
    if (volume_of(&in, 0, in.rank) == 0)
        return;
    const size_t mark = x->used;
    const lad_view *const results[2] = {values, indices};
    lad_view homes[2], places[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (!results[i])
            continue;
        homes[i] = with_axis_last(*results[i], axis);
        places[i] = is_packed(&homes[i]) ? homes[i] : new_like(x, homes[i]);
    }
    how.length = in.shape[axis];
    how.lines = volume_of(&in, 0, in.rank) / how.length;
    how.in = packed(x, with_axis_last(in, axis)).at.data;
    how.values = places[0].at.data;
    how.indices = places[1].at.data;
    lad_exec_call(x, (lad_call){.primitive = LAD_SORT, .dtype = in.dtype, .sort = &how});
    for (int i = 0; i < 2; i++)
        if (results[i] && !is_packed(&homes[i]))
            lad_view_copy(x, homes[i], places[i]);
    x->used = mark;
}

void lad_view_search(lad_exec *x, lad_sought sought, lad_view out, lad_view sorted, lad_view values)
{
    const int64_t count = volume_of(&out, 0, out.rank);
    if (count == 0 || sorted.shape[0] == 0) {
        lad_view_copy(x, out, (lad_view){.dtype = out.dtype, .at.constant = {sought == LAD_SOUGHT_ABSENT}});
        return;
    }
    const size_t mark = x->used;
    const lad_search_args args = {
        .sought = sought,
        .count = count,
        .length = sorted.shape[0],
        .stride = sorted.at.stride[0],
        .sorted = sorted.at.data,
        .values = packed(x, lies_by_columns(&out) ? with_axis_last(values, out.rank - 2) : values).at.data,
        .out = out.at.data};
    lad_exec_call(x, (lad_call){.primitive = LAD_SEARCH, .dtype = sorted.dtype, .search = &args});
    x->used = mark;
}
