/* The rules of the scans, and of sorting, searching and sets. */
#include "protocol/ops/rules.h"

#include <math.h>

#define FLOPS_PER_SCANNED 20.0
/* For each element, each time that its line is halved. */
#define FLOPS_PER_SORTING_STEP 10.0
#define FLOPS_PER_SEARCHING_STEP 50.0
#define SELECTING_STEPS 4.0

static double elements_of(const lad_plan *plan, int input)
{
    return (double)lad_tensor_elements(&plan->inputs[input].tensor);
}

static double steps_for(double length)
{
    return log2(length + 1) + 2;
}

/* Gives the first output an input's shape and layout. */
static lad_tensor *shaped_as(lad_plan *plan, int input)
{
    const lad_tensor *x = &plan->inputs[input].tensor;
    lad_tensor *out = &plan->outputs[0].tensor;
    out->rank = x->rank;
    out->layout = x->layout;
    memcpy(out->shape, x->shape, sizeof out->shape);
    return out;
}

lad_status lad_rule_scan(lad_plan *plan, lad_error *err)
{
    int axis;
    LAD_TRY(lad_plan_find_axis(plan, plan->options.along, &axis, err));
    shaped_as(plan, 0)->shape[axis] += plan->options.include_initial;
    plan->outputs[0].overwrites = !plan->options.include_initial;
    plan->flops = FLOPS_PER_SCANNED * elements_of(plan, 0);
    return LAD_OK;
}

lad_status lad_rule_sort(lad_plan *plan, lad_error *err)
{
    int axis;
    LAD_TRY(lad_plan_find_axis(plan, plan->options.along, &axis, err));
    lad_tensor *out = shaped_as(plan, 0);
    const int64_t length = out->shape[axis], kth = plan->options.kth;
    const bool selects = lad_option_given(&plan->options, LAD_OPT_KTH);
    if (selects && (kth < -length || kth >= length))
        return LAD_REFUSE(err, "kth %" PRId64 " is out of range for axis %d of %s", kth, axis,
                          LAD_INPUT_TEXT(plan, 0));
    /* Lines are sorted where their elements are neighbours. */
    out->layout = axis == out->rank - 2 ? LAD_COL_MAJOR : LAD_ROW_MAJOR;
    plan->flops = FLOPS_PER_SORTING_STEP * elements_of(plan, 0) *
                  (selects ? SELECTING_STEPS : steps_for((double)length));
    return LAD_OK;
}

lad_status lad_rule_searchsorted(lad_plan *plan, lad_error *err)
{
    if (plan->inputs[0].tensor.rank != 1)
        return LAD_REFUSE(err, "%s must be a vector", LAD_INPUT_TEXT(plan, 0));
    shaped_as(plan, 1);
    plan->flops = FLOPS_PER_SEARCHING_STEP * elements_of(plan, 1) * steps_for(elements_of(plan, 0));
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_isin)
{
    const double set = elements_of(plan, 1);
    shaped_as(plan, 0);
    plan->flops =
        (FLOPS_PER_SORTING_STEP * set + FLOPS_PER_SEARCHING_STEP * elements_of(plan, 0)) * steps_for(set);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_unique)
{
    const double count = elements_of(plan, 0);
    plan->flops = 2 * FLOPS_PER_SORTING_STEP * count * steps_for(count);
    plan->sized_by_data = !plan->options.inverse;
    if (plan->options.inverse)
        shaped_as(plan, 0)->layout = LAD_ROW_MAJOR;
    for (int i = 0; plan->sized_by_data && i < plan->output_count; i++)
        plan->outputs[i].tensor.rank = 1;
    return LAD_OK;
}
