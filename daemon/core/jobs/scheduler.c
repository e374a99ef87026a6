#include "daemon/core/jobs/scheduler.h"

#include "daemon/core/jobs/merging.h"
#include "daemon/core/jobs/queues.h"
#include "protocol/clock.h"

/* The most that one turn of the loop spends on arithmetic. */
#define OWN_BUDGET_NS LAD_NS_PER_MS

static bool is_long(const lad_lane *lane)
{
    return lane == lad_scheduler_lane(lane->scheduler, lane->device->index, LAD_LANE_LONG);
}

/* The user pays the estimate now, so that they do not take every worker, and the difference afterwards. */
static void dispatch_job(lad_core_job *job, lad_work_item *work)
{
    lad_lane *lane = job->lane;
    lad_queue *queue = lad_queue_of(job);
    if (lane->virtual_ns < queue->virtual_ns)
        lane->virtual_ns = queue->virtual_ns;
    if (lad_core_job_dispatch(job, work))
        lad_queue_add(job);
    queue->virtual_ns += (double)work->estimate_ns / job->user->weight;
    lane->backlog_ns += work->estimate_ns;
    lane->running++;
    if (lane->gpu_time) {
        lad_gpu_time_begin(lane->gpu_time, &work->charge, job, is_long(lane), lad_clock_ns());
        lane->scheduler->memory->pages.long_slices += is_long(lane);
    }
}

/* Gives the user's charge. What the slice's events took for arithmetic beyond that was a wait for others. */
static uint64_t settle_on_gpu(lad_work_item *work)
{
    lad_gpu_charge *charge = &work->charge;
    lad_outcome *outcome = &work->outcome;
    const lad_lane *lane = work->job->lane;
    lane->scheduler->memory->pages.long_slices -= is_long(lane);
    lad_gpu_time_end(lane->gpu_time, charge, work->estimate_ns, work->elapsed_ns,
                     work->started_ns + work->elapsed_ns);
    if (charge->crowded && outcome->compute_ns > charge->ns) {
        work->waited_ns = outcome->compute_ns - charge->ns;
        outcome->compute_ns = charge->ns;
    }
    return charge->ns;
}

uint64_t lad_scheduler_charge_so_far(const lad_worker *worker)
{
    const lad_lane *lane = worker->lane;
    if (!lane->gpu_time)
        return (uv_now(&lane->scheduler->loop->uv) - worker->dispatched_ms) * LAD_NS_PER_MS;
    lad_gpu_time_advance(lane->gpu_time, lad_clock_ns());
    return worker->work.charge.ns;
}

static void complete_members(const lad_work_item *work)
{
    const lad_merged_batch *batch = work->batch;
    lad_work_item own = *work;
    own.outcome.untouched = false;
    own.outcome.transfer_ns /= (uint64_t)batch->count;
    own.outcome.compute_ns /= (uint64_t)batch->count;
    for (const lad_batch_member *member = batch->members; member < batch->members + batch->count; member++) {
        own.job = member->owner;
        own.outcome.first_bad = member->first_bad;
        if (member->served)
            lad_user_jobs_count(own.job->user, &(lad_job_counts){.merged = 1});
        if (member->served || work->outcome.status != LAD_OK)
            lad_core_job_complete(&own);
        else
            lad_core_job_requeue_unmerged(own.job);
    }
}

static void complete(lad_work_item *work)
{
    lad_core_job *job = work->job;
    lad_lane *lane = job->lane;
    lad_queue *queue = lad_queue_of(job);
    const uint64_t charged_ns = lane->gpu_time ? settle_on_gpu(work) : work->elapsed_ns;
    queue->virtual_ns += ((double)charged_ns - (double)work->estimate_ns) / job->user->weight;
    queue->busy_ns += charged_ns;
    lane->busy_ns += charged_ns;
    lane->backlog_ns -= work->estimate_ns;
    lane->running--;
    if (work->outcome.status == LAD_DEVICE_LOST)
        lane->scheduler->device_lost(lane->scheduler->device_lost_context, lane->device,
                                     &work->outcome.why.error);
    if (work->batch)
        complete_members(work);
    else
        lad_core_job_complete(work);
}

/* False if an input has left for a GPU since the job was routed: only a worker may fetch it. */
static bool run_on_own_context(lad_core_job *job)
{
    lad_scheduler *scheduler = job->user->scheduler;
    if (!lad_task_pin_on_host(&job->task))
        return false;
    lad_work_item work;
    dispatch_job(job, &work);
    lad_work_item_run(&work, &scheduler->own_context);
    scheduler->own_ns += work.elapsed_ns;
    complete(&work);
    return true;
}

/* Finding a short batch its memory is quicker than asking a worker to. */
static bool begin_here(lad_core_job *job)
{
    return job->begins_briefly && !job->begun && job->user->scheduler->own_ns <= OWN_BUDGET_NS &&
           run_on_own_context(job);
}

/* Dispatches with the worker's job those that can run in one batch with it. */
static void merge_into(lad_worker *worker)
{
    lad_merged_batch *batch = &worker->batch;
    lad_merging_choose(worker->work.job, batch);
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
        worker->work.batch = batch;
}

static void dispatch(lad_deferred *deferred)
{
    lad_lane *lane = LAD_OWNER(deferred, lad_lane, dispatch);
    /* A worker that keeps to this thread's core may take it at once, so it is woken after the others. */
    lad_worker *on_this_core = NULL;
    for (lad_queue *queue;
         !lad_list_is_empty(&lane->idle_workers) && (queue = lad_queue_least_served(lane));) {
        lad_core_job *job = LAD_OWNER(queue->jobs.top, lad_core_job, in_queue);
        lad_queue_remove(job);
        if (!lad_core_job_may_start(job) || begin_here(job))
            continue;
        lad_worker *worker = LAD_OWNER(lad_list_pop(&lane->idle_workers), lad_worker, link);
        dispatch_job(job, &worker->work);
        merge_into(worker);
        const bool pinned = job->task.slicing.count > 1;
        if (pinned && !on_this_core && lad_worker_owns_this_core(worker))
            on_this_core = worker;
        else
            lad_worker_wake(worker, pinned);
    }
    if (on_this_core)
        lad_worker_wake(on_this_core, true);
}

static void on_finished(lad_worker *worker)
{
    lad_lane *lane = worker->lane;
    /* At the front: its caches are warm. */
    lad_list_append(lane->idle_workers.next, &worker->link);
    complete(&worker->work);
    lad_loop_post(lane->scheduler->loop, &lane->dispatch);
}

static bool has_own_time(const lad_user_jobs *user, const lad_lane *lane)
{
    const lad_scheduler *scheduler = user->scheduler;
    const lad_list *queues = &lane->queues, *own = &user->queues[lane - scheduler->lanes].link;
    const bool others_wait = queues->next != queues && (queues->next != own || own->next != queues);
    return !others_wait && scheduler->own_ns <= OWN_BUDGET_NS;
}

static lad_lane *own_lane(lad_scheduler *scheduler)
{
    return lad_scheduler_lane(scheduler, scheduler->own_context.device->index, LAD_LANE_SHORT);
}

bool lad_scheduler_has_own_time(const lad_user_jobs *user, uint32_t devices)
{
    const lad_device *cpu = user->scheduler->own_context.device;
    return cpu && devices >> cpu->index & 1 && !lad_shortage_holds_up(user) &&
           has_own_time(user, own_lane(user->scheduler));
}

void lad_scheduler_note_own_work(lad_user_jobs *user, const lad_job_counts *ended, uint64_t elapsed_ns)
{
    lad_scheduler *scheduler = user->scheduler;
    lad_lane *lane = own_lane(scheduler);
    lad_queue *queue = &user->queues[lane - scheduler->lanes];
    lad_queue_catch_up(queue, lane);
    if (lane->virtual_ns < queue->virtual_ns)
        lane->virtual_ns = queue->virtual_ns;
    queue->virtual_ns += (double)elapsed_ns / user->weight;
    queue->busy_ns += elapsed_ns;
    lane->busy_ns += elapsed_ns;
    scheduler->own_ns += elapsed_ns;

    lad_user_jobs_count(user, ended);
    lane->done += ended->done;
    lad_histogram_add(&lane->times[LAD_TIME_QUEUED], 0, ended->done);
    lad_histogram_add(&lane->times[LAD_TIME_RUN], elapsed_ns / (ended->merged ? ended->merged : 1),
                      ended->done);
    lad_shortage_relieve(user);
}

/* Runs a brief job on the loop's thread, if that is fair and this turn has time left. */
static bool run_here(lad_core_job *job)
{
    if (!has_own_time(job->user, job->lane))
        return false;
    if (!lad_core_job_may_start(job))
        return true;
    lad_queue_catch_up(lad_queue_of(job), job->lane);
    return run_on_own_context(job);
}

static void schedule(lad_deferred *deferred)
{
    lad_core_job *job = LAD_OWNER(deferred, lad_core_job, deferred);
    bool brief;
    if (lad_core_job_prepare(job, &brief) && !(brief && run_here(job)))
        lad_queue_add(job);
}

void lad_core_job_submit(lad_core_job *job)
{
    lad_core_job_set_state(job, LAD_JOB_WAITING);
    job->deferred.run = schedule;
    schedule(&job->deferred);
}

static lad_status open_lane(lad_scheduler *scheduler, lad_device *device, int kind, lad_error *err)
{
    lad_lane *lane = &scheduler->lanes[scheduler->lane_count++];
    *lane = (lad_lane){.scheduler = scheduler, .device = device, .worker_count = 1, .threads = 1};
    lad_list_init(&lane->idle_workers);
    lad_list_init(&lane->queues);
    for (int i = 0; i < LAD_ALIKE_BUCKETS; i++)
        lad_list_init(&lane->alike[i]);
    lad_deferred_init(&lane->dispatch, dispatch);
    if (lad_device_is_host(device)) {
        /* Two wide callers at once slow each other many times over, so the CPU has one. */
        *(kind == LAD_LANE_LONG ? &lane->threads : &lane->worker_count) =
            lad_devices_cpu_threads(scheduler->settings);
    } else {
        lane->worker_count = ((int)scheduler->settings->gpu_workers + (kind == LAD_LANE_SHORT)) / 2;
        lane->gpu_time = &scheduler->gpu_times[device->index];
        lad_gpu_time_init(lane->gpu_time);
    }
    const lad_context_options options = {.threads = lane->threads, .urgent = kind == LAD_LANE_SHORT};
    for (int i = 0; i < lane->worker_count; i++) {
        lad_worker *worker;
        LAD_TRY(lad_worker_pool_add(&scheduler->pool, lane, device, options, &worker, err));
        lad_list_append(&lane->idle_workers, &worker->link);
    }
    if (lad_device_is_host(device))
        lad_worker_pool_assign_cores(&scheduler->pool, &lane->idle_workers, lane->worker_count);
    return LAD_OK;
}

static lad_status open_lanes(lad_scheduler *scheduler, lad_devices *devices, lad_error *err)
{
    for (lad_device *device = devices->at; device < devices->at + devices->count; device++) {
        LAD_TRY(open_lane(scheduler, device, LAD_LANE_SHORT, err));
        LAD_TRY(open_lane(scheduler, device, LAD_LANE_LONG, err));
    }
    LAD_TRY(lad_worker_pool_await(&scheduler->pool, err));
    lad_device *last = &devices->at[devices->count - 1];
    lad_worker_context worker_context = {0};
    if (lad_device_is_host(last))
        LAD_TRY(lad_worker_context_open(&worker_context, last, 1, err));
    worker_context.never_blocks = true;
    scheduler->own_context = worker_context;
    return LAD_OK;
}

lad_status lad_scheduler_start(lad_scheduler *scheduler, lad_loop *loop, lad_memory *memory,
                               lad_devices *devices, const lad_settings *settings, lad_error *err)
{
    *scheduler = (lad_scheduler){.loop = loop, .memory = memory, .settings = settings, .devices = devices};
    lad_list_init(&scheduler->memory_waiters);
    LAD_TRY(lad_worker_pool_init(&scheduler->pool, loop, on_finished, err));
    const lad_status status = open_lanes(scheduler, devices, err);
    if (status != LAD_OK)
        lad_scheduler_stop(scheduler);
    return status;
}

void lad_scheduler_stop(lad_scheduler *scheduler)
{
    lad_worker_pool_stop(&scheduler->pool);
    /* So the last sweep unregisters every page, while the devices are still open. */
    scheduler->memory->pages.registered_limit = 0;
    if (scheduler->own_context.device)
        lad_worker_context_close(&scheduler->own_context);
}

bool lad_scheduler_is_idle(const lad_scheduler *scheduler)
{
    const lad_job_counts *jobs = &scheduler->activity.jobs;
    return jobs->waiting + jobs->queued + jobs->awaiting_memory + jobs->running == 0;
}

static void retry_oldest(lad_deferred *deferred)
{
    lad_core_job *refused = lad_shortage_retry(LAD_OWNER(deferred, lad_user_jobs, retry_oldest));
    if (refused)
        lad_core_job_reroute(refused, &refused->shortage->error);
}

void lad_user_jobs_init(lad_user_jobs *user, lad_scheduler *scheduler, const char *name, lad_quota *quota)
{
    *user = (lad_user_jobs){.scheduler = scheduler, .name = name, .quota = quota, .weight = 1};
    for (int i = 0; i < LAD_MAX_LANES; i++)
        lad_list_init(&user->queues[i].link);
    lad_shortage_init(user, retry_oldest);
}
