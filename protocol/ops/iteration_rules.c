/* The rules of the ops that iterate. Their costs are those of an easy problem. */
#include "protocol/ops/rules.h"

#include <math.h>

#define USUAL_PRODUCTS 20

LAD_SURE_RULE(lad_rule_cg)
{
    const double n = (double)plan->extents[LAD_DIM_N];
    lad_plan_charge(plan, USUAL_PRODUCTS * (8 * LAD_FLOPS_PER_BYTE * n * n + LAD_FLOPS_PER_MATRIX), 0);
    return LAD_OK;
}

/* The option `count` is the signature's k. */
static lad_status plan_few_values(lad_plan *plan, double m, lad_error *err)
{
    const int64_t k = plan->options.count, most = plan->extents[LAD_DIM_R];
    if (k > most)
        return LAD_REFUSE(err, "option count is %" PRId64 ", but %s has only %" PRId64 " values", k,
                          LAD_INPUT_TEXT(plan, 0), most);
    plan->extents[LAD_DIM_K] = k;
    const lad_op_form *form = lad_op_form_of(plan->op, &plan->options);
    for (int o = 0; o < form->output_count; o++)
        for (int d = 0; d < form->outputs[o].rank; d++)
            plan->outputs[o].tensor.shape[plan->batch_rank + d] = plan->extents[form->outputs[o].dims[d]];
    const double elements = m * (double)plan->extents[LAD_DIM_N];
    lad_plan_charge(plan, USUAL_PRODUCTS * 2 * elements * (double)k, USUAL_PRODUCTS * elements);
    return LAD_OK;
}

lad_status lad_rule_eigsh(lad_plan *plan, lad_error *err)
{
    const lad_dtype real = lad_dtype_real(plan->inputs[0].tensor.dtype);
    if (lad_option_given(&plan->options, LAD_OPT_NEAR)) {
        LAD_TRY(lad_plan_check_number("shift", plan->options.value, real, err));
        if (!isfinite(plan->options.value.re))
            return LAD_REFUSE(err, "option shift must be finite");
    }
    return plan_few_values(plan, (double)plan->extents[LAD_DIM_N], err);
}

lad_status lad_rule_svds(lad_plan *plan, lad_error *err)
{
    return plan_few_values(plan, (double)plan->extents[LAD_DIM_M], err);
}
