#include "backends/ops/algebra/view.h"

#include <stdlib.h>

lad_view lad_view_of(const lad_tensor *tensor)
{
    lad_view view = {.dtype = tensor->dtype, .rank = tensor->rank, .at.data = tensor->data};
    memcpy(view.shape, tensor->shape, sizeof view.shape);
    lad_tensor_strides(tensor, view.at.stride);
    return view;
}

bool lad_is_one_run(int count, const int64_t *shape, const int64_t *stride, int64_t *step)
{
    int64_t length = 1;
    *step = 1;
    for (int axis = count - 1; axis >= 0; length *= shape[axis--]) {
        int64_t span;
        if (shape[axis] > 1 && length == 1)
            *step = stride[axis];
        else if (shape[axis] > 1 && (__builtin_mul_overflow(*step, length, &span) || stride[axis] != span))
            return false;
    }
    return true;
}

void lad_view_narrow(lad_view *view, int axis, int64_t start, int64_t extent)
{
    if (view->at.data && extent > 0)
        view->at.data =
            (char *)view->at.data + start * view->at.stride[axis] * (int64_t)lad_dtype_bytes(view->dtype);
    view->shape[axis] = extent;
}

static void swap(int64_t *values, int i, int j)
{
    const int64_t kept = values[i];
    values[i] = values[j];
    values[j] = kept;
}

int lad_simplify_dimensions(int rank, int64_t *shape, int operands, int64_t *const *strides)
{
    int kept = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] == 0)
            return 0;
        if (shape[axis] == 1)
            continue;
        shape[kept] = shape[axis];
        for (int k = 0; k < operands; k++)
            strides[k][kept] = strides[k][axis];
        for (int i = kept++; i > 0 && llabs(strides[0][i - 1]) < llabs(strides[0][i]); i--) {
            swap(shape, i - 1, i);
            for (int k = 0; k < operands; k++)
                swap(strides[k], i - 1, i);
        }
    }
    if (kept == 0) {
        shape[0] = 1;
        for (int k = 0; k < operands; k++)
            strides[k][0] = 1;
        return 1;
    }

    int last = 0;
    for (int axis = 1; axis < kept; axis++) {
        bool joins = true;
        for (int k = 0; k < operands; k++)
            joins = joins && strides[k][last] == strides[k][axis] * shape[axis];
        if (joins)
            shape[last] *= shape[axis];
        else
            shape[++last] = shape[axis];
        for (int k = 0; k < operands; k++)
            strides[k][last] = strides[k][axis];
    }
    return last + 1;
}

/* Of the elements that a stride of 0 sends to one place, only the last is written. */
static void keep_last_writes(lad_dtype dtype, lad_map_args *args)
{
    for (int axis = 0; axis < args->rank; axis++) {
        if (args->out.stride[axis] != 0 || args->shape[axis] <= 1)
            continue;
        for (int i = 0; i < args->input_count; i++) {
            const size_t bytes = i == 0 && args->function == LAD_FN_WHERE ? 1 : lad_dtype_bytes(dtype);
            if (args->in[i].data)
                args->in[i].data = (char *)args->in[i].data +
                                   (args->shape[axis] - 1) * args->in[i].stride[axis] * (int64_t)bytes;
        }
        args->shape[axis] = 1;
    }
}

void lad_map_submit(lad_exec *x, lad_dtype dtype, lad_map_args *args)
{
    keep_last_writes(dtype, args);
    int64_t *strides[1 + LAD_COUNT_OF(args->in)] = {args->out.stride};
    int operands = 1;
    for (int i = 0; i < args->input_count; i++)
        if (args->in[i].data)
            strides[operands++] = args->in[i].stride;
    args->rank = lad_simplify_dimensions(args->rank, args->shape, operands, strides);
    if (args->function == LAD_FN_CAST && args->out_dtype == dtype && dtype != LAD_BOOL)
        args->function = LAD_FN_COPY;
    const bool changes_nothing =
        args->function == LAD_FN_COPY && args->in[0].data == args->out.data &&
        memcmp(args->in[0].stride, args->out.stride, args->rank * sizeof(int64_t)) == 0;
    if (args->rank > 0 && !changes_nothing)
        lad_exec_call(x, (lad_call){.primitive = LAD_MAP, .dtype = dtype, .map = args});
}

static void map_views(lad_exec *x, lad_function function, const lad_view *out, int input_count,
                      const lad_view *in, double joined_bytes)
{
    lad_map_args args = {.function = function,
                         .out_dtype = out->dtype,
                         .input_count = input_count,
                         .rank = out->rank,
                         .out = out->at,
                         .joined_bytes = joined_bytes};
    memcpy(args.shape, out->shape, sizeof args.shape);
    for (int i = 0; i < input_count; i++) {
        args.in[i].data = in[i].at.data;
        memcpy(args.in[i].constant, in[i].at.constant, sizeof args.in[i].constant);
        for (int axis = 0; axis < in[i].rank; axis++)
            args.in[i].stride[out->rank - in[i].rank + axis] =
                in[i].shape[axis] == 1 ? 0 : in[i].at.stride[axis];
    }
    lad_map_submit(x, in[input_count - 1].dtype, &args);
}

void lad_view_map(lad_exec *x, lad_function function, const lad_view *out, int input_count,
                  const lad_view *in)
{
    map_views(x, function, out, input_count, in, 0);
}

void lad_view_copy_part(lad_exec *x, lad_view to, lad_view from, double joined_bytes)
{
    map_views(x, LAD_FN_COPY, &to, 1, &from, joined_bytes);
}

void lad_view_copy(lad_exec *x, lad_view to, lad_view from)
{
    lad_view_map(x, LAD_FN_COPY, &to, 1, &from);
}
