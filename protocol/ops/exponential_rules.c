/* The rules of the ops that are built on the exponential. */
#include "protocol/ops/rules.h"

/* For a matrix that needs a few squarings. */
#define EXPM_PRODUCTS 11
#define EXPM_PASSES 20

LAD_SURE_RULE(lad_rule_expm)
{
    const double n = (double)plan->extents[LAD_DIM_N];
    lad_plan_charge(plan, EXPM_PRODUCTS * 2 * n * n * n, EXPM_PASSES * n * n);
    plan->outputs[0].tensor.layout = plan->inputs[0].tensor.layout;
    return LAD_OK;
}

/* Checks the axes, and gives `whole` the shape that the inputs broadcast to, and the first output that of its
 * sums. */
static lad_status plan_sums(lad_plan *plan, lad_tensor *whole, lad_error *err)
{
    *whole = (lad_tensor){.dtype = plan->inputs[0].tensor.dtype};
    LAD_TRY(lad_plan_broadcast_from(plan, 0, whole, err));
    size_t bytes;
    if (!lad_tensor_checked_bytes(whole, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE,
                        "the inputs broadcast to the shape %s, which is more than any machine gets through",
                        LAD_SHAPE_TEXT(whole));
    plan->flops = (lad_dtype_in(whole->dtype, LAD_DTYPES_COMPLEX) ? 8 : 2) * LAD_FLOPS_PER_CALL_OF_LIBM *
                  (double)lad_tensor_elements(whole);
    return lad_plan_reduce(plan, LAD_REDUCE_SUM, whole, plan->op->inputs[0].name, err);
}

lad_status lad_rule_logsumexp(lad_plan *plan, lad_error *err)
{
    lad_tensor whole;
    LAD_TRY(plan_sums(plan, &whole, err));
    if (plan->options.return_sign) {
        plan->outputs[1] = plan->outputs[0];
        plan->outputs[1].tensor.dtype = whole.dtype;
    }
    return LAD_OK;
}

lad_status lad_rule_softmax(lad_plan *plan, lad_error *err)
{
    lad_tensor whole;
    LAD_TRY(plan_sums(plan, &whole, err));
    const double flops = plan->flops;
    LAD_TRY(lad_plan_broadcast(plan, err));
    plan->flops = flops;
    return LAD_OK;
}
