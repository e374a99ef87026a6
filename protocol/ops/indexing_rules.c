/* The rules of the ops that go by indices or a mask, and of those that count. */
#include "protocol/ops/rules.h"

#define FLOPS_PER_INDEX 60.0
#define FLOPS_PER_MASK_ELEMENT 20.0

static double elements_of(const lad_tensor *tensor, int first, int end)
{
    double count = 1;
    for (int axis = first; axis < end; axis++)
        count *= (double)tensor->shape[axis];
    return count;
}

/* Gives `picked` the shape of x with `count` axes, from the option `axis` on, replaced by those of `joint`.
 * It lies as x does, if it still has the last two axes of that. */
static lad_status replace_axes(const lad_plan *plan, int count, const lad_tensor *joint, int *axis,
                               lad_tensor *picked, lad_error *err)
{
    const lad_tensor *x = &plan->inputs[0].tensor;
    *axis = x->rank; /* where a mask without axes may also add one */
    if (count > 0 || plan->options.axis != x->rank)
        LAD_TRY(lad_plan_find_axis(plan, plan->options.axis, axis, err));
    const int after = x->rank - *axis - count;
    if (after < 0)
        return LAD_REFUSE(err, "too many indices for %s: %d axes are indexed, from axis %d on",
                          LAD_INPUT_TEXT(plan, 0), count, *axis);
    picked->rank = *axis + joint->rank + after;
    if (picked->rank > LAD_MAX_RANK)
        return LAD_REFUSE(err, "what is indexed would have %d dimensions, and a tensor has at most %d",
                          picked->rank, LAD_MAX_RANK);
    memcpy(picked->shape, x->shape, (size_t)*axis * sizeof(int64_t));
    memcpy(picked->shape + *axis, joint->shape, (size_t)joint->rank * sizeof(int64_t));
    memcpy(picked->shape + *axis + joint->rank, x->shape + *axis + count, (size_t)after * sizeof(int64_t));
    if (after >= 2 || (count == 1 && joint->rank == 1))
        picked->layout = x->layout;
    return LAD_OK;
}

/* What the inputs from `first` on pick of x, and the cost of finding and reading that. */
static lad_status pick(lad_plan *plan, int first, lad_tensor *picked, lad_error *err)
{
    const int count = plan->input_count - first;
    lad_tensor joint = {.dtype = LAD_I32};
    int axis;
    LAD_TRY(lad_plan_broadcast_from(plan, first, &joint, err));
    LAD_TRY(replace_axes(plan, count, &joint, &axis, picked, err));
    size_t bytes;
    if (!lad_tensor_checked_bytes(picked, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE,
                        "the indices pick a shape of %s, which is more than any machine holds",
                        LAD_SHAPE_TEXT(picked));
    const double indices = elements_of(&joint, 0, joint.rank),
                 picks = elements_of(picked, 0, axis + joint.rank);
    plan->flops = FLOPS_PER_INDEX * (count * indices + picks) + 2 * LAD_FLOPS_PER_BYTE * (double)bytes;
    return LAD_OK;
}

lad_status lad_rule_gather(lad_plan *plan, lad_error *err)
{
    return pick(plan, 1, &plan->outputs[0].tensor, err);
}

lad_status lad_rule_scatter(lad_plan *plan, lad_error *err)
{
    lad_tensor picked = {.dtype = plan->inputs[0].tensor.dtype};
    const int combine = plan->options.combine;
    if ((combine == LAD_COMBINE_MAX || combine == LAD_COMBINE_MIN) &&
        !lad_dtype_in(picked.dtype, LAD_DTYPES_ORDERED))
        return LAD_REFUSE(err, "combine %s needs numbers that have an order, and x has dtype %s",
                          lad_option_table[LAD_OPT_COMBINE].choices[combine], lad_dtype_label(picked.dtype));
    LAD_TRY(pick(plan, 2, &picked, err));
    return lad_plan_check_broadcast(plan, 1, &picked, err);
}

lad_status lad_rule_take_along_axis(lad_plan *plan, lad_error *err)
{
    const lad_tensor *x = &plan->inputs[0].tensor, *indices = &plan->inputs[1].tensor;
    lad_tensor *out = &plan->outputs[0].tensor;
    int along;
    LAD_TRY(lad_plan_find_axis(plan, plan->options.along, &along, err));
    if (indices->rank != x->rank)
        return LAD_REFUSE(err, "%s must have as many dimensions as %s", LAD_INPUT_TEXT(plan, 1),
                          LAD_INPUT_TEXT(plan, 0));
    out->rank = x->rank;
    out->layout = x->layout == indices->layout ? x->layout : LAD_ROW_MAJOR;
    for (int axis = 0; axis < x->rank; axis++) {
        const int64_t own = axis == along ? 1 : x->shape[axis], given = indices->shape[axis];
        if (own != 1 && given != 1 && own != given)
            return LAD_REFUSE(err, "%s and %s do not broadcast on axis %d", LAD_INPUT_TEXT(plan, 0),
                              LAD_INPUT_TEXT(plan, 1), axis);
        out->shape[axis] = own == 1 ? given : own;
    }
    plan->flops = 2 * FLOPS_PER_INDEX * elements_of(out, 0, out->rank);
    return LAD_OK;
}

lad_status lad_rule_compress(lad_plan *plan, lad_error *err)
{
    const lad_tensor *x = &plan->inputs[0].tensor, *mask = &plan->inputs[1].tensor;
    int axis;
    LAD_TRY(replace_axes(plan, mask->rank, &(lad_tensor){.rank = 1}, &axis, &plan->outputs[0].tensor, err));
    for (int i = 0; i < mask->rank; i++)
        if (mask->shape[i] != x->shape[axis + i])
            return LAD_REFUSE(err, "%s does not match %s on axis %d: the sizes are %" PRId64 " and %" PRId64,
                              LAD_INPUT_TEXT(plan, 1), LAD_INPUT_TEXT(plan, 0), axis + i, mask->shape[i],
                              x->shape[axis + i]);
    plan->sized_by_data = true;
    plan->flops = FLOPS_PER_MASK_ELEMENT * elements_of(mask, 0, mask->rank) +
                  4 * LAD_FLOPS_PER_BYTE * (double)lad_tensor_size(x);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_nonzero)
{
    const lad_tensor *x = &plan->inputs[0].tensor;
    plan->sized_by_data = true;
    plan->outputs[0].tensor.rank = 2;
    plan->outputs[0].tensor.shape[0] = x->rank;
    plan->flops = FLOPS_PER_MASK_ELEMENT * (1 + x->rank) * elements_of(x, 0, x->rank) +
                  4 * LAD_FLOPS_PER_BYTE * (double)lad_tensor_size(x);
    return LAD_OK;
}

static void give_length(lad_plan *plan)
{
    plan->outputs[0].tensor.rank = 1;
    plan->outputs[0].tensor.shape[0] = plan->options.count;
    plan->flops =
        (lad_dtype_in(plan->options.dtype, LAD_DTYPES_HALF) ? 100 : 10) * (double)plan->options.count;
}

__extension__ typedef __int128 wide_integer;

static lad_status take_whole(const char *name, lad_number number, lad_dtype dtype, wide_integer *whole,
                             lad_error *err)
{
    uint64_t bits;
    if (lad_number_store(number, number.re < 0 ? LAD_I64 : LAD_U64, &bits, NULL) != LAD_OK)
        return LAD_REFUSE(err, "%s must be an integer of at most 64 bits for dtype %s", name,
                          lad_dtype_label(dtype));
    *whole = number.re < 0 ? (wide_integer)(int64_t)bits : (wide_integer)bits;
    return LAD_OK;
}

static lad_status check_integer_range(const lad_options *options, lad_error *err)
{
    wide_integer start = 0, step = 0;
    LAD_TRY(take_whole("start", options->start, options->dtype, &start, err));
    LAD_TRY(take_whole("step", options->step, options->dtype, &step, err));
    if (options->count == 0)
        return LAD_OK;
    LAD_TRY(lad_plan_check_number("start", options->start, options->dtype, err));
    const bool is_signed = lad_dtype_in(options->dtype, LAD_DTYPES_SIGNED);
    const wide_integer last = start + step * (options->count - 1),
                       end = (wide_integer)1 << (8 * lad_dtype_bytes(options->dtype) - is_signed);
    if (last >= end || last < (is_signed ? -end : 0))
        return LAD_REFUSE(err, "the last element, %.17g, does not fit dtype %s", (double)last,
                          lad_dtype_label(options->dtype));
    return LAD_OK;
}

lad_status lad_rule_arange(lad_plan *plan, lad_error *err)
{
    const lad_options *options = &plan->options;
    give_length(plan);
    if (lad_dtype_in(options->dtype, LAD_DTYPES_EXACT))
        return check_integer_range(options, err);
    LAD_TRY(lad_plan_check_number("start", options->start, options->dtype, err));
    return lad_plan_check_number("step", options->step, options->dtype, err);
}

lad_status lad_rule_linspace(lad_plan *plan, lad_error *err)
{
    give_length(plan);
    LAD_TRY(lad_plan_check_number("start", plan->options.start, plan->options.dtype, err));
    return lad_plan_check_number("stop", plan->options.stop, plan->options.dtype, err);
}
