/* The rules of the ops that see whole tensors rather than batches of matrices. */
#include "protocol/ops/rules.h"

#define FLOPS_PER_SPARSE_ENTRY 200.0

/* Gives the output the first input's dtype, layout and shape, for a rule to adjust. */
static lad_tensor *give_like_input(lad_plan *plan)
{
    lad_tensor *out = &plan->outputs[0].tensor;
    *out = plan->inputs[0].tensor;
    out->data = NULL;
    return out;
}

lad_status lad_rule_reshape(lad_plan *plan, lad_error *err)
{
    const int64_t elements = lad_tensor_elements(&plan->inputs[0].tensor);
    lad_tensor *out = &plan->outputs[0].tensor;
    out->rank = plan->options.shape.count;
    memcpy(out->shape, plan->options.shape.at, sizeof out->shape);
    int64_t *open_extent = NULL;
    for (int i = 0; i < out->rank; i++) {
        if (out->shape[i] != -1)
            continue;
        if (open_extent)
            return LAD_REFUSE(err, "only one extent of shape may be -1");
        open_extent = &out->shape[i];
        *open_extent = 1;
    }
    size_t bytes;
    const int64_t known = lad_tensor_checked_bytes(out, &bytes) ? lad_tensor_elements(out) : -1;
    if (open_extent ? known <= 0 || elements % known != 0 : known != elements)
        return LAD_REFUSE(err, "%s has %" PRId64 " elements, which do not make the shape %s",
                          LAD_INPUT_TEXT(plan, 0), elements,
                          lad_shape_format(out->rank, plan->options.shape.at).text);
    if (open_extent)
        *open_extent = elements / known;
    return LAD_OK;
}

lad_status lad_rule_slice(lad_plan *plan, lad_error *err)
{
    lad_tensor *out = give_like_input(plan);
    if (plan->options.ranges.count > out->rank)
        return LAD_REFUSE(err, "ranges has %d entries, more than the axes of %s", plan->options.ranges.count,
                          LAD_INPUT_TEXT(plan, 0));
    for (int axis = 0; axis < out->rank; axis++) {
        const lad_range range = lad_options_range(&plan->options, axis, out->shape[axis]);
        out->shape[axis] = range.stop - range.start;
    }
    return LAD_OK;
}

/* The output's extents on the axes `first` to `last` are the sums of the inputs', which match on all others.
 */
static lad_status join(lad_plan *plan, int first, int last, lad_error *err)
{
    lad_tensor *out = give_like_input(plan);
    for (int i = 1; i < plan->input_count; i++) {
        const lad_tensor *next = &plan->inputs[i].tensor;
        bool matches = next->rank == out->rank;
        for (int axis = 0; matches && axis < out->rank; axis++)
            matches = (axis >= first && axis <= last) || next->shape[axis] == out->shape[axis];
        if (!matches && last > first)
            return LAD_REFUSE(err, "%s must have the same batch as %s", LAD_INPUT_TEXT(plan, i),
                              LAD_INPUT_TEXT(plan, 0));
        if (!matches)
            return LAD_REFUSE(err, "%s must match %s on every axis but %d", LAD_INPUT_TEXT(plan, i),
                              LAD_INPUT_TEXT(plan, 0), first);
        for (int axis = first; axis <= last; axis++)
            if (__builtin_add_overflow(out->shape[axis], next->shape[axis], &out->shape[axis]))
                return LAD_FAIL(err, LAD_TOO_LARGE, "the joined extent of axis %d does not fit 64 bits",
                                axis);
    }
    plan->flops = 2000.0 * plan->input_count;
    return LAD_OK;
}

lad_status lad_rule_concatenate(lad_plan *plan, lad_error *err)
{
    int axis;
    LAD_TRY(lad_plan_find_axis(plan, plan->options.axis, &axis, err));
    return join(plan, axis, axis, err);
}

lad_status lad_rule_block_diagonal(lad_plan *plan, lad_error *err)
{
    for (int i = 0; i < plan->input_count; i++)
        if (plan->inputs[i].tensor.rank < 2)
            return LAD_REFUSE(err, "%s must be a matrix, or a batch of them", LAD_INPUT_TEXT(plan, i));
    const int rank = plan->inputs[0].tensor.rank;
    return join(plan, rank - 2, rank - 1, err);
}

lad_status lad_rule_assign(lad_plan *plan, lad_error *err)
{
    plan->flops = 4 * LAD_FLOPS_PER_BYTE * (double)lad_tensor_size(&plan->inputs[0].tensor);
    return lad_plan_check_broadcast(plan, 1, &plan->inputs[0].tensor, err);
}

lad_status lad_rule_full(lad_plan *plan, lad_error *err)
{
    return lad_plan_check_number("value", plan->options.value, plan->options.dtype, err);
}

lad_status lad_rule_eye(lad_plan *plan, lad_error *err)
{
    const lad_tensor *out = &plan->outputs[0].tensor;
    if (out->rank < 2)
        return LAD_REFUSE(err, "shape %s must be that of a matrix, or of a batch of them",
                          LAD_SHAPE_TEXT(out));
    return LAD_OK;
}

lad_status lad_rule_sparse_to_dense(lad_plan *plan, lad_error *err)
{
    const lad_tensor *indices = &plan->inputs[0].tensor, *values = &plan->inputs[1].tensor;
    const lad_tensor *out = &plan->outputs[0].tensor;
    if (indices->rank > 2)
        return LAD_REFUSE(err, "%s must be a scalar, [n] or [n, rank]", LAD_INPUT_TEXT(plan, 0));
    const int64_t count = indices->rank > 0 ? indices->shape[0] : 1;
    const int64_t coordinates = indices->rank == 2 ? indices->shape[1] : count == 0 ? out->rank : 1;
    if (coordinates != out->rank)
        return LAD_REFUSE(err, "%s gives %" PRId64 " coordinates for each entry, but shape %s needs %d",
                          LAD_INPUT_TEXT(plan, 0), coordinates, LAD_SHAPE_TEXT(out), out->rank);
    if (out->rank == 0 && count > 1)
        return LAD_REFUSE(err, "%s is repeated at position 1: shape [] has one element",
                          LAD_INPUT_TEXT(plan, 0));
    if (values->rank > 1 || (values->rank == 1 && values->shape[0] != count))
        return LAD_REFUSE(err, "%s must be a scalar or [%" PRId64 "] to match %s", LAD_INPUT_TEXT(plan, 1),
                          count, LAD_INPUT_TEXT(plan, 0));
    if (plan->input_count == 3 && plan->inputs[2].tensor.rank != 0)
        return LAD_REFUSE(err, "%s must be a scalar", LAD_INPUT_TEXT(plan, 2));
    plan->flops =
        FLOPS_PER_SPARSE_ENTRY * (double)count + 2 * LAD_FLOPS_PER_BYTE * (double)lad_tensor_size(indices);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_dense_to_sparse)
{
    const lad_tensor *x = &plan->inputs[0].tensor;
    plan->sized_by_data = true;
    plan->outputs[0].tensor.rank = 2;
    plan->outputs[0].tensor.shape[1] = x->rank;
    plan->outputs[1].tensor.rank = 1;
    plan->flops = FLOPS_PER_SPARSE_ENTRY * (double)lad_tensor_elements(x);
    return LAD_OK;
}
