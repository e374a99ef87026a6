#include "client/lib/batch.h"

#include "protocol/least.h"

enum {
    LEAST_SLICE_BYTES = 4 << 20,
    WANTED_SLICES = 16,
    /* A slice of this many matrices starts where shared memory can be referred to. */
    ALIGNED_STEP = 16,
    /* Finding out costs a few microseconds, which only inputs of some size make worth it. */
    MOST_EXPANSION = 32
};

/* A tensor's extent along one of the batch's axes. */
static int64_t extent_at(const lad_batch *batch, const lad_tensor *tensor, int core_rank, int axis)
{
    const int own = axis - batch->plan.batch_rank + tensor->rank - core_rank;
    return own < 0 ? 1 : tensor->shape[own];
}

/* Into how many blocks the axes up to `axis` divide a tensor. */
static int64_t blocks_of(const lad_batch *batch, const lad_tensor *tensor, int core_rank)
{
    int64_t blocks = 1;
    for (int axis = 0; axis <= batch->axis; axis++)
        blocks *= extent_at(batch, tensor, core_rank, axis);
    return blocks;
}

bool lad_batch_shares(const lad_batch *batch, int input)
{
    return blocks_of(batch, &batch->inputs[input].tensor, batch->inputs[input].core_rank) == 1;
}

/* The matrices for one index on `axis`. */
static int64_t inner_matrices(const lad_batch *batch)
{
    int64_t matrices = 1;
    for (int axis = batch->axis + 1; axis < batch->plan.batch_rank; axis++)
        matrices *= batch->plan.batch_shape[axis];
    return matrices;
}

int64_t lad_batch_matrices(const lad_batch *batch, int64_t first)
{
    const int64_t inner = inner_matrices(batch), extent = batch->plan.batch_shape[batch->axis];
    const int64_t left = extent - first / inner % extent;
    return inner * (left < batch->step ? left : batch->step);
}

lad_tensor lad_batch_slice(const lad_batch *batch, const lad_tensor *whole, int core_rank, int64_t first)
{
    const int64_t inner = inner_matrices(batch);
    const int lacking = batch->plan.batch_rank - (whole->rank - core_rank);
    size_t stride = lad_tensor_size(whole) / (size_t)blocks_of(batch, whole, core_rank);
    lad_tensor part = *whole;
    int64_t index = first / inner;
    for (int axis = batch->axis; axis >= lacking; index /= batch->plan.batch_shape[axis--]) {
        const int64_t extent = whole->shape[axis - lacking];
        if (extent == 1)
            continue;
        if (part.data)
            part.data = (char *)part.data + (size_t)(index % extent) * stride;
        part.shape[axis - lacking] = axis == batch->axis ? lad_batch_matrices(batch, first) / inner : 1;
        stride *= (size_t)extent;
    }
    return part;
}

static bool take_inputs(lad_batch *batch, const lad_request *request)
{
    LAD_EACH_ITEM (item, request) {
        if (item->role != LAD_ROLE_INPUT)
            continue;
        lad_plan_input *input = &batch->inputs[batch->plan.input_count++];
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

static bool is_worth_planning(const lad_request *request, const lad_batch_limits *limits)
{
    if (request->method != LAD_METHOD_RUN || request->keeps ||
        request->role_counts[LAD_ROLE_INPUT] > LAD_MAX_NAMED_INPUTS)
        return false;
    LAD_EACH_ITEM (item, request)
        if (item->kind == LAD_ITEM_TENSOR && item->tensor.rank > 2 &&
            lad_tensor_size(&item->tensor) > limits->whole_bytes / MOST_EXPANSION)
            return true;
    return false;
}

static bool make_plan(lad_batch *batch, const lad_request *request)
{
    lad_plan *plan = &batch->plan;
    *plan = (lad_plan){.inputs = batch->inputs};
    return lad_request_read_op(request, &plan->op, &plan->options) && plan->op->batched &&
           take_inputs(batch, request) && lad_plan_make(plan, NULL) == LAD_OK && plan->batch_count > 1 &&
           take_outputs(plan, request);
}

/* Early slices land while later ones are unsent, so an output may cover an input only matrix for matrix. */
static bool can_be_cut(const lad_batch *batch, const lad_plan_input *input)
{
    const lad_tensor *tensor = &input->tensor;
    int64_t matrices = 1;
    for (int d = 0; d < tensor->rank - input->core_rank; d++)
        matrices *= tensor->shape[d];
    for (int o = 0; o < batch->plan.output_count; o++) {
        const lad_tensor *output = &batch->plan.outputs[o].tensor;
        if (lad_views_overlap(output, tensor) &&
            (output->data != tensor->data || matrices != batch->plan.batch_count ||
             lad_tensor_size(output) != lad_tensor_size(tensor)))
            return false;
    }
    /* In a column-major batch of vectors the batch does not lead. */
    return input->core_rank == 2 || tensor->layout == LAD_ROW_MAJOR || lad_tensor_layouts_agree(tensor);
}

/* In bytes. */
typedef struct costs {
    double whole, crossing; /* of all operands, and of those that are not in shared memory */
    double shared;          /* of the inputs that every slice has whole */
    double fixed, per_step; /* of a slice */
} costs;

static void add_cost(costs *sum, const lad_batch *batch, const lad_tensor *tensor, int core_rank,
                     const lad_regions *regions)
{
    const double bytes = (double)lad_tensor_size(tensor),
                 blocks = (double)blocks_of(batch, tensor, core_rank);
    sum->whole += bytes;
    sum->crossing += lad_regions_locate(regions, tensor, &(lad_place){0}) ? 0 : bytes;
    if (blocks == 1)
        sum->shared += bytes;
    else if (extent_at(batch, tensor, core_rank, batch->axis) == 1)
        sum->fixed += bytes / blocks;
    else
        sum->per_step += bytes / blocks;
}

static costs costs_of(const lad_batch *batch, const lad_regions *regions)
{
    const lad_plan *plan = &batch->plan;
    size_t extras = plan->has_info ? sizeof(int32_t) : 0;
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        extras += plan->reports[r] ? sizeof(double) : 0;
    costs sum = {.per_step = (double)extras * (double)inner_matrices(batch)};
    for (int i = 0; i < plan->input_count; i++)
        add_cost(&sum, batch, &plan->inputs[i].tensor, plan->inputs[i].core_rank, regions);
    for (int o = 0; o < plan->output_count; o++)
        add_cost(&sum, batch, &plan->outputs[o].tensor, plan->outputs[o].core_rank, regions);
    return sum;
}

/* The daemon may factor a shared operand anew for each slice, so the rest must outweigh it. */
static size_t wanted_bytes(const costs *cost, const lad_batch_limits *limits)
{
    const double even = cost->whole / WANTED_SLICES, weighty = 4 * cost->shared;
    const double bytes = even > weighty ? even : weighty;
    if (bytes >= (double)limits->slice_bytes)
        return limits->slice_bytes;
    return bytes > LEAST_SLICE_BYTES ? (size_t)bytes : lad_least_size(LEAST_SLICE_BYTES, limits->slice_bytes);
}

/* The outermost axis of which one index fits a slice, or else the innermost that has several. */
static costs choose_axis(lad_batch *batch, const lad_batch_limits *limits)
{
    for (batch->axis = 0;; batch->axis++) {
        if (batch->plan.batch_shape[batch->axis] == 1)
            continue;
        const costs cost = costs_of(batch, limits->regions);
        if (cost.fixed + cost.per_step <= (double)wanted_bytes(&cost, limits) || inner_matrices(batch) == 1)
            return cost;
    }
}

bool lad_batch_cut(lad_batch *batch, const lad_request *request, const lad_batch_limits *limits)
{
    if (!is_worth_planning(request, limits) || !make_plan(batch, request))
        return false;
    for (int i = 0; i < batch->plan.input_count; i++)
        if (!can_be_cut(batch, &batch->inputs[i]))
            return false;
    const costs cost = choose_axis(batch, limits);
    if (cost.crossing <= (double)limits->whole_bytes || cost.per_step == 0)
        return false;

    const double steps = ((double)wanted_bytes(&cost, limits) - cost.fixed) / cost.per_step;
    const int64_t extent = batch->plan.batch_shape[batch->axis];
    batch->step = steps < 1 ? 1 : steps < (double)extent ? (int64_t)steps : extent;
    if (batch->step > ALIGNED_STEP && batch->step < extent)
        batch->step -= batch->step % ALIGNED_STEP;
    const double slice_bytes = cost.fixed + cost.per_step * (double)batch->step;
    batch->slice_bytes = (size_t)slice_bytes;

    /* What would be sent or factored many times over goes whole, unless it is too big for that. */
    const double slices = (double)batch->plan.batch_count / (double)lad_batch_matrices(batch, 0);
    const bool wasteful = slices * (slice_bytes + cost.shared) > 2 * cost.whole;
    return slices > 1 && (!wasteful || cost.whole > (double)limits->quota / 2);
}
