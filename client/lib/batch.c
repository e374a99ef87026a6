#include "client/lib/batch.h"

#include "protocol/least.h"
#include "protocol/ops/batch.h"

#include <math.h>

#define MOST_WINDOW_BYTES ((size_t)256 << 20)
/* Windows this small stay in the caches of the daemon's cores. */
#define LEAST_WINDOW_BYTES (4.0 * (1 << 20))
/* A window must also hold what a fast link carries, in both directions, until a piece is answered. */
#define LINK_BYTES_PER_NS 6
/* A batch with more than a flop for each byte needs this much for each such flop, to keep many workers busy.
 */
#define WORKING_WINDOW_BYTES (32.0 * (1 << 20))

enum {
    /* Planning costs a few microseconds, which only inputs of some size make worth it. */
    MOST_EXPANSION = 32,
    /* A slice is an eighth of the windows, and may factor a shared operand anew, so it should have four times
     * that operand's bytes. */
    WINDOW_PER_SHARED_BYTE = 32
};

size_t lad_batch_allowance(size_t quota)
{
    return lad_least_size(quota / 4, MOST_WINDOW_BYTES);
}

static bool is_worth_planning(const lad_request *request, size_t whole_bytes)
{
    if (request->method != LAD_METHOD_RUN || request->keeps ||
        request->role_counts[LAD_ROLE_INPUT] > LAD_MAX_NAMED_INPUTS)
        return false;
    LAD_EACH_ITEM (item, request)
        if (item->kind == LAD_ITEM_TENSOR && item->tensor.rank > 2 &&
            lad_tensor_size(&item->tensor) > whole_bytes / MOST_EXPANSION)
            return true;
    return false;
}

static bool take_inputs(lad_plan *plan, const lad_request *request)
{
    LAD_EACH_ITEM (item, request) {
        if (item->role != LAD_ROLE_INPUT)
            continue;
        lad_plan_input *input = &plan->inputs[plan->input_count++];
        if (item->kind == LAD_ITEM_TENSOR)
            *input = (lad_plan_input){.tensor = item->tensor};
        else if (item->kind == LAD_ITEM_NUMBER)
            *input = (lad_plan_input){.is_number = true, .number = item->number};
        else
            return false;
    }
    return true;
}

static bool take_outputs(lad_plan *plan, const lad_request *request)
{
    if (request->role_counts[LAD_ROLE_OUTPUT] > (size_t)plan->output_count)
        return false;
    for (int o = 0; o < plan->output_count; o++) {
        plan->outputs[o].tensor.layout = lad_plan_takes_layout(plan, o) ? request->layout : LAD_ROW_MAJOR;
        plan->outputs[o].tensor.data = NULL;
    }
    lad_plan_output *next = plan->outputs;
    LAD_EACH_ITEM (item, request) {
        if (item->role != LAD_ROLE_OUTPUT)
            continue;
        lad_tensor *output = &next++->tensor;
        if (item->kind != LAD_ITEM_TENSOR)
            continue;
        if (!lad_tensors_match(output, &item->tensor) ||
            (output->layout != item->tensor.layout && !lad_tensor_layouts_agree(output)))
            return false;
        output->data = item->tensor.data;
    }
    return true;
}

/* Early slices land while later ones are unsent, so an output may cover an input only matrix for matrix. */
static bool covers_matrix_for_matrix(const lad_plan *plan, const lad_tensor *output, int input)
{
    const lad_tensor *covered = &plan->inputs[input].tensor;
    return output->data == covered->data && lad_tensor_size(output) == lad_tensor_size(covered) &&
           lad_batch_ordered_matrices(plan, input) == plan->batch_count;
}

static size_t crossing_bytes(const lad_regions *regions, const lad_tensor *tensor)
{
    return lad_regions_locate(regions, tensor, &(lad_place){0}) ? 0 : lad_tensor_size(tensor);
}

static bool is_one_matrix(const lad_plan_input *input)
{
    for (int axis = 0; axis < input->tensor.rank - input->core_rank; axis++)
        if (input->tensor.shape[axis] != 1)
            return false;
    return true;
}

/* Broadcasts an input along the batch axes before its last own one, so that it is read from front to back. */
static void spell_out_repeats(const lad_plan *plan, lad_plan_input *input)
{
    lad_tensor told = input->tensor;
    told.rank = plan->batch_rank + input->core_rank;
    if (told.rank > LAD_MAX_RANK)
        return;
    bool is_before_own = false;
    for (int axis = told.rank, own = input->tensor.rank; axis-- > 0;) {
        const int64_t extent = --own < 0 ? 1 : input->tensor.shape[own];
        is_before_own |= axis < plan->batch_rank && extent > 1;
        told.shape[axis] = is_before_own ? plan->batch_shape[axis] : extent;
    }
    if (lad_tensor_checked_bytes(&told, &(size_t){0}))
        input->tensor = told;
}

const char *lad_batch_find_bytes(const lad_tensor *told, const lad_tensor *own, size_t at, size_t *left)
{
    int axis = told->rank - 1, own_axis = own->rank - 1;
    size_t stride = lad_dtype_bytes(own->dtype);
    for (; own_axis >= 0 && own->shape[own_axis] == told->shape[axis]; axis--)
        stride *= (size_t)own->shape[own_axis--];
    size_t offset = at % stride;
    *left = stride - offset;
    for (at /= stride; own_axis >= 0; at /= (size_t)told->shape[axis--]) {
        offset += at % (size_t)own->shape[own_axis] * stride;
        stride *= (size_t)own->shape[own_axis--];
    }
    return (const char *)own->data + offset;
}

/* The same share of each operand: whole matrices, and at least `least` of them. */
static size_t window_of(double share, int64_t matrices, int64_t least, size_t matrix_bytes)
{
    const int64_t count = share < 1 ? (int64_t)(share * (double)matrices) : matrices;
    return (size_t)(count > least ? count : least) * matrix_bytes;
}

static bool choose_windows(lad_batch *batch, lad_plan *plan, const lad_regions *regions, size_t whole_bytes,
                           size_t quota, uint64_t round_trip_ns)
{
    const double matrices = (double)plan->batch_count, allowance = (double)lad_batch_allowance(quota);
    double flowing = (double)batch->matrix_result_bytes * matrices, resident = 0, shared = 0;
    for (int i = 0; i < plan->input_count; i++) {
        lad_plan_input *input = &plan->inputs[i];
        if (lad_batch_ordered_matrices(plan, i) == 0 && !is_one_matrix(input) &&
            crossing_bytes(regions, &input->tensor) > quota / 4)
            spell_out_repeats(plan, input);
        batch->inputs[i] = input->tensor;
        const double bytes = (double)crossing_bytes(regions, &input->tensor);
        batch->ordered[i] = lad_batch_ordered_matrices(plan, i) > 0;
        *(batch->ordered[i] ? &flowing : &resident) += bytes;
        shared += is_one_matrix(input) ? bytes : 0;
    }
    if (flowing + resident <= (double)whole_bytes ||
        (shared * WINDOW_PER_SHARED_BYTE > fmin(flowing, allowance) &&
         flowing + resident <= (double)quota / 2))
        return false;

    /* Even huge matrices go two at a time, so that one is on its way while the other is worked on. */
    const int64_t least = flowing / matrices <= (double)quota / 4 ? 2 : 1;
    const double for_link = LEAST_WINDOW_BYTES + LINK_BYTES_PER_NS * (double)round_trip_ns;
    const double for_workers = plan->flops > flowing ? WORKING_WINDOW_BYTES * plan->flops / flowing : 0;
    const double wanted = fmax(fmax(for_link, for_workers), shared * WINDOW_PER_SHARED_BYTE);
    const double share = fmin(wanted, allowance) / flowing;
    batch->result_window = window_of(share, plan->batch_count, least, batch->matrix_result_bytes);
    batch->held_bytes = batch->result_window;
    for (int i = 0; i < plan->input_count; i++) {
        const size_t bytes = crossing_bytes(regions, &plan->inputs[i].tensor);
        const int64_t own = lad_batch_ordered_matrices(plan, i);
        const size_t window = own > 0 ? window_of(share, own, least, bytes / (size_t)own) : bytes;
        batch->windows[i] = lad_least_size(window, bytes);
        batch->held_bytes += batch->windows[i];
    }
    return true;
}

bool lad_batch_plan(lad_batch *batch, const lad_request *request, const lad_regions *regions,
                    size_t whole_bytes, size_t quota, uint64_t round_trip_ns)
{
    whole_bytes = lad_least_size(whole_bytes, quota / 8);
    if (!is_worth_planning(request, whole_bytes))
        return false;
    lad_plan_input inputs[LAD_MAX_NAMED_INPUTS];
    lad_plan plan = {.inputs = inputs};
    if (!lad_request_read_op(request, &plan.op, &plan.options) || !take_inputs(&plan, request) ||
        lad_plan_make(&plan, NULL) != LAD_OK || !lad_batch_can_be_cut(&plan) || !take_outputs(&plan, request))
        return false;

    /* Info is counted always, so that the window of the results is never 0. */
    *batch = (lad_batch){.matrices = plan.batch_count,
                         .quota = quota,
                         .matrix_result_bytes = sizeof(int32_t),
                         .output_count = (size_t)plan.output_count};
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        batch->matrix_result_bytes += plan.reports[r] ? sizeof(double) : 0;
    for (int o = 0; o < plan.output_count; o++) {
        batch->outputs[o] = plan.outputs[o].tensor;
        size_t bytes = crossing_bytes(regions, &batch->outputs[o]);
        for (int i = 0; i < plan.input_count; i++) {
            if (!lad_views_overlap(&batch->outputs[o], &inputs[i].tensor))
                continue;
            if (!covers_matrix_for_matrix(&plan, &batch->outputs[o], i))
                return false;
            /* The daemon writes to no shared memory that it reads. */
            bytes = lad_tensor_size(&batch->outputs[o]);
        }
        batch->matrix_result_bytes += bytes / (size_t)plan.batch_count;
    }
    return batch->matrix_result_bytes <= UINT32_MAX &&
           choose_windows(batch, &plan, regions, whole_bytes, quota, round_trip_ns);
}

lad_status lad_batch_back_outputs(lad_batch *batch, lad_request *run, lad_block **blocks, lad_error *err)
{
    while (run->error.status == LAD_OK && run->role_counts[LAD_ROLE_OUTPUT] < batch->output_count)
        lad_request_output(run, NULL);
    lad_tensor *output = batch->outputs;
    LAD_EACH_ITEM (item, run) {
        if (item->role != LAD_ROLE_OUTPUT)
            continue;
        LAD_TRY(lad_block_back(blocks, output, err));
        item->kind = LAD_ITEM_TENSOR;
        item->tensor = *output++;
    }
    return LAD_OK;
}

static size_t matrix_bytes(const lad_batch *batch, size_t output)
{
    return lad_tensor_size(&batch->outputs[output]) / (size_t)batch->matrices;
}

void *lad_batch_place(const lad_batch *batch, const lad_job *job, size_t output, size_t size)
{
    if (output >= batch->output_count || !batch->outputs[output].data)
        return NULL;
    const size_t at = (size_t)job->progress.matrices_done * matrix_bytes(batch, output);
    return size <= lad_tensor_size(&batch->outputs[output]) - at ? (char *)batch->outputs[output].data + at
                                                                 : NULL;
}

/* Info is all 0 in the slices that come without it. */
static lad_status join_extra(lad_batch *batch, lad_job *job, size_t e, const lad_tensor *extra,
                             lad_error *err)
{
    if (extra->rank != 1)
        return LAD_MALFORMED(err, "a slice's %s has the wrong shape", lad_extra_kinds[e].name);
    if (!batch->extras[e]) {
        lad_tensor whole = lad_vector(extra->dtype, batch->matrices, NULL);
        LAD_TRY(lad_block_back(&job->blocks, &whole, err));
        batch->extras[e] = memset(whole.data, 0, lad_tensor_size(&whole));
    }
    memcpy(batch->extras[e] + (size_t)job->progress.matrices_done * lad_dtype_bytes(extra->dtype),
           extra->data, lad_tensor_size(extra));
    return LAD_OK;
}

lad_status lad_batch_join_slice(lad_batch *batch, lad_job *job, const lad_answer *slice, lad_error *err)
{
    const int64_t matrices = slice->outputs[0].shape[0];
    if (slice->output_count != batch->output_count ||
        matrices > batch->matrices - job->progress.matrices_done)
        return LAD_MALFORMED(err, "a slice does not fit its batch");
    for (size_t o = 0; o < batch->output_count; o++) {
        const lad_tensor *output = &slice->outputs[o];
        const size_t size = (size_t)matrices * matrix_bytes(batch, o);
        if (output->dtype != batch->outputs[o].dtype || lad_tensor_size(output) != size)
            return LAD_MALFORMED(err, "a slice's output %zu has the wrong shape", o);
        void *place = lad_batch_place(batch, job, o, size);
        if (output->data && place && place != output->data)
            memcpy(place, output->data, size);
        job->progress.bytes_received += output->data ? (int64_t)size : 0;
    }
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++)
        if (slice->extras[e].data)
            LAD_TRY(join_extra(batch, job, e, &slice->extras[e], err));
    return LAD_OK;
}

lad_status lad_batch_complete(const lad_batch *batch, const lad_job *job, lad_answer *reply, lad_error *err)
{
    if (reply->output_count != batch->output_count || job->progress.matrices_done != batch->matrices)
        return LAD_MALFORMED(err, "some of a batch's results never came");
    for (size_t o = 0; o < batch->output_count; o++)
        reply->outputs[o].data = batch->outputs[o].data;
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++) {
        lad_tensor *extra = &reply->extras[e];
        if (!batch->extras[e])
            continue;
        if (lad_value_type_of(lad_value_find(lad_value_of(reply->root), lad_extra_kinds[e].name)) !=
                LAD_VALUE_MAP ||
            lad_tensor_size(extra) / lad_dtype_bytes(extra->dtype) != (size_t)batch->matrices)
            return LAD_MALFORMED(err, "its %s has the wrong shape", lad_extra_kinds[e].name);
        extra->data = batch->extras[e];
    }
    return LAD_OK;
}
