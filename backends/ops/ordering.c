/* Scans, sorting, searching and sets. */
#include "backends/ops/algebra/indexed.h"
#include "backends/ops/algebra/ordered.h"
#include "backends/ops/operands.h"

static int axis_of(const lad_slice *slice)
{
    return lad_axis_from(slice->plan->options.along, slice->outputs[0].rank);
}

static lad_view part_of(lad_view view, int axis, int64_t start, int64_t extent)
{
    lad_view_narrow(&view, axis, start, extent);
    return view;
}

static void fill(lad_exec *x, lad_view view, uint64_t number)
{
    lad_view_map(x, LAD_FN_CAST, &view, 1, &(lad_view){.dtype = LAD_U64, .at.constant = {number}});
}

static void scan(lad_exec *x, const lad_slice *slice)
{
    const lad_reduction reduction = slice->plan->op->reduction;
    const int axis = axis_of(slice);
    const lad_view in = lad_input_view(slice, 0), out = lad_view_of(&slice->outputs[0]);
    const int64_t initial = out.shape[axis] - in.shape[axis];
    fill(x, part_of(out, axis, 0, initial), reduction == LAD_REDUCE_PROD);
    lad_view_scan(x, reduction, part_of(out, axis, initial, in.shape[axis]), in, axis);
}
LAD_COMPOSE(cumulative_sum, .run = scan);
LAD_COMPOSE(cumulative_prod, .run = scan);
LAD_COMPOSE(cumulative_max, .run = scan);
LAD_COMPOSE(cumulative_min, .run = scan);

static void sort_into(lad_exec *x, const lad_slice *slice, bool gives_indices)
{
    const lad_options *options = &slice->plan->options;
    const int axis = axis_of(slice);
    const lad_view out = lad_view_of(&slice->outputs[0]);
    const lad_sort_args how = {.descending = options->descending,
                               .selects = lad_option_given(options, LAD_OPT_KTH),
                               .kth = options->kth < 0 ? options->kth + out.shape[axis] : options->kth};
    lad_view_sort(x, how, gives_indices ? NULL : &out, gives_indices ? &out : NULL, lad_input_view(slice, 0),
                  axis);
}

static void sort_values(lad_exec *x, const lad_slice *slice)
{
    sort_into(x, slice, false);
}
LAD_COMPOSE(sort, .run = sort_values);
LAD_COMPOSE(partition, .run = sort_values);

static void sort_indices(lad_exec *x, const lad_slice *slice)
{
    sort_into(x, slice, true);
}
LAD_COMPOSE(argsort, .run = sort_indices);
LAD_COMPOSE(argpartition, .run = sort_indices);

static void searchsorted(lad_exec *x, const lad_slice *slice)
{
    lad_view_search(x, slice->plan->options.side == LAD_SIDE_RIGHT ? LAD_SOUGHT_RIGHT : LAD_SOUGHT_LEFT,
                    lad_view_of(&slice->outputs[0]), lad_input_view(slice, 0), lad_input_view(slice, 1));
}
LAD_COMPOSE(searchsorted, .run = searchsorted);

/* All elements of an input, in order. `indices`, unless it is NULL, gets where each stood in C order. */
static lad_view sorted_input(lad_exec *x, const lad_slice *slice, int input, lad_view *indices)
{
    const lad_view all = lad_view_flattened(x, lad_input_view(slice, input));
    const lad_view sorted = lad_view_new_vector(x, all.dtype, all.shape[0]);
    if (indices)
        *indices = lad_view_new_vector(x, LAD_I64, all.shape[0]);
    lad_view_sort(x, (lad_sort_args){0}, &sorted, indices, all, 0);
    return sorted;
}

static void isin(lad_exec *x, const lad_slice *slice)
{
    lad_view_search(x, slice->plan->options.invert ? LAD_SOUGHT_ABSENT : LAD_SOUGHT_PRESENT,
                    lad_view_of(&slice->outputs[0]), sorted_input(x, slice, 1, NULL),
                    lad_input_view(slice, 0));
}
LAD_COMPOSE(isin, .run = isin);

/* Bools: true where a new value starts among the sorted elements, and once more after the last. */
static lad_view find_starts(lad_exec *x, const lad_slice *slice, lad_view sorted)
{
    const int64_t count = sorted.shape[0];
    const lad_view starts = lad_view_new_vector(x, LAD_BOOL, count + 1);
    fill(x, part_of(starts, 0, 0, 1), true);
    fill(x, part_of(starts, 0, count, 1), true);
    if (count < 2)
        return starts;
    const size_t mark = x->used;
    const lad_view differs = part_of(starts, 0, 1, count - 1), earlier = part_of(sorted, 0, 0, count - 1);
    lad_view_map(x, LAD_FN_NOT_EQUAL, &differs, 2, (lad_view[]){earlier, part_of(sorted, 0, 1, count - 1)});
    if (slice->plan->options.equal_nan && lad_dtype_in(sorted.dtype, LAD_DTYPES_FLOATING)) {
        /* Only NaNs follow a NaN. */
        const lad_view is_number = lad_view_new_vector(x, LAD_BOOL, count - 1);
        lad_view_map(x, LAD_FN_EQUAL, &is_number, 2, (lad_view[]){earlier, earlier});
        lad_view_map(x, LAD_FN_MINIMUM, &differs, 2, (lad_view[]){differs, is_number});
    }
    x->used = mark;
    return starts;
}

static void measure_unique(lad_exec *x, lad_slice *slice)
{
    const lad_view sorted = sorted_input(x, slice, 0, NULL);
    const int64_t count =
        lad_view_count_nonzero(x, part_of(find_starts(x, slice, sorted), 0, 0, sorted.shape[0]));
    for (int i = 0; i < slice->plan->output_count; i++)
        slice->outputs[i].shape[0] = count;
}

/* A sorted element's value is the one whose number is that of the starts before it. */
static void write_inverse(lad_exec *x, const lad_tensor *inverse, lad_view starts, lad_view indices)
{
    const int64_t count = indices.shape[0];
    const lad_view numbers = lad_view_new_vector(x, LAD_I64, count);
    lad_view_map(x, LAD_FN_CAST, &numbers, 1, &starts);
    fill(x, part_of(numbers, 0, 0, 1), 0);
    lad_view_scan(x, LAD_REDUCE_SUM, numbers, numbers, 0);
    const lad_view out = lad_view_of(inverse);
    lad_view flat = numbers;
    flat.at.data = inverse->layout == LAD_ROW_MAJOR ? out.at.data : lad_exec_take(x, count, sizeof(int64_t));
    lad_view_scatter(x, &(lad_picked){.of = flat, .count = 1, .indices = &indices, .distinct = true},
                     LAD_FN_COPY, numbers);
    lad_tensor by_rows = *inverse;
    by_rows.layout = LAD_ROW_MAJOR;
    by_rows.data = flat.at.data;
    lad_view_copy(x, out, lad_view_of(&by_rows));
}

static void unique(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    if (lad_tensor_elements(&slice->outputs[0]) == 0)
        return;
    const bool only_values = options->only_values && !options->inverse;
    lad_view indices;
    const lad_view sorted = sorted_input(x, slice, 0, only_values ? NULL : &indices);
    const lad_view edges = find_starts(x, slice, sorted), starts = part_of(edges, 0, 0, sorted.shape[0]);
    if (options->inverse) {
        write_inverse(x, &slice->outputs[0], starts, indices);
        return;
    }
    lad_view_compress(x, lad_view_of(&slice->outputs[0]), sorted, 0, starts);
    if (only_values)
        return;
    lad_view_compress(x, lad_view_of(&slice->outputs[1]), indices, 0, starts);
    const lad_view counts = lad_view_of(&slice->outputs[2]);
    const int64_t distinct = counts.shape[0];
    const lad_view places = lad_view_new_vector(x, LAD_I64, distinct + 1);
    lad_view_list_nonzero(x, places, edges);
    lad_view_map(x, LAD_FN_SUBTRACT, &counts, 2,
                 (lad_view[]){part_of(places, 0, 1, distinct), part_of(places, 0, 0, distinct)});
}
LAD_COMPOSE(unique, .run = unique, .measure = measure_unique);
