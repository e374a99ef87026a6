#include "backends/ops/algebra/indexed.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t elements_of(const lad_view *view)
{
    return lad_volume(view->rank, view->shape);
}

/* Broadcasts an operand's axes first .. first + count - 1 with the call's dimensions that end before `end`.
 */
static void join(lad_gather_args *args, int64_t *stride, int end, const lad_view *view, int first, int count)
{
    for (int axis = first, d = end - count; d < end; axis++, d++) {
        if (view->shape[axis] != 1) {
            args->shape[d] = view->shape[axis];
            stride[d] = view->at.stride[axis];
        }
    }
}

/* The call, with the dimensions of what is picked. `clashing` has those of I. */
static lad_gather_args describe(const lad_picked *picked, const lad_view *listed)
{
    const lad_view *of = &picked->of;
    const int after = of->rank - picked->axis - picked->count;
    int joint_rank = 0;
    for (int i = 0; i < picked->count; i++)
        joint_rank = picked->indices[i].rank > joint_rank ? picked->indices[i].rank : joint_rank;
    const int first = picked->along ? 0 : picked->axis;
    lad_gather_args args = {
        .rank = picked->along ? of->rank : first + joint_rank + after,
        .index_count = picked->count,
        .indexed.data = of->at.data,
        .listed = {listed->at.data, .constant = {listed->at.constant[0], listed->at.constant[1]}},
        .fault = picked->fault,
        .clashing = ((1U << joint_rank) - 1) << first};
    for (int d = 0; d < args.rank; d++)
        args.shape[d] = 1;
    join(&args, args.indexed.stride, picked->axis, of, 0, picked->axis);
    join(&args, args.indexed.stride, args.rank, of, of->rank - after, after);
    for (int i = 0; i < picked->count; i++) {
        const lad_view *index = &picked->indices[i];
        args.index[i] = (lad_index){index->at.data, index->dtype, .extent = of->shape[picked->axis + i],
                                    .step = of->at.stride[picked->axis + i]};
        join(&args, args.index[i].stride, first + joint_rank, index, 0, index->rank);
    }
    if (listed->at.data)
        join(&args, args.listed.stride, args.rank, listed, 0, listed->rank);
    return args;
}

/* The axes, by falling size of their keys; those with equal keys stay in order. */
static void order_axes(int rank, const int64_t *keys, int order[LAD_MAX_RANK])
{
    for (int axis = 0; axis < rank; axis++) {
        int i = axis;
        for (; i > 0 && llabs(keys[order[i - 1]]) < llabs(keys[axis]); i--)
            order[i] = order[i - 1];
        order[i] = axis;
    }
}

static int64_t *strides_of(lad_gather_args *args, int operand)
{
    return operand == 0   ? args->indexed.stride
           : operand == 1 ? args->listed.stride
                          : args->index[operand - 2].stride;
}

/* Orders the dimensions by `keys`, drops those of extent 1, and merges neighbours that are one run in every
 * operand. */
static void simplify(lad_gather_args *args, const int64_t *keys)
{
    int order[LAD_MAX_RANK];
    order_axes(args->rank, keys, order);
    lad_gather_args given = *args;
    const int operands = 2 + args->index_count;
    int last = -1;
    args->clashing = 0;
    args->shape[0] = 1;
    for (int i = 0; i < given.rank; i++) {
        const int d = order[i];
        const uint32_t clashes = given.clashing >> d & 1;
        if (given.shape[d] == 1)
            continue;
        bool joins = last >= 0 && args->clashing >> last == clashes;
        for (int k = 0; joins && k < operands; k++)
            joins = strides_of(args, k)[last] == strides_of(&given, k)[d] * given.shape[d];
        last += !joins;
        args->shape[last] = joins ? args->shape[last] * given.shape[d] : given.shape[d];
        args->clashing |= clashes << last;
        for (int k = 0; k < operands; k++)
            strides_of(args, k)[last] = strides_of(&given, k)[d];
    }
    args->rank = last < 0 ? 1 : last + 1;
}

/* Checks one index alone, so that the time does not follow the shape that they broadcast to. */
static void check_index(lad_exec *x, lad_dtype dtype, lad_gather_args args, int which)
{
    args.indexed = args.listed = (lad_strided){0};
    args.clashing = 0;
    args.index_count = which + 1;
    for (int i = 0; i < which; i++)
        memset(args.index[i].stride, 0, sizeof args.index[i].stride);
    for (int d = 0; d < args.rank; d++)
        args.shape[d] = args.index[which].stride[d] != 0 ? args.shape[d] : 1;
    simplify(&args, args.index[which].stride);
    lad_exec_call(x, (lad_call){.primitive = LAD_GATHER, .dtype = dtype, .gather = &args});
}

/* Clears the fault. If there is nothing to move, checks the indices and gives false. As in NumPy, they are
 * not looked at if they broadcast to no elements. */
static bool begin(lad_exec *x, const lad_picked *picked, const lad_gather_args *args)
{
    if (picked->fault)
        lad_view_copy(x, (lad_view){.dtype = LAD_I64, .at.data = picked->fault},
                      (lad_view){.dtype = LAD_I64, .at.constant = {INT64_MAX}});
    if (elements_of(&picked->of) > 0 && lad_work_volume(args->rank, args->shape) > 0)
        return true;
    bool checks = picked->fault != NULL;
    for (int d = 0; d < args->rank; d++)
        checks = checks && !(args->clashing >> d & 1 && args->shape[d] == 0);
    for (int i = 0; checks && i < args->index_count; i++)
        check_index(x, picked->of.dtype, *args, i);
    return false;
}

void lad_view_gather(lad_exec *x, lad_view out, const lad_picked *picked)
{
    lad_gather_args args = describe(picked, &out);
    if (!begin(x, picked, &args)) {
        lad_view_copy(x, out, (lad_view){.dtype = out.dtype});
        return;
    }
    args.clashing = 0;
    simplify(&args, args.listed.stride);
    lad_exec_call(x, (lad_call){.primitive = LAD_GATHER, .dtype = out.dtype, .gather = &args});
}

void lad_view_scatter(lad_exec *x, const lad_picked *picked, lad_function combine, lad_view values)
{
    lad_gather_args args = describe(picked, &values);
    args.combine = combine;
    if (!begin(x, picked, &args))
        return;
    /* The target is walked as it lies, but the dimensions that clash keep their order. */
    int64_t keys[LAD_MAX_RANK];
    bool order_matters = combine != LAD_FN_COPY;
    for (int d = 0; d < args.rank; d++) {
        const bool clashes = args.clashing >> d & 1;
        keys[d] = clashes ? args.index[0].step : args.indexed.stride[d];
        order_matters = order_matters || (clashes && args.listed.stride[d] != 0);
    }
    if (!order_matters || picked->distinct)
        args.clashing = 0;
    simplify(&args, keys);
    lad_exec_call(x, (lad_call){.primitive = LAD_SCATTER, .dtype = picked->of.dtype, .gather = &args});
}

void lad_refuse_fault(lad_exec *x, const char *name, const lad_picked *picked, int64_t h_fault)
{
    if (h_fault == INT64_MAX)
        return;
    const int which = (int)(h_fault / LAD_FAULTS_PER_INDEX), axis = picked->axis + which;
    const lad_view *index = &picked->indices[which];
    const int64_t bytes = (int64_t)lad_dtype_bytes(index->dtype);
    union {
        int32_t narrow;
        int64_t wide;
    } h_value = {.wide = 0};
    lad_exec_fetch(x, &h_value, (const char *)index->at.data + (h_fault - LAD_FAULT_KEY(which, 0)) * bytes,
                   (size_t)bytes);
    lad_exec_fail(x, LAD_INVALID_ARGUMENT,
                  "%s: index %" PRId64 " is out of bounds for axis %d with size %" PRId64, name,
                  index->dtype == LAD_I32 ? h_value.narrow : h_value.wide, axis, picked->of.shape[axis]);
    if (x->status == LAD_INVALID_ARGUMENT)
        lad_error_set_detail(x->err, LAD_DETAIL_INDEXED_AXIS, axis);
}

/* A call on the mask as packed bools, which may take scratch. A scalar counts as a vector of one element. */
static lad_sparse_args describe_mask(lad_exec *x, const lad_view *mask)
{
    lad_sparse_args args = {.mask = mask->at.data, .rank = mask->rank > 0 ? mask->rank : 1, .shape = {1}};
    memcpy(args.shape, mask->shape, (size_t)mask->rank * sizeof *args.shape);
    int64_t step;
    if (mask->dtype != LAD_BOOL || !lad_is_one_run(mask->rank, mask->shape, mask->at.stride, &step) ||
        step != 1) {
        lad_tensor packed = {LAD_BOOL, .rank = mask->rank, .data = lad_exec_take(x, elements_of(mask), 1)};
        memcpy(packed.shape, mask->shape, sizeof packed.shape);
        const lad_view bools = lad_view_of(&packed);
        lad_view_map(x, mask->dtype == LAD_BOOL ? LAD_FN_COPY : LAD_FN_CAST, &bools, 1, mask);
        args.mask = packed.data;
    }
    return args;
}

int64_t lad_view_count_nonzero(lad_exec *x, lad_view mask)
{
    int64_t h_count = 0;
    if (elements_of(&mask) == 0)
        return 0;
    /* Any order will do, so it is read as it lies. */
    int order[LAD_MAX_RANK];
    order_axes(mask.rank, mask.at.stride, order);
    lad_view as_it_lies = mask;
    for (int i = 0; i < mask.rank; i++) {
        as_it_lies.shape[i] = mask.shape[order[i]];
        as_it_lies.at.stride[i] = mask.at.stride[order[i]];
    }
    const size_t mark = x->used;
    lad_sparse_args args = describe_mask(x, &as_it_lies);
    args.found = lad_exec_take(x, 1, sizeof h_count);
    lad_exec_call(x, (lad_call){.primitive = LAD_COUNT_NONZERO, .dtype = LAD_BOOL, .sparse = &args});
    lad_exec_fetch(x, &h_count, args.found, sizeof h_count);
    x->used = mark;
    return h_count;
}

void lad_view_list_nonzero(lad_exec *x, lad_view indices, lad_view mask)
{
    if (elements_of(&indices) == 0)
        return;
    const size_t mark = x->used;
    lad_sparse_args args = describe_mask(x, &mask);
    args.count = indices.shape[indices.rank - 1];
    args.indices = indices.at.data;
    args.entry_stride = indices.at.stride[indices.rank - 1];
    args.axis_stride = indices.at.stride[0];
    lad_exec_call(x, (lad_call){.primitive = LAD_GATHER_NONZERO, .dtype = LAD_BOOL, .sparse = &args});
    x->used = mark;
}

/* Makes one axis of `count`, which are one run; for none of them it adds an axis. */
static lad_view with_axes_merged(const lad_view *view, int first, int count, int64_t step)
{
    lad_view merged = *view;
    merged.rank += 1 - count;
    merged.shape[first] = 1;
    merged.at.stride[first] = step;
    for (int axis = first; axis < first + count; axis++)
        merged.shape[first] *= view->shape[axis];
    for (int axis = first + count; axis < view->rank; axis++) {
        merged.shape[axis + 1 - count] = view->shape[axis];
        merged.at.stride[axis + 1 - count] = view->at.stride[axis];
    }
    return merged;
}

void lad_view_compress(lad_exec *x, lad_view out, lad_view from, int axis, lad_view mask)
{
    if (elements_of(&out) == 0)
        return;
    const size_t mark = x->used;
    lad_sparse_args args = describe_mask(x, &mask);
    const lad_call listing = {.primitive = LAD_GATHER_NONZERO, .dtype = LAD_BOOL, .sparse = &args};
    args.count = out.shape[axis];
    int64_t step;
    if (lad_is_one_run(mask.rank, from.shape + axis, from.at.stride + axis, &step)) {
        from = with_axes_merged(&from, axis, mask.rank, step);
        args.rank = 1;
        args.shape[0] = from.shape[axis];
    }
    if (args.rank == 1 && elements_of(&out) == args.count && out.at.stride[axis] == 1) {
        args.source = from.at.data;
        args.source_stride = step;
        args.values = out.at.data;
        args.values_dtype = out.dtype;
        lad_exec_call(x, listing);
    } else {
        int64_t *coordinates = lad_exec_take(x, args.count, (size_t)args.rank * sizeof(int64_t));
        lad_view indices[LAD_MAX_RANK];
        for (int i = 0; i < args.rank; i++)
            indices[i] = (lad_view){LAD_I64, 1, {args.count}, {coordinates + i * args.count, .stride = {1}}};
        args.indices = coordinates;
        args.entry_stride = 1;
        args.axis_stride = args.count;
        lad_exec_call(x, listing);
        lad_view_gather(x, out, &(lad_picked){from, axis, args.rank, .indices = indices});
    }
    x->used = mark;
}
