#include "backends/runtime/convoy.h"

#include "backends/runtime/merger.h"

static lad_status board(lad_merger *merger, const lad_convoy *convoy, lad_refusal *why)
{
    for (int p = 0; p < convoy->count; p++) {
        const lad_task *task = convoy->passengers[p].task;
        for (int i = 0; i < task->plan.input_count; i++) {
            void *data;
            if (convoy->common >> i & 1)
                continue;
            LAD_TRY(lad_buffer_pin(task->inputs[i].buffer, NULL, NULL, &data, why));
            lad_merger_fill(merger, p, i, data);
            lad_buffer_unpin(task->inputs[i].buffer, NULL);
        }
    }
    return LAD_OK;
}

static void alight(const lad_merger *merger, lad_convoy *convoy, lad_device *device)
{
    for (int p = 0; p < convoy->count; p++) {
        lad_passenger *passenger = &convoy->passengers[p];
        const void *results[LAD_RESULT_COUNT];
        for (int r = 0; r < LAD_RESULT_COUNT; r++)
            results[r] = lad_merger_result(merger, p, r);
        passenger->served = lad_task_adopt(passenger->task, device, results);
        passenger->first_bad = lad_merger_first_bad(merger, p);
    }
}

void lad_convoy_run(lad_convoy *convoy, lad_seat *seat, lad_outcome *outcome)
{
    lad_merger merger;
    outcome->status = LAD_OK;
    outcome->transfer_ns = outcome->compute_ns = 0;
    if (!lad_merger_open(&merger, convoy->passengers[0].task, convoy->common, convoy->count))
        return;
    outcome->status = board(&merger, convoy, &outcome->why);
    if (outcome->status == LAD_OK)
        lad_task_run(&merger.task, seat, 0, false, outcome);
    if (outcome->status == LAD_OK)
        alight(&merger, convoy, seat->device);
    lad_merger_close(&merger);
    if (outcome->status != LAD_DEVICE_LOST)
        outcome->status = LAD_OK;
}
