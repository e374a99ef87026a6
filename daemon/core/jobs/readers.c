#include "daemon/core/jobs/readers.h"

/* A smaller tensor is copied in less time than a wait would take. */
#define LEAST_AWAITED_BYTES 65536

void lad_readers_join(lad_core_job *job)
{
    for (int i = 0; i < job->task.plan.input_count; i++) {
        if (job->sources[i].future) {
            job->readings[i].job = job;
            lad_list_append(&job->sources[i].future->readers, &job->readings[i].link);
        }
    }
}

void lad_readers_leave(lad_core_job *job)
{
    for (int i = 0; i < job->task.plan.input_count; i++)
        if (job->readings[i].job)
            lad_list_remove(&job->readings[i].link);
    lad_loop_wake(job->user->scheduler->loop, &job->followers);
}

lad_list *lad_readers_awaited(const lad_core_job *job)
{
    if (!job->ends_target_name)
        return NULL;
    const lad_future *target = job->sources[0].future;
    lad_list *before = job->readings[0].link.previous;
    if (before == &target->readers || lad_tensor_size(&target->tensor) < LEAST_AWAITED_BYTES)
        return NULL;
    return &LAD_OWNER(before, lad_reading, link)->job->followers;
}
