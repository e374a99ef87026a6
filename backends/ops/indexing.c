/* The ops that pick elements by indices or by a mask. */
#include "backends/ops/algebra/indexed.h"
#include "backends/ops/operands.h"

/* What the inputs from `first` on pick of the first input. */
static lad_picked pick(const lad_slice *slice, int first, lad_view indices[LAD_MAX_RANK])
{
    const lad_options *options = &slice->plan->options;
    lad_picked picked = {.of = lad_input_view(slice, 0),
                         .count = slice->plan->input_count - first,
                         .indices = indices,
                         .fault = slice->findings};
    picked.axis = lad_axis_from(options->axis, picked.of.rank);
    for (int i = 0; i < picked.count; i++)
        indices[i] = lad_input_view(slice, first + i);
    return picked;
}

static lad_picked pick_along(const lad_slice *slice, lad_view *index)
{
    lad_picked picked = pick(slice, 1, index);
    picked.axis = lad_axis_from(slice->plan->options.along, picked.of.rank);
    picked.along = true;
    return picked;
}

static void run_gather(lad_exec *x, const lad_slice *slice)
{
    lad_view indices[LAD_MAX_RANK];
    const lad_picked picked = pick(slice, 1, indices);
    lad_view_gather(x, lad_view_of(&slice->outputs[0]), &picked);
}

static void judge_gather(lad_exec *x, const lad_slice *slice, const int64_t *h_findings)
{
    lad_view indices[LAD_MAX_RANK];
    const lad_picked picked = pick(slice, 1, indices);
    lad_refuse_fault(x, slice->plan->op->name, &picked, h_findings[0]);
}
LAD_COMPOSE(gather, .run = run_gather, .judge = judge_gather);

static void run_take_along_axis(lad_exec *x, const lad_slice *slice)
{
    lad_view indices[LAD_MAX_RANK];
    const lad_picked picked = pick_along(slice, indices);
    lad_view_gather(x, lad_view_of(&slice->outputs[0]), &picked);
}

static void judge_take_along_axis(lad_exec *x, const lad_slice *slice, const int64_t *h_findings)
{
    lad_view indices[LAD_MAX_RANK];
    const lad_picked picked = pick_along(slice, indices);
    lad_refuse_fault(x, slice->plan->op->name, &picked, h_findings[0]);
}
LAD_COMPOSE(take_along_axis, .run = run_take_along_axis, .judge = judge_take_along_axis);

static void run_scatter(lad_exec *x, const lad_slice *slice)
{
    static const lad_function functions[] = {[LAD_COMBINE_REPLACE] = LAD_FN_COPY,
                                             [LAD_COMBINE_ADD] = LAD_FN_ADD,
                                             [LAD_COMBINE_MAX] = LAD_FN_MAXIMUM,
                                             [LAD_COMBINE_MIN] = LAD_FN_MINIMUM};
    lad_view indices[LAD_MAX_RANK];
    lad_picked picked = pick(slice, 2, indices);
    picked.of = lad_update_target(x, slice);
    lad_view_scatter(x, &picked, functions[slice->plan->options.combine], lad_input_view(slice, 1));
}

static void judge_scatter(lad_exec *x, const lad_slice *slice, const int64_t *h_findings)
{
    lad_view indices[LAD_MAX_RANK];
    const lad_picked picked = pick(slice, 2, indices);
    lad_refuse_fault(x, slice->plan->op->name, &picked, h_findings[0]);
}
LAD_COMPOSE(scatter, .run = run_scatter, .judge = judge_scatter);

static int masked_axis(const lad_slice *slice)
{
    return lad_axis_from(slice->plan->options.axis, lad_input_view(slice, 0).rank);
}

static void measure_compress(lad_exec *x, lad_slice *slice)
{
    slice->outputs[0].shape[masked_axis(slice)] = lad_view_count_nonzero(x, lad_input_view(slice, 1));
}

static void run_compress(lad_exec *x, const lad_slice *slice)
{
    lad_view_compress(x, lad_view_of(&slice->outputs[0]), lad_input_view(slice, 0), masked_axis(slice),
                      lad_input_view(slice, 1));
}
LAD_COMPOSE(compress, .run = run_compress, .measure = measure_compress);

static void measure_nonzero(lad_exec *x, lad_slice *slice)
{
    slice->outputs[0].shape[1] = lad_view_count_nonzero(x, lad_input_view(slice, 0));
}

static void run_nonzero(lad_exec *x, const lad_slice *slice)
{
    lad_view_list_nonzero(x, lad_view_of(&slice->outputs[0]), lad_input_view(slice, 0));
}
LAD_COMPOSE(nonzero, .run = run_nonzero, .measure = measure_nonzero);
