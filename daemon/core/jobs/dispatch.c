#include "daemon/core/jobs/dispatch.h"

#include "daemon/core/jobs/billing.h"
#include "daemon/core/jobs/lending.h"
#include "daemon/core/jobs/merging.h"
#include "daemon/core/jobs/queues.h"
#include "protocol/clock.h"

#define TICK_MS 4
/* Each paused item keeps its scratch and its stack, so a user's own jobs pass each other only so deep. */
#define MOST_PAUSED_BY_OWN 4

static void begin_run(lad_work_item *work)
{
    work->job->lane->running++;
    lad_billing_begin(work);
    lad_core_job_note_running(work->job, true);
}

static void end_run(lad_work_item *work)
{
    work->job->lane->running--;
    work->charged_ns += lad_billing_end(work);
    lad_core_job_note_running(work->job, false);
}

static void take_item(lad_core_job *job, lad_work_item *work)
{
    if (lad_core_job_dispatch(job, work))
        lad_queue_add(job);
    work->charged_ns = 0;
    job->lane->backlog_ns += work->estimate_ns;
}

static void complete_members(const lad_work_item *work)
{
    const lad_merged_batch *batch = work->batch;
    const bool was_stopped = work->outcome.status == LAD_CANCELLED;
    lad_work_item own = *work;
    own.outcome.untouched = false;
    own.outcome.transfer_ns /= (uint64_t)batch->count;
    own.outcome.compute_ns /= (uint64_t)batch->count;
    for (const lad_batch_member *member = batch->members; member < batch->members + batch->count; member++) {
        own.job = member->owner;
        own.outcome.first_bad = member->first_bad;
        if (member->served)
            lad_user_jobs_count(own.job->user, &(lad_job_counts){.merged = 1});
        if (member->served || work->outcome.status == LAD_DEVICE_LOST)
            lad_core_job_complete(&own);
        else
            lad_core_job_requeue(own.job, !was_stopped);
    }
}

static void complete(lad_work_item *work)
{
    lad_lane *lane = work->job->lane;
    lad_outcome *outcome = &work->outcome;
    lane->backlog_ns -= work->estimate_ns;
    if (work->helpers)
        lad_billing_add_help(work);
    /* What a GPU's events took for arithmetic beyond the charge was a wait for others. */
    if (work->charge.crowded && outcome->compute_ns > work->charged_ns) {
        work->waited_ns = outcome->compute_ns - work->charged_ns;
        outcome->compute_ns = work->charged_ns;
    }
    if (outcome->status == LAD_DEVICE_LOST)
        lane->scheduler->device_lost(lane->scheduler->device_lost_context, lane->device, &outcome->why.error);
    if (work->batch)
        complete_members(work);
    else
        lad_core_job_complete(work);
}

static bool run_here(lad_core_job *job, bool is_alone)
{
    lad_scheduler *scheduler = job->user->scheduler;
    if (!lad_task_pin_on_host(&job->task))
        return false;
    lad_work_item work;
    take_item(job, &work);
    if (is_alone)
        lad_lending_offer_helpers(&work);
    work.started_ns = lad_clock_ns();
    lad_work_item_run(&work, &scheduler->own_context);
    scheduler->own_ns += work.elapsed_ns;
    if (is_alone)
        lad_lending_note_time(scheduler, work.elapsed_ns);
    lad_billing_add(job->user, job->lane, work.elapsed_ns);
    complete(&work);
    return true;
}

bool lad_dispatch_here(lad_core_job *job)
{
    return run_here(job, false);
}

/* Dispatches with the assignment's job those that can run in one batch with it. */
static void merge_into(lad_assignment *assignment)
{
    lad_merged_batch *batch = &assignment->batch;
    lad_merging_choose(assignment->work.job, batch);
    const int chosen = batch->count;
    batch->count = 1;
    for (int i = 1; i < chosen; i++) {
        lad_core_job *job = batch->members[i].owner;
        lad_queue_remove(job);
        if (lad_core_job_may_start(job)) {
            lad_core_job_dispatch(job, &(lad_work_item){0});
            batch->members[batch->count++] = batch->members[i];
        }
    }
    if (batch->count > 1)
        assignment->work.batch = batch;
}

static void count_item(const lad_core_job *job, int sign)
{
    lad_turns_count(&job->lane->schedule->turns, lad_share_of(job), job->lane->is_long, sign);
}

/* Gives an idle worker the job at the head of a queue, and does not wake it yet. NULL if the job needs none
 * now. */
static lad_worker *assign(lad_core_job *job)
{
    const bool is_alone = lad_lending_is_alone(job);
    lad_queue_remove(job);
    if (!lad_core_job_may_start(job))
        return NULL;
    /* Finding a short batch its memory is quicker than asking a worker to. */
    if (job->begins_briefly && !job->begun && job->user->scheduler->own_ns <= LAD_OWN_BUDGET_NS &&
        lad_dispatch_here(job))
        return NULL;
    if (is_alone && lad_lending_has_loop(job) && run_here(job, true))
        return NULL;
    lad_worker *worker = LAD_OWNER(lad_list_pop(&job->lane->idle_workers), lad_worker, link);
    take_item(job, &worker->assignment->work);
    if (is_alone)
        lad_lending_offer_helpers(&worker->assignment->work);
    count_item(job, 1);
    begin_run(&worker->assignment->work);
    merge_into(worker->assignment);
    return worker;
}

static lad_core_job *head_of(const lad_list *queue_link)
{
    return LAD_OWNER(LAD_OWNER(queue_link, lad_queue, link)->jobs.top, lad_core_job, in_queue);
}

/* Any number of jobs may step aside in a row. If the loop has no time for the next, it dispatches again
 * later. */
static bool has_time_for_next(lad_lane *lane)
{
    if (lad_loop_has_time(lane->scheduler->loop))
        return true;
    lad_loop_post(lane->scheduler->loop, &lane->schedule->dispatch);
    return false;
}

/* True if the turn keeps a job from an idle worker. */
static bool serve_short(lad_lane *lane)
{
    /* A worker that keeps to this thread's core may take it at once, so it is woken after the others. */
    lad_worker *on_this_core = NULL;
    while (!lad_list_is_empty(&lane->idle_workers)) {
        lad_core_job *next = NULL;
        LAD_LIST_EACH (link, &lane->queues) {
            const lad_share *share = lad_share_of(head_of(link));
            if ((!next || share->virtual_ns < lad_share_of(next)->virtual_ns) &&
                lad_turns_allow_short(&lane->schedule->turns, share, lane->worker_count - (int)lane->running))
                next = head_of(link);
        }
        if (!next)
            break;
        lad_worker *worker = assign(next);
        const bool pinned = worker && next->task.slicing.count > 1;
        if (pinned && !on_this_core && lad_worker_owns_this_core(worker))
            on_this_core = worker;
        else if (worker)
            lad_worker_wake(worker, pinned);
        else if (!has_time_for_next(lane))
            break;
    }
    if (on_this_core)
        lad_worker_wake(on_this_core, true);
    return lane->queued > 0 && !lad_list_is_empty(&lane->idle_workers);
}

/* Between two jobs in a long lane: the owner's, then the least served user's, then as in that user's queue.
 */
static bool precedes(const lad_core_job *a, const lad_core_job *b)
{
    const lad_share *of_a = lad_share_of(a), *of_b = lad_share_of(b), *owner = a->lane->schedule->turns.owner;
    if (of_a != of_b)
        return of_b != owner && (of_a == owner || of_a->virtual_ns < of_b->virtual_ns);
    return a->in_queue.rank != b->in_queue.rank ? a->in_queue.rank < b->in_queue.rank
                                                : a->in_queue.time < b->in_queue.time;
}

static bool is_better(const lad_core_job *job, const lad_core_job *best)
{
    return (!best || precedes(job, best)) &&
           lad_turns_allow_long(&job->lane->schedule->turns, lad_share_of(job));
}

/* The job that should get the next worker of a long lane, or NULL; and its item, if that is paused. */
static lad_core_job *choose_long(lad_lane *lane, lad_assignment **paused)
{
    lad_core_job *best = NULL;
    *paused = NULL;
    LAD_LIST_EACH (link, &lane->paused) {
        lad_assignment *assignment = LAD_OWNER(link, lad_assignment, link);
        if (is_better(assignment->work.job, best)) {
            best = assignment->work.job;
            *paused = assignment;
        }
    }
    LAD_LIST_EACH (link, &lane->queues) {
        if (is_better(head_of(link), best)) {
            best = head_of(link);
            *paused = NULL;
        }
    }
    return best;
}

static lad_worker *resume(lad_lane *lane, lad_assignment *paused)
{
    lad_worker *worker = LAD_OWNER(lad_list_pop(&lane->idle_workers), lad_worker, link);
    lad_list_remove(&paused->link);
    lad_assignment_free(worker->spare);
    worker->spare = worker->assignment;
    worker->assignment = paused;
    begin_run(&paused->work);
    paused->work.charge.crowded = lane->schedule->turns.is_gpu;
    return worker;
}

/* Whether nobody wants its results. An error of a later slice may yet give way to this one's. A merged batch
 * ends with any of its members, and the others begin again. */
static bool is_unwanted(const lad_work_item *work)
{
    bool unwanted = work->job->error && work->job->error_slice < work->slice;
    for (int i = 1; work->batch && i < work->batch->count; i++)
        unwanted |= ((const lad_core_job *)work->batch->members[i].owner)->error != NULL;
    return unwanted;
}

static int count_paused(const lad_lane *lane, const lad_user_jobs *user)
{
    int count = 0;
    LAD_LIST_EACH (link, &lane->paused)
        count += LAD_OWNER(link, lad_assignment, link)->work.job->user == user;
    return count;
}

/* `next` waits for a worker, and may be NULL. */
static bool must_give_way(const lad_core_job *job, const lad_core_job *next)
{
    const lad_turns *turns = &job->lane->schedule->turns;
    if (!lad_turns_allow_long(turns, lad_share_of(job)))
        return true;
    return next && precedes(next, job) &&
           (next->user == job->user ? count_paused(job->lane, job->user) < MOST_PAUSED_BY_OWN
                                    : lad_share_of(next) == turns->owner);
}

static bool serve_long(lad_lane *lane)
{
    lad_core_job *next;
    for (lad_assignment *paused;
         (next = choose_long(lane, &paused)) && !lad_list_is_empty(&lane->idle_workers);) {
        lad_worker *worker = paused ? resume(lane, paused) : assign(next);
        if (worker) {
            worker->assignment->pause.is_wanted = false;
            lad_worker_wake(worker, false);
        } else if (!has_time_for_next(lane)) {
            return false;
        }
    }
    LAD_LANE_EACH_WORKER (worker, lane) {
        const lad_work_item *work = &worker->assignment->work;
        if (!worker->dispatched_ms)
            continue;
        const bool gives_way = must_give_way(work->job, next);
        if (gives_way && !worker->spare)
            worker->spare = lad_assignment_new(true);
        worker->assignment->pause.is_wanted = is_unwanted(work) || (gives_way && worker->spare);
    }
    return !lad_list_is_empty(&lane->idle_workers) && (lane->queued > 0 || !lad_list_is_empty(&lane->paused));
}

static void finish_item(lad_assignment *assignment)
{
    if (assignment->is_paused)
        lad_assignment_abandon(assignment);
    count_item(assignment->work.job, -1);
    complete(&assignment->work);
}

static void dispatch(lad_deferred *deferred)
{
    lad_device_schedule *schedule = LAD_OWNER(deferred, lad_device_schedule, dispatch);
    lad_lane *short_lane = &schedule->lanes[LAD_LANE_SHORT], *long_lane = &schedule->lanes[LAD_LANE_LONG];
    LAD_LIST_EACH (link, &long_lane->paused) {
        lad_assignment *paused = LAD_OWNER(link, lad_assignment, link);
        if (is_unwanted(&paused->work)) {
            lad_list_remove(link);
            finish_item(paused);
            lad_assignment_free(paused);
        }
    }
    const uint64_t now_ns = lad_clock_ns();
    lad_billing_advance(schedule, now_ns);
    lad_turns_update(&schedule->turns, now_ns);
    bool keeps_waiting = serve_long(long_lane);
    keeps_waiting |= serve_short(short_lane);
    lad_billing_choose_payer(schedule, keeps_waiting);

    /* Accounts change as long work runs, and a held turn ends, with no event to say so. */
    const lad_list *shares = &schedule->turns.shares;
    if (!schedule->tick.is_set &&
        (keeps_waiting || (long_lane->running > 0 && shares->next != shares->previous)))
        lad_timer_set(short_lane->scheduler->loop, &schedule->tick, TICK_MS);
}

void lad_dispatch_take_back(lad_worker *worker)
{
    lad_lane *lane = worker->lane;
    lad_assignment *assignment = worker->assignment;
    lad_work_item *work = &assignment->work;
    /* At the front: its caches are warm. */
    lad_list_append(lane->idle_workers.next, &worker->link);
    const uint64_t earlier_ns = work->charged_ns;
    end_run(work);
    if (assignment->is_paused && !is_unwanted(work)) {
        lad_list_append(&lane->paused, &assignment->link);
        worker->assignment = worker->spare;
        worker->spare = NULL;
    } else {
        /* As if it had run in one piece, so that its pauses count as time in the queue. */
        work->started_ns -= earlier_ns;
        work->elapsed_ns += earlier_ns;
        finish_item(assignment);
    }
    lad_loop_post(lane->scheduler->loop, &lane->schedule->dispatch);
}

static void tick(lad_timer *timer)
{
    lad_device_schedule *schedule = LAD_OWNER(timer, lad_device_schedule, tick);
    lad_loop_post(schedule->lanes->scheduler->loop, &schedule->dispatch);
}

void lad_dispatch_init(lad_device_schedule *schedule, lad_lane *lanes)
{
    *schedule = (lad_device_schedule){.lanes = lanes, .tick.expire = tick};
    lad_turns_init(&schedule->turns, !lad_device_is_host(lanes->device), lanes[LAD_LANE_SHORT].worker_count);
    lad_gpu_time_init(&schedule->gpu_time);
    lad_deferred_init(&schedule->dispatch, dispatch);
}
