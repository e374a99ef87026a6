/* Between a dense tensor and a list of indices and values. */
#include "backends/ops/algebra/indexed.h"
#include "backends/ops/operands.h"

#include <inttypes.h>

_Static_assert(LAD_INDEX_FAULT_COUNT <= LAD_FINDING_COUNT, "the findings hold every fault");

static lad_sparse_args describe_entries(const lad_tensor *indices, const lad_tensor *dense)
{
    int64_t strides[LAD_MAX_RANK] = {1, 1};
    lad_tensor_strides(indices, strides);
    lad_sparse_args args = {.count = indices->rank > 0 ? indices->shape[0] : 1,
                            .indices = indices->data,
                            .index_dtype = indices->dtype,
                            .entry_stride = strides[0],
                            .axis_stride = strides[1],
                            .rank = dense->rank};
    memcpy(args.shape, dense->shape, sizeof args.shape);
    return args;
}

/* The entries as elements of the dense tensor. `columns` gets their indices, axis by axis. */
static lad_picked pick_entries(const lad_sparse_args *args, const lad_tensor *dense,
                               lad_view columns[LAD_MAX_RANK])
{
    const int64_t axis_bytes = args->axis_stride * (int64_t)lad_dtype_bytes(args->index_dtype);
    for (int axis = 0; axis < args->rank; axis++)
        columns[axis] =
            (lad_view){args->index_dtype,
                       1,
                       {args->count},
                       {(char *)args->indices + axis * axis_bytes, .stride = {args->entry_stride}}};
    return (lad_picked){lad_view_of(dense), .count = args->rank, .indices = columns};
}

/* A floating sum starts from -0, which changes nothing that is added to it. */
static void sum_entries(lad_exec *x, const lad_picked *entries, lad_view values)
{
    lad_view zero = {.dtype = values.dtype};
    lad_number_store((lad_number){.re = -0.0, .im = -0.0}, zero.dtype, zero.at.constant, NULL);
    lad_view_scatter(x, entries, LAD_FN_COPY, zero);
    lad_view_scatter(x, entries, LAD_FN_ADD, values);
}

/* In f32, so that each sum is rounded to a half only once. */
static void sum_halves(lad_exec *x, const lad_picked *entries, lad_view values, int64_t dense_elements)
{
    const int64_t count = entries->indices[0].shape[0];
    const lad_view singles = {LAD_F32, 1, {count}, {lad_exec_take(x, count, sizeof(float)), .stride = {1}}};
    const lad_view halves = {
        values.dtype, 1, {count}, {lad_exec_take(x, count, sizeof(uint16_t)), .stride = {1}}};
    lad_picked sums = *entries;
    sums.of.dtype = LAD_F32;
    sums.of.at.data = lad_exec_take(x, dense_elements, sizeof(float));
    lad_view_map(x, LAD_FN_CAST, &singles, 1, &values);
    sum_entries(x, &sums, singles);
    lad_view_gather(x, singles, &sums);
    lad_view_map(x, LAD_FN_CAST, &halves, 1, &singles);
    lad_picked any_order = *entries;
    any_order.distinct = true; /* a repeated entry has the same sum */
    lad_view_scatter(x, &any_order, LAD_FN_COPY, halves);
}

static void run_sparse_to_dense(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_tensor *dense = &slice->outputs[0];
    lad_sparse_args args = describe_entries(&slice->inputs[0].tensor, dense);
    lad_view values = lad_input_view(slice, 1);
    if (dense->rank == 0 && args.count == 1) {
        values.rank = 0;
        lad_view_copy(x, lad_view_of(dense), values);
        return;
    }
    lad_view_copy(x, lad_view_of(dense),
                  slice->plan->input_count == 3 ? lad_input_view(slice, 2)
                                                : (lad_view){.dtype = dense->dtype});
    if (args.count == 0)
        return;

    args.found = slice->findings;
    lad_exec_call(x, (lad_call){.primitive = LAD_CHECK_INDICES, .dtype = args.index_dtype, .sparse = &args});
    lad_view columns[LAD_MAX_RANK];
    lad_picked entries = pick_entries(&args, dense, columns);
    entries.distinct = options->validate; /* or else the job fails */
    if (options->validate || options->duplicates == LAD_CHOSE_LAST)
        lad_view_scatter(x, &entries, LAD_FN_COPY, values);
    else if (lad_dtype_in(dense->dtype, LAD_DTYPES_HALF))
        sum_halves(x, &entries, values, lad_tensor_elements(dense));
    else
        sum_entries(x, &entries, values);
}

static lad_shape_text fetch_index(lad_exec *x, const lad_sparse_args *args, int64_t entry)
{
    const size_t bytes = lad_dtype_bytes(args->index_dtype);
    int64_t h_wide[LAD_MAX_RANK] = {0};
    int32_t h_narrow[LAD_MAX_RANK] = {0};
    for (int axis = 0; axis < args->rank; axis++) {
        const size_t at = (size_t)(entry * args->entry_stride + axis * args->axis_stride) * bytes;
        lad_exec_download(x, args->index_dtype == LAD_I64 ? (void *)&h_wide[axis] : (void *)&h_narrow[axis],
                          (const char *)args->indices + at, bytes);
    }
    lad_exec_finish(x);
    for (int axis = 0; axis < args->rank; axis++)
        h_wide[axis] += h_narrow[axis];
    return lad_shape_format(args->rank, h_wide);
}

static void judge_sparse_to_dense(lad_exec *x, const lad_slice *slice, const int64_t *h_findings)
{
    static const char *const faults[] = {
        [LAD_INDEX_OUT_OF_BOUNDS] = "out of bounds for shape ",
        [LAD_INDEX_OUT_OF_ORDER] = "out of order; sort the indices, or set validate to false",
        [LAD_INDEX_REPEATED] = "repeated; to allow that, set validate to false",
    };
    const lad_tensor *dense = &slice->outputs[0];
    const lad_sparse_args args = describe_entries(&slice->inputs[0].tensor, dense);
    if (args.count == 0 || dense->rank == 0)
        return;
    const int checked = slice->plan->options.validate ? LAD_INDEX_FAULT_COUNT : LAD_INDEX_OUT_OF_BOUNDS + 1;
    for (int fault = 0; fault < checked; fault++) {
        if (h_findings[fault] >= args.count)
            continue;
        const lad_shape_text index = fetch_index(x, &args, h_findings[fault]);
        const lad_shape_text shape = lad_shape_format(dense->rank, dense->shape);
        lad_exec_fail(x, LAD_INVALID_ARGUMENT, "sparse_to_dense: indices[%" PRId64 "] = %s is %s%s",
                      h_findings[fault], index.text, faults[fault],
                      fault == LAD_INDEX_OUT_OF_BOUNDS ? shape.text : "");
        return;
    }
}
LAD_COMPOSE(sparse_to_dense, .run = run_sparse_to_dense, .judge = judge_sparse_to_dense);

static void measure_dense_to_sparse(lad_exec *x, lad_slice *slice)
{
    const int64_t h_count = lad_view_count_nonzero(x, lad_input_view(slice, 0));
    if (h_count > slice->plan->options.max_entries)
        lad_exec_fail(x, LAD_TOO_LARGE,
                      "dense_to_sparse: x has %" PRId64
                      " elements that are not zero, and max_entries is %" PRId64,
                      h_count, slice->plan->options.max_entries);
    slice->outputs[0].shape[0] = slice->outputs[1].shape[0] = h_count;
}

static void run_dense_to_sparse(lad_exec *x, const lad_slice *slice)
{
    const lad_tensor *dense = &slice->inputs[0].tensor;
    const lad_sparse_args args = describe_entries(&slice->outputs[0], dense);
    const lad_view values = lad_view_of(&slice->outputs[1]);
    if (args.count == 0)
        return;
    if (dense->rank == 0) {
        lad_view_copy(x, values, lad_view_of(dense));
        return;
    }
    const lad_view by_axis = {
        LAD_I64, 2, {args.rank, args.count}, {args.indices, .stride = {args.axis_stride, args.entry_stride}}};
    lad_view_list_nonzero(x, by_axis, lad_view_of(dense));
    lad_view columns[LAD_MAX_RANK];
    const lad_picked entries = pick_entries(&args, dense, columns);
    lad_view_gather(x, values, &entries);
}
LAD_COMPOSE(dense_to_sparse, .run = run_dense_to_sparse, .measure = measure_dense_to_sparse);
