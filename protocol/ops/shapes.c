#include "protocol/ops/shapes.h"

#include <stdio.h>

/* What each element of a factorization costs in steps outside GEMM. */
#define FLOPS_PER_ELEMENT 40.0

lad_input_text lad_input_name(const lad_op *op, int input)
{
    lad_input_text name;
    if (op->max_inputs > op->named_inputs && input >= op->named_inputs - 1)
        snprintf(name.text, sizeof name.text, "input %d", input);
    else
        snprintf(name.text, sizeof name.text, "%s", op->inputs[input].name);
    return name;
}

lad_input_text lad_input_describe(const lad_plan *plan, int input)
{
    lad_input_text out = lad_input_name(plan->op, input);
    LAD_APPEND(out.text, " of shape %s", LAD_SHAPE_TEXT(&plan->inputs[input].tensor));
    return out;
}

lad_status lad_plan_check_number(const char *name, lad_number number, lad_dtype dtype, lad_error *err)
{
    unsigned char element[LAD_MAX_ELEMENT_BYTES];
    return lad_number_store(number, dtype, element, err) == LAD_OK ? LAD_OK
                                                                   : lad_error_prefix(err, "%s", name);
}

/* Broadcasts the inputs' shapes, less their core ranks, to one. */
static LAD_INLINE lad_status broadcast(const lad_plan *plan, int first, int *rank,
                                       int64_t shape[LAD_MAX_RANK], lad_error *err)
{
    *rank = 0;
    for (int i = first; i < plan->input_count; i++) {
        const int own = plan->inputs[i].tensor.rank - plan->inputs[i].core_rank;
        *rank = own > *rank ? own : *rank;
    }
    for (int axis = 0; axis < *rank; axis++) {
        int source = 0;
        shape[axis] = 1;
        for (int i = first; i < plan->input_count; i++) {
            const lad_plan_input *input = &plan->inputs[i];
            const int own = axis - *rank + input->tensor.rank - input->core_rank;
            if (own < 0 || input->tensor.shape[own] == 1 || input->tensor.shape[own] == shape[axis])
                continue;
            if (shape[axis] != 1)
                return LAD_REFUSE(err, "%s%s and %s do not broadcast",
                                  plan->op->batched ? "the batches of " : "", LAD_INPUT_TEXT(plan, source),
                                  LAD_INPUT_TEXT(plan, i));
            shape[axis] = input->tensor.shape[own];
            source = i;
        }
    }
    return LAD_OK;
}

lad_status lad_plan_broadcast_from(const lad_plan *plan, int first, lad_tensor *joint, lad_error *err)
{
    return broadcast(plan, first, &joint->rank, joint->shape, err);
}

lad_status lad_plan_check_broadcast(const lad_plan *plan, int input, const lad_tensor *to, lad_error *err)
{
    const lad_tensor *from = &plan->inputs[input].tensor;
    bool fits = from->rank <= to->rank;
    for (int axis = 0; fits && axis < from->rank; axis++)
        fits = from->shape[axis] == 1 || from->shape[axis] == to->shape[to->rank - from->rank + axis];
    return fits ? LAD_OK
                : LAD_REFUSE(err, "%s does not broadcast to the shape %s", LAD_INPUT_TEXT(plan, input),
                             LAD_SHAPE_TEXT(to));
}

static lad_status find_axis(const lad_tensor *x, const char *name, int64_t given, int *axis, lad_error *err)
{
    if (given < -x->rank || given >= x->rank)
        return LAD_REFUSE(err, "axis %" PRId64 " is out of range for %s of shape %s", given, name,
                          LAD_SHAPE_TEXT(x));
    *axis = (int)(given < 0 ? given + x->rank : given);
    return LAD_OK;
}

lad_status lad_plan_find_axis(const lad_plan *plan, int64_t given, int *axis, lad_error *err)
{
    return find_axis(&plan->inputs[0].tensor, lad_input_name(plan->op, 0).text, given, axis, err);
}

/* As a double, since an output's size is checked only after its rule. */
static double elements_of(const lad_tensor *tensor)
{
    double count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= (double)tensor->shape[i];
    return count;
}

void lad_plan_charge(lad_plan *plan, double real_flops, double elements)
{
    const lad_options *options = &plan->options;
    double each = real_flops + FLOPS_PER_ELEMENT * elements + (plan->has_info ? LAD_FLOPS_PER_MATRIX : 0);
    each += options->verify ? 3 * each + 50 * LAD_FLOPS_PER_MATRIX : 0;
    each += options->condition || options->strict
                ? 10 * FLOPS_PER_ELEMENT * elements + 200 * LAD_FLOPS_PER_MATRIX
                : 0;
    plan->flops = (double)plan->batch_count * each *
                  (lad_dtype_in(plan->inputs[0].tensor.dtype, LAD_DTYPES_COMPLEX) ? 4 : 1);
}

/* An operand's core as this job has it. */
typedef struct core {
    int rank;
    lad_dim dims[2];
} core;

/* `absent` has a bit for each dim that a vector lacks. */
static LAD_INLINE core core_of(const lad_plan *plan, const lad_op_operand *operand, unsigned absent)
{
    core own = {operand->rank, {operand->dims[0], operand->dims[1]}};
    if (operand->transposed_by && lad_option_chosen(operand->transposed_by, &plan->options))
        own = (core){2, {own.dims[1], own.dims[0]}};
    if (absent == 0)
        return own;
    own.rank -= (int)(absent >> own.dims[1] & 1);
    return absent >> own.dims[0] & 1 ? (core){own.rank - 1, {own.dims[1]}} : own;
}

/* The first input that has that dim. */
static int source_of(const lad_op *op, lad_dim dim)
{
    for (int input = 0; dim != LAD_DIM_R && input < op->named_inputs; input++)
        if (op->inputs[input].dims[0] == dim || op->inputs[input].dims[1] == dim)
            return input;
    return 0;
}

/* The input's last extent, or with `from_end` the one before, is not that of `dim`. */
__attribute__((cold)) static lad_status refuse_extent(const lad_plan *plan, int input, lad_dim dim,
                                                      int from_end, lad_error *err)
{
    const lad_op_operand *operand = &plan->op->inputs[input];
    const lad_tensor *tensor = &plan->inputs[input].tensor;
    const int64_t wanted = plan->extents[dim], *last = &tensor->shape[tensor->rank - 1];
    const int source = source_of(plan->op, dim);
    const lad_input_text own = lad_input_describe(plan, input), other = lad_input_describe(plan, source);
    if (source == input)
        return LAD_REFUSE(err, "%s must be square", own.text);
    if (operand->mismatch)
        return LAD_REFUSE(err, "%s and %s %s %" PRId64 " and %" PRId64, other.text, own.text,
                          operand->mismatch, wanted, last[-from_end]);
    if (operand->rank == 1)
        return LAD_REFUSE(err, "%s must end in %" PRId64 "%s to match %s", own.text, wanted,
                          operand->broadcasts ? " or 1" : "", other.text);
    if (operand->broadcasts)
        return LAD_REFUSE(err, "%s does not broadcast to the %s, which is %" PRId64 " x %" PRId64, own.text,
                          lad_op_form_of(plan->op, &plan->options)->outputs[0].name,
                          plan->extents[operand->dims[0]], plan->extents[operand->dims[1]]);
    const bool meant_vectors =
        operand->optional && from_end && *last == wanted && plan->inputs[source].tensor.rank > 2;
    return LAD_REFUSE(err, "%s must have %" PRId64 " %s to match %s%s", own.text, wanted,
                      tensor->rank == 1 ? "elements"
                      : from_end        ? "rows"
                                        : "columns",
                      other.text, meant_vectors ? "; a batch of vectors has the shape [N, n, 1]" : "");
}

/* Gives a letter its extent where it first stands, and checks it elsewhere. */
static LAD_INLINE bool bind_dim(lad_plan *plan, const lad_op_operand *operand, lad_dim dim, int64_t extent)
{
    if (plan->extents[dim] < 0)
        plan->extents[dim] = extent;
    return plan->extents[dim] == extent || (operand->broadcasts && extent == 1);
}

static LAD_INLINE lad_status match_input(lad_plan *plan, int input, unsigned *absent, lad_error *err)
{
    const lad_op_operand *operand = &plan->op->inputs[input];
    const lad_tensor *tensor = &plan->inputs[input].tensor;
    if (tensor->rank == 1 && operand->optional) {
        *absent |= 1U << operand->optional;
        plan->extents[operand->optional] = 1;
    }
    const core own = core_of(plan, operand, *absent);
    if (tensor->rank < own.rank && !operand->broadcasts)
        return LAD_REFUSE(err, "%s must be a %s", LAD_INPUT_TEXT(plan, input),
                          operand->optional ? "vector or a matrix"
                          : own.rank == 1   ? "vector, or a batch of them"
                                            : "matrix, or a batch of them");
    const int rank = plan->inputs[input].core_rank = tensor->rank < own.rank ? tensor->rank : own.rank;
    if (rank == 2 && !bind_dim(plan, operand, own.dims[0], tensor->shape[tensor->rank - 2]))
        return refuse_extent(plan, input, own.dims[0], 1, err);
    const lad_dim last = own.rank == 2 ? own.dims[1] : own.dims[0];
    if (rank > 0 && !bind_dim(plan, operand, last, tensor->shape[tensor->rank - 1]))
        return refuse_extent(plan, input, last, 0, err);
    return LAD_OK;
}

static lad_status settle_batch(lad_plan *plan, lad_error *err)
{
    lad_tensor report = {.dtype = LAD_F64};
    LAD_TRY(broadcast(plan, 0, &report.rank, report.shape, err));
    plan->batch_rank = report.rank;
    memcpy(plan->batch_shape, report.shape, sizeof report.shape);
    size_t bytes;
    if (!lad_tensor_checked_bytes(&report, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE, "a batch of shape %s is more than any machine holds",
                        LAD_SHAPE_TEXT(&report));
    plan->batch_count = (int64_t)(bytes / sizeof(double));
    return LAD_OK;
}

static lad_status by_signature(lad_plan *plan, const lad_op_form *form, lad_error *err)
{
    int64_t *extents = plan->extents;
    memset(extents, -1, sizeof plan->extents);
    unsigned absent = 0;
    LAD_TRY(match_input(plan, 0, &absent, err));
    /* A square matrix has no m of its own. */
    const int64_t n = extents[LAD_DIM_N], m = extents[LAD_DIM_M] < 0 ? n : extents[LAD_DIM_M];
    extents[LAD_DIM_R] = m < n ? m : n;
    bool has_batch = plan->inputs[0].tensor.rank > plan->inputs[0].core_rank;
    for (int i = 1; i < plan->input_count; i++) {
        LAD_TRY(match_input(plan, i, &absent, err));
        has_batch |= plan->inputs[i].tensor.rank > plan->inputs[i].core_rank;
    }
    if (has_batch)
        LAD_TRY(settle_batch(plan, err));

    for (int i = 0; i < form->output_count; i++) {
        const core own = core_of(plan, &form->outputs[i], absent);
        lad_tensor *out = &plan->outputs[i].tensor;
        out->rank = plan->batch_rank + own.rank;
        if (out->rank > LAD_MAX_RANK)
            return LAD_REFUSE(err, "the result would have %d dimensions, and a tensor has at most %d",
                              out->rank, LAD_MAX_RANK);
        plan->outputs[i].core_rank = own.rank;
        for (int axis = 0; axis < plan->batch_rank; axis++)
            out->shape[axis] = plan->batch_shape[axis];
        if (own.rank > 0)
            out->shape[plan->batch_rank] = extents[own.dims[0]];
        if (own.rank > 1)
            out->shape[plan->batch_rank + 1] = extents[own.dims[1]];
    }
    if (!plan->op->rule)
        lad_plan_charge(plan, plan->op->flops * (double)m * (double)n * (double)extents[LAD_DIM_R],
                        plan->op->passes * (double)m * (double)n);
    return LAD_OK;
}

lad_status lad_plan_broadcast(lad_plan *plan, lad_error *err)
{
    lad_plan_output *output = &plan->outputs[0];
    LAD_TRY(broadcast(plan, 0, &output->tensor.rank, output->tensor.shape, err));
    int64_t largest = 0;
    for (int i = 0; i < plan->input_count; i++) {
        const lad_tensor *input = &plan->inputs[i].tensor;
        if (!plan->inputs[i].is_number && !plan->inputs[i].view)
            output->overwrites |= 1U << i;
        if (!lad_tensor_layouts_agree(input) && lad_tensor_elements(input) > largest) {
            largest = lad_tensor_elements(input);
            output->tensor.layout = input->layout;
        }
    }
    const bool is_complex =
        lad_dtype_in(plan->inputs[plan->input_count - 1].tensor.dtype, LAD_DTYPES_COMPLEX);
    plan->flops = plan->op->flops * (is_complex ? 4 : 1) * elements_of(&output->tensor);
    return LAD_OK;
}

lad_status lad_plan_reduce(lad_plan *plan, lad_reduction reduction, const lad_tensor *x, const char *name,
                           lad_error *err)
{
    uint32_t seen = 0;
    for (int i = 0; i < plan->options.axes.count; i++) {
        int axis;
        LAD_TRY(find_axis(x, name, plan->options.axes.at[i], &axis, err));
        if (seen >> axis & 1)
            return LAD_REFUSE(err, "axis %d is listed twice", axis);
        seen |= 1U << axis;
    }
    const uint32_t reduced = lad_options_axes(&plan->options, x->rank);
    lad_tensor *out = &plan->outputs[0].tensor;
    out->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->shape[axis] == 0 && reduced >> axis & 1 && lad_reduction_is_extreme(reduction))
            return LAD_REFUSE(err, "axis %d of %s of shape %s is empty, so there is no entry to choose", axis,
                              name, LAD_SHAPE_TEXT(x));
        if (!(reduced >> axis & 1) || plan->options.keepdims)
            out->shape[out->rank++] = reduced >> axis & 1 ? 1 : x->shape[axis];
    }
    return LAD_OK;
}

static lad_status by_reduction(lad_plan *plan, lad_error *err)
{
    const lad_tensor *x = &plan->inputs[0].tensor;
    plan->flops = plan->op->flops * (double)lad_tensor_size(x);
    return lad_plan_reduce(plan, plan->op->reduction, x, plan->op->inputs[0].name, err);
}

static lad_status by_update(lad_plan *plan, lad_error *err)
{
    const lad_plan_input *target = &plan->inputs[0];
    lad_plan_output *output = &plan->outputs[0];
    output->tensor = *lad_plan_whole(target);
    output->tensor.data = NULL;
    output->overwrites = 1;
    if (!target->view)
        return LAD_OK;
    if (lad_view_may_repeat(target->view))
        return LAD_REFUSE(err, "%s is a view whose elements may overlap, so it cannot be written to",
                          LAD_INPUT_TEXT(plan, 0));
    if (!lad_view_place(target->view, output->tensor.layout, &(lad_placement){0})) {
        output->tensor.layout = LAD_ROW_MAJOR;
        plan->updates_in_place = false;
    }
    return LAD_OK;
}

lad_status lad_plan_shape(lad_plan *plan, const lad_op_form *form, lad_error *err)
{
    const lad_shaping shaping = plan->op->shaping;
    if (shaping == LAD_SHAPED_BY_SIGNATURE)
        return by_signature(plan, form, err);
    if (shaping == LAD_SHAPED_BY_BROADCAST)
        return lad_plan_broadcast(plan, err);
    if (shaping == LAD_SHAPED_BY_REDUCTION)
        return by_reduction(plan, err);
    if (shaping == LAD_SHAPED_BY_UPDATE)
        return by_update(plan, err);
    if (shaping == LAD_SHAPED_BY_OPTION) {
        lad_tensor *out = &plan->outputs[0].tensor;
        out->rank = plan->options.shape.count;
        memcpy(out->shape, plan->options.shape.at, sizeof out->shape);
        plan->flops = plan->op->flops * elements_of(out);
    }
    return LAD_OK;
}
