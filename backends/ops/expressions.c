/* The reductions, and `evaluate`. */
#include "backends/ops/algebra/formula.h"
#include "backends/ops/operands.h"

static void reduce_to_output(lad_exec *x, const lad_slice *slice, lad_formula *f, lad_reduction reduction)
{
    const lad_options *options = &slice->plan->options;
    const lad_view given = lad_view_of(&slice->outputs[0]);
    const uint32_t reduced = lad_options_axes(options, f->rank);
    lad_view out = given;
    out.rank = f->rank;
    for (int axis = 0, kept = 0; axis < f->rank && !options->keepdims; axis++) {
        out.shape[axis] = reduced >> axis & 1 ? 1 : f->shape[axis];
        out.at.stride[axis] = reduced >> axis & 1 ? 0 : given.at.stride[kept++];
    }
    if (reduction != LAD_REDUCE_SUM || !lad_formula_sum_as_distances(x, f, &out))
        lad_formula_reduce(x, f, reduction, options->correction.re, &out);
}

static void reduce(lad_exec *x, const lad_slice *slice)
{
    const lad_view in = lad_input_view(slice, 0);
    lad_formula f;
    lad_formula_of(&f, &in);
    reduce_to_output(x, slice, &f, slice->plan->op->reduction);
}

static void evaluate(lad_exec *x, const lad_slice *slice)
{
    const lad_plan *plan = slice->plan;
    lad_formula f;
    lad_error err;
    if (lad_plan_type_expression(plan, &f.typed, &err) != LAD_OK) {
        lad_exec_fail(x, LAD_INTERNAL, "%s", err.message);
        return;
    }
    lad_view in[LAD_MAX_EXPRESSION_INPUTS];
    for (int i = 0; i < plan->input_count; i++)
        in[i] = lad_input_view(slice, i);
    lad_formula_bind(&f, in);
    const lad_reduction reduction = lad_plan_final_reduction(plan);
    if (reduction != LAD_REDUCE_COUNT) {
        reduce_to_output(x, slice, &f, reduction);
    } else {
        const lad_view out = lad_view_of(&slice->outputs[0]);
        lad_formula_store(x, &f, &out);
    }
}

LAD_COMPOSE(evaluate, .run = evaluate);
LAD_COMPOSE(sum, .run = reduce);
LAD_COMPOSE(prod, .run = reduce);
LAD_COMPOSE(mean, .run = reduce);
LAD_COMPOSE(var, .run = reduce);
LAD_COMPOSE(std, .run = reduce);
LAD_COMPOSE(norm, .run = reduce);
LAD_COMPOSE(any, .run = reduce);
LAD_COMPOSE(all, .run = reduce);
LAD_COMPOSE(max, .run = reduce);
LAD_COMPOSE(min, .run = reduce);
LAD_COMPOSE(argmax, .run = reduce);
LAD_COMPOSE(argmin, .run = reduce);
