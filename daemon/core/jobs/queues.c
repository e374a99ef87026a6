#include "daemon/core/jobs/queues.h"

#include "daemon/core/jobs/merging.h"
#include "protocol/clock.h"

/* How far behind the others a user who comes back may start, so that a pause between two requests
 * does not cost their share. */
#define CREDIT_NS (50.0 * LAD_NS_PER_MS)

void lad_queue_catch_up(lad_queue *queue, const lad_lane *lane)
{
    if (queue->virtual_ns < lane->virtual_ns - CREDIT_NS)
        queue->virtual_ns = lane->virtual_ns - CREDIT_NS;
}

static uint64_t unissued_ns(const lad_core_job *job)
{
    return job->slice_ns * (uint64_t)(job->task.slicing.count - job->next_slice);
}

void lad_queue_add(lad_core_job *job)
{
    if (job->is_in_queue)
        return;
    lad_lane *lane = job->lane;
    lad_queue *queue = lad_queue_of(job);
    if (!queue->jobs.top) {
        lad_queue_catch_up(queue, lane);
        lad_list_append(&lane->queues, &queue->link);
    }
    /* By when each would end if it started on arrival: short jobs pass long ones, but not for ever. */
    job->in_queue.time = job->arrival_ns + job->slice_ns * (uint64_t)job->task.slicing.count;
    lad_heap_insert(&queue->jobs, &job->in_queue);
    lad_merging_list(job);
    job->is_in_queue = true;
    queue->backlog_ns += unissued_ns(job);
    lane->backlog_ns += unissued_ns(job);
    lane->queued++;
    if (!lad_list_is_empty(&lane->idle_workers))
        lad_loop_post(lane->scheduler->loop, &lane->dispatch);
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
}

lad_queue *lad_queue_least_served(const lad_lane *lane)
{
    lad_queue *least = NULL;
    LAD_LIST_EACH (link, &lane->queues) {
        lad_queue *queue = LAD_OWNER(link, lad_queue, link);
        if (!least || queue->virtual_ns < least->virtual_ns)
            least = queue;
    }
    return least;
}
