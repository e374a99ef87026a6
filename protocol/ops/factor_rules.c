/* The rules of the eigenproblems that may have a second matrix, of bases, and of changes to a factor. */
#include "protocol/ops/rules.h"

#include <math.h>

#define EXTENT(dim) ((double)plan->extents[LAD_DIM_##dim])

/* For `pairs` eigenvectors. */
static lad_status plan_hermitian(lad_plan *plan, double pairs, lad_error *err)
{
    const double n = EXTENT(N), vectors = plan->options.vectors ? pairs : 0;
    if (plan->input_count < 2 && lad_option_given(&plan->options, LAD_OPT_TYPE))
        return LAD_REFUSE(err, "option type needs the input b");
    lad_plan_charge(plan, (5 * (n + vectors) + (plan->input_count - 1) * (2 * n + vectors)) * n * n,
                    60 * n * n);
    return LAD_OK;
}

lad_status lad_rule_eigh(lad_plan *plan, lad_error *err)
{
    if (plan->options.vectors && plan->input_count == 1) {
        plan->outputs[1].overwrites = 1;
        plan->outputs[1].overwrites_any_layout = true;
    }
    return plan_hermitian(plan, EXTENT(N), err);
}

lad_status lad_rule_eigh_by_index(lad_plan *plan, lad_error *err)
{
    const int64_t n = plan->extents[LAD_DIM_N], first = plan->options.kth, count = plan->options.count;
    if (count > n - first)
        return LAD_REFUSE(err, "%s has no %" PRId64 " eigenvalues from index %" PRId64 " on",
                          LAD_INPUT_TEXT(plan, 0), count, first);
    plan->extents[LAD_DIM_K] = count;
    for (int o = 0; o < plan->output_count; o++)
        plan->outputs[o].tensor.shape[plan->outputs[o].tensor.rank - 1] = count;
    return plan_hermitian(plan, (double)count, err);
}

lad_status lad_rule_eigh_by_value(lad_plan *plan, lad_error *err)
{
    const lad_number above = plan->options.start, up_to = plan->options.stop;
    if (above.im != 0 || up_to.im != 0 || isnan(above.re) || isnan(up_to.re))
        return LAD_REFUSE(err, "options above and up_to must be real numbers");
    if (lad_option_given(&plan->options, LAD_OPT_ABOVE) && lad_option_given(&plan->options, LAD_OPT_UP_TO) &&
        above.re >= up_to.re)
        return LAD_REFUSE(err, "option above must be less than up_to");
    return plan_hermitian(plan, EXTENT(N), err);
}

LAD_SURE_RULE(lad_rule_generalized_eig)
{
    const double n = EXTENT(N);
    plan->extents[LAD_DIM_K] = plan->outputs[0].tensor.shape[plan->batch_rank] = 2;
    lad_plan_charge(plan, (plan->input_count == 2 ? 120 : 30) * plan->output_count * n * n * n, 60 * n * n);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_basis)
{
    const lad_tensor *basis = &plan->outputs[0].tensor;
    const double r = EXTENT(R), longer = EXTENT(M) + EXTENT(N) - r;
    lad_plan_charge(plan, 8 * longer * (double)basis->shape[basis->rank - 1] * r + 20 * r * r * r,
                    4 * longer * r + 100 * r * r);
    return LAD_OK;
}

/* The factor is worked on where it is lower by columns, so a chain of changes transposes it once at most. */
static lad_status plan_factor_change(lad_plan *plan, double flops, double order)
{
    plan->outputs[0].tensor.layout = plan->options.upper ? LAD_ROW_MAJOR : LAD_COL_MAJOR;
    lad_plan_charge(plan, flops + (plan->options.verify ? order * order * order : 0), order * order);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_cholesky_update)
{
    plan->outputs[0].overwrites = 1;
    plan->outputs[0].overwrites_any_layout = true;
    return plan_factor_change(plan, 12 * EXTENT(N) * EXTENT(N) * EXTENT(K), EXTENT(N));
}

lad_status lad_rule_cholesky_append(lad_plan *plan, lad_error *err)
{
    const int64_t *extents = plan->extents;
    if (extents[LAD_DIM_M] - extents[LAD_DIM_K] != extents[LAD_DIM_N])
        return LAD_REFUSE(err, "%s must have a row for each row of %s, and then one for each new column",
                          LAD_INPUT_TEXT(plan, 1), LAD_INPUT_TEXT(plan, 0));
    return plan_factor_change(plan, EXTENT(M) * EXTENT(M) * EXTENT(K), EXTENT(M));
}
