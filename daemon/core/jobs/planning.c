#include "daemon/core/jobs/planning.h"

#include "daemon/core/jobs/arrivals.h"

static lad_status check_outputs(lad_core_job *job, lad_error *err)
{
    lad_task *task = &job->task;
    for (int o = 0; o < task->plan.output_count; o++) {
        lad_tensor *tensor = &task->plan.outputs[o].tensor;
        task->kept[o] = job->kept[o] != NULL;
        if (!task->kept[o] && lad_plan_takes_layout(&task->plan, o))
            tensor->layout = job->layout;
        if (task->kept[o] && !task->plan.sized_by_data)
            lad_future_set_shape(job->kept[o], tensor);
        job->writes_shared |= task->results[o].buffer != NULL;
    }
    if (task->plan.sized_by_data)
        return LAD_OK;
    LAD_TRY(lad_task_check_room(task, err));
    const size_t sent = lad_task_sent_bytes(task);
    const bool in_slices = job->streamed && sent > 0 && lad_slicing_make(&task->plan, 1).count > 1;
    const size_t least = in_slices ? sent / (size_t)task->plan.batch_count : sent;
    if (task->result_window == 0 || !in_slices || least > UINT32_MAX)
        LAD_TRY(lad_task_check_sent(task, least, err));
    for (int o = 0; o < task->plan.output_count; o++)
        if (!lad_task_uses_slots(task, o))
            LAD_TRY(lad_account_check_size(&task->quota->memory,
                                           lad_tensor_size(&task->plan.outputs[o].tensor), err));
    return LAD_OK;
}

/* A matrix op may pack a view, and a broadcast one can be of any size. */
static lad_status check_views(const lad_task *task, lad_error *err)
{
    for (int i = 0; i < task->plan.input_count && task->plan.op->batched; i++)
        if (task->plan.inputs[i].view)
            LAD_TRY(lad_account_check_size(&task->quota->memory,
                                           lad_tensor_size(&task->plan.inputs[i].tensor), err));
    return LAD_OK;
}

lad_status lad_core_job_plan(lad_core_job *job, lad_error *err)
{
    lad_task *task = &job->task;
    LAD_TRY(lad_arrivals_describe(job, task, err));
    for (int i = 0; i < task->plan.input_count; i++) {
        if (task->inputs[i].buffer)
            lad_buffer_retain(task->inputs[i].buffer);
        if (task->inputs[i].inflow.arriving) {
            job->follows = job->alone = true;
        } else {
            /* A tensor whose name is gone is now held by the task alone, which may overwrite it. */
            lad_future_release(job->sources[i].future);
            job->sources[i].future = NULL;
        }
    }
    /* A result that is not kept may have to be copied, to shared memory or into another layout. */
    task->plan.updates_in_place =
        task->plan.op->shaping == LAD_SHAPED_BY_UPDATE && job->kept[0] && lad_task_alone_holds_target(task);
    LAD_TRY(lad_plan_make(&task->plan, err));
    LAD_TRY(check_views(task, err));
    return check_outputs(job, err);
}
