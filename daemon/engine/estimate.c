#include "daemon/engine/estimate.h"

#include "backends/ops/compose.h"

#include <stdlib.h>

/* Ops compare addresses, so each operand gets one of its own. */
static lad_tensor place(lad_exec *x, const lad_plan *plan, const lad_box *box, lad_tensor tensor,
                        int core_rank)
{
    lad_box_narrow(box, plan, core_rank, &tensor);
    tensor.data = lad_exec_take(x, 1, lad_tensor_size(&tensor) + 1);
    return tensor;
}

static void compose(lad_exec *x, const lad_plan *plan, const lad_box *box, lad_slice_input *inputs)
{
    lad_slice slice = {.plan = plan, .inputs = inputs, .count = box->count};
    memcpy(slice.batch_shape, box->extent, sizeof slice.batch_shape);
    for (int i = 0; i < plan->input_count; i++)
        inputs[i] = (lad_slice_input){
            .tensor = place(x, plan, box, plan->inputs[i].tensor, plan->inputs[i].core_rank)};
    for (int o = 0; o < plan->output_count; o++)
        slice.outputs[o] = place(x, plan, box, plan->outputs[o].tensor, plan->outputs[o].core_rank);
    if (plan->has_info)
        slice.info = lad_exec_take(x, box->count, sizeof *slice.info);
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        if (plan->reports[r])
            slice.reports[r] = lad_exec_take(x, box->count, sizeof(double));
    slice.findings = lad_exec_take(x, LAD_FINDING_COUNT, sizeof *slice.findings);

    const lad_composition *composition = lad_composition_of(plan->op);
    if (plan->sized_by_data) {
        /* The results' sizes are not known, so a second pass over the inputs stands for making them. */
        composition->measure(x, &slice);
        composition->measure(x, &slice);
    } else {
        composition->run(x, &slice);
    }
}

/* An op may loop over the other extents of an empty input, which cost no memory and so may be huge. */
static bool has_empty_input(const lad_plan *plan)
{
    for (int i = 0; i < plan->input_count; i++)
        if (lad_tensor_elements(&plan->inputs[i].tensor) == 0)
            return true;
    return false;
}

static lad_cost nominal_cost(const lad_plan *plan, const lad_box *box, const lad_rates *rates)
{
    const double share = plan->batch_count > 0 ? (double)box->count / (double)plan->batch_count : 1;
    return (lad_cost){.parallel_ns = share * plan->flops / rates->f64.plain};
}

lad_cost_estimate lad_estimate_cost(const lad_plan *plan, const lad_slicing *slicing,
                                    const lad_device *device, int threads)
{
    const lad_box box = lad_slicing_box(slicing, plan, 0);
    lad_cost_estimate estimate = {.cost = nominal_cost(plan, &box, &device->facts.rates)};
    if (has_empty_input(plan))
        return estimate;
    lad_slice_input few[LAD_MAX_NAMED_INPUTS];
    const size_t count = (size_t)plan->input_count;
    lad_slice_input *inputs = count <= LAD_MAX_NAMED_INPUTS ? few : malloc(count * sizeof *inputs);
    if (!inputs)
        return estimate;

    const lad_dispatcher dispatcher = {.backend = device->backend, .switched_off = device->switched_off};
    lad_cost_meter meter = {.rates = &device->facts.rates, .threads = threads};
    lad_error unread;
    lad_exec x = lad_exec_dry_run(&dispatcher, &unread);
    x.meter = &meter;
    compose(&x, plan, &box, inputs);
    if (inputs != few)
        free(inputs);
    estimate.declined = x.status != LAD_OK;
    if (!estimate.declined && meter.dearest) {
        estimate.cost = meter.sum;
        estimate.routine = (int)(meter.dearest - device->backend->routines);
    }
    return estimate;
}
