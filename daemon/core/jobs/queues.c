#include "daemon/core/jobs/queues.h"

#include "daemon/core/jobs/merging.h"
#include "protocol/least.h"

/* More slices than this make no stronger claim, and their sum cannot overflow. */
#define MOST_COUNTED_SLICES 4096

static uint64_t unissued_ns(const lad_core_job *job)
{
    return job->slice_ns * (uint64_t)(job->task.slicing.count - job->next_slice);
}

static void count_slices(const lad_core_job *job, int sign)
{
    lad_device_schedule *schedule = job->lane->schedule;
    lad_turns_count(&schedule->turns, lad_share_of(job), job->lane->is_long,
                    sign * lad_least(job->task.slicing.count - job->next_slice, MOST_COUNTED_SLICES));
    lad_loop_post(job->lane->scheduler->loop, &schedule->dispatch);
}

void lad_queue_add(lad_core_job *job)
{
    if (job->is_in_queue)
        return;
    lad_lane *lane = job->lane;
    lad_queue *queue = lad_queue_of(job);
    if (!queue->jobs.top)
        lad_list_append(&lane->queues, &queue->link);
    /* By when each would end if it started on arrival: short jobs pass long ones, but not for ever. */
    job->in_queue.time = job->arrival_ns + job->slice_ns * (uint64_t)job->task.slicing.count;
    lad_heap_insert(&queue->jobs, &job->in_queue);
    lad_merging_list(job);
    job->is_in_queue = true;
    queue->backlog_ns += unissued_ns(job);
    lane->backlog_ns += unissued_ns(job);
    lane->queued++;
    count_slices(job, 1);
}

void lad_queue_remove(lad_core_job *job)
{
    if (!job->is_in_queue)
        return;
    lad_queue *queue = lad_queue_of(job);
    lad_heap_remove(&queue->jobs, &job->in_queue);
    if (!queue->jobs.top)
        lad_list_remove(&queue->link);
    lad_list_remove(&job->among_alike);
    job->is_in_queue = false;
    queue->backlog_ns -= unissued_ns(job);
    job->lane->backlog_ns -= unissued_ns(job);
    job->lane->queued--;
    count_slices(job, -1);
}
