#include "backends/ops/retry.h"

#include "backends/ops/operands.h"

typedef struct selection {
    const int32_t *h_info;
    int64_t among, count;
} selection;

/* Copies the selected matrices of `whole` to `part`, or back, a run of neighbours at a time. */
static void move(lad_exec *x, selection selected, lad_stack whole, lad_stack part, bool back)
{
    for (int64_t first = 0, moved = 0; moved < selected.count; first++) {
        int64_t length = 0;
        while (first + length < selected.among && selected.h_info[first + length] == LAD_INFO_RETRY)
            length++;
        if (length == 0)
            continue;
        const lad_stack there = lad_substack(whole, first, length), here = lad_substack(part, moved, length);
        lad_stack_copy(x, back ? there : here, back ? here : there);
        moved += length;
        first += length;
    }
}

/* A tensor in scratch with the core of `model`, and one batch dimension. */
static lad_tensor new_batch(lad_exec *x, const lad_tensor *model, int core_rank, int64_t count)
{
    lad_tensor batch = {.dtype = model->dtype,
                        .layout = core_rank == 2 ? model->layout : LAD_ROW_MAJOR,
                        .rank = 1 + core_rank,
                        .shape = {count}};
    memcpy(batch.shape + 1, model->shape + model->rank - core_rank, (size_t)core_rank * sizeof(int64_t));
    batch.data = lad_exec_take(x, 1, lad_tensor_size(&batch));
    return batch;
}

static lad_slice_input gather_input(lad_exec *x, const lad_slice *slice, int input, selection selected)
{
    const lad_tensor *tensor = &slice->inputs[input].tensor;
    const int core_rank = slice->plan->inputs[input].core_rank;
    if (lad_stack_of(tensor, core_rank).count == 1)
        return slice->inputs[input];
    const lad_tensor gathered = new_batch(x, tensor, core_rank, selected.count);
    const size_t mark = x->used;
    move(x, selected, lad_input(x, slice, input), lad_stack_of(&gathered, core_rank), false);
    x->used = mark;
    return (lad_slice_input){.tensor = gathered, .disposable = true};
}

static lad_stack report_of(const lad_slice *slice, int report)
{
    return lad_stack_packed(slice->reports[report], LAD_F64, slice->count, 1, 1);
}

void lad_retry(lad_exec *x, const lad_slice *slice, const int32_t *h_info)
{
    const lad_plan *plan = slice->plan;
    const lad_composition *composition = lad_composition_of(plan->op);
    selection selected = {h_info, slice->count, 0};
    for (int64_t i = 0; i < slice->count; i++)
        selected.count += h_info[i] == LAD_INFO_RETRY;
    if (selected.count == slice->count) {
        composition->retry(x, slice);
        return;
    }

    lad_slice_input inputs[LAD_MAX_NAMED_INPUTS];
    lad_slice part = {.plan = plan,
                      .inputs = inputs,
                      .count = selected.count,
                      .info = lad_exec_take(x, selected.count, sizeof(int32_t)),
                      .retries = slice->retries};
    for (int i = 0; i < plan->input_count; i++)
        inputs[i] = gather_input(x, slice, i, selected);
    for (int o = 0; o < plan->output_count; o++)
        part.outputs[o] = new_batch(x, &slice->outputs[o], plan->outputs[o].core_rank, part.count);
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        part.reports[r] = plan->reports[r] ? lad_exec_take(x, part.count, sizeof(double)) : NULL;
    composition->retry(x, &part);

    for (int o = 0; o < plan->output_count; o++)
        move(x, selected, lad_output(slice, o), lad_output(&part, o), true);
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        if (plan->reports[r])
            move(x, selected, report_of(slice, r), report_of(&part, r), true);
    /* Last, because on the host h_info is the slice's info. */
    move(x, selected, lad_info(slice), lad_info(&part), true);
}
