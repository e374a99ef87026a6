#include "daemon/engine/merged_batch.h"

#include "daemon/engine/merger.h"

static lad_status gather(lad_merger *merger, const lad_merged_batch *batch, lad_refusal *why)
{
    for (int m = 0; m < batch->count; m++) {
        const lad_task *task = batch->members[m].task;
        for (int i = 0; i < task->plan.input_count; i++) {
            void *data;
            if (batch->common >> i & 1)
                continue;
            LAD_TRY(lad_buffer_pin(task->inputs[i].buffer, NULL, NULL, &data, why));
            lad_merger_fill(merger, m, i, data);
            lad_buffer_unpin(task->inputs[i].buffer, NULL);
        }
    }
    return LAD_OK;
}

static void scatter(const lad_merger *merger, lad_merged_batch *batch, lad_device *device)
{
    for (int m = 0; m < batch->count; m++) {
        lad_batch_member *member = &batch->members[m];
        const void *results[LAD_RESULT_COUNT];
        for (int r = 0; r < LAD_RESULT_COUNT; r++)
            results[r] = lad_merger_result(merger, m, r);
        member->served = lad_task_adopt(member->task, device, results);
        member->first_bad = lad_merger_first_bad(merger, m);
    }
}

void lad_merged_batch_run(lad_merged_batch *batch, lad_worker_context *worker_context, lad_outcome *outcome)
{
    lad_merger merger;
    outcome->status = LAD_OK;
    outcome->transfer_ns = outcome->compute_ns = 0;
    if (!lad_merger_open(&merger, batch->members[0].task, batch->common, batch->count))
        return;
    outcome->status = gather(&merger, batch, &outcome->why);
    if (outcome->status == LAD_OK)
        lad_task_run(&merger.task, worker_context, 0, false, outcome);
    if (outcome->status == LAD_OK)
        scatter(&merger, batch, worker_context->device);
    lad_merger_close(&merger);
    if (outcome->status != LAD_DEVICE_LOST)
        outcome->status = LAD_OK;
}
