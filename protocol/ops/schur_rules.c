/* The rules of the ops that rest on a Schur form: their costs. */
#include "protocol/ops/rules.h"

#define N ((double)plan->extents[LAD_DIM_N])
#define K ((double)plan->extents[LAD_DIM_K])

LAD_SURE_RULE(lad_rule_sylvester)
{
    lad_plan_charge(plan, 50 * (N * N * N + K * K * K) + 6 * N * K * (N + K), 60 * (N * N + K * K));
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_riccati)
{
    const double order = 2 * N + K;
    lad_plan_charge(plan, 2000 * N * N * N + 8 * order * order * K + 100 * LAD_FLOPS_PER_MATRIX,
                    200 * order * order);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_sqrtm)
{
    plan->may_retry = !plan->options.hermitian;
    lad_plan_charge(plan, (plan->options.hermitian ? 12 : 55) * N * N * N, 60 * N * N);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_logm)
{
    const bool hermitian = plan->options.hermitian;
    lad_plan_charge(plan, (hermitian ? 12 : 65) * N * N * N, (hermitian ? 60 : 200) * N * N);
    return LAD_OK;
}
