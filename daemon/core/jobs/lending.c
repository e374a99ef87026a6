#include "daemon/core/jobs/lending.h"

#include "protocol/clock.h"

#include <math.h>

/* What it costs a job to start one helper. With n threads it takes n times this, and an nth of its work. */
#define HELPER_NS 4e3
/* For so long after two users have brought jobs, the loop's thread stays free for either. */
#define SHARED_MS 1000
/* And for so many times what a job took that overran there. */
#define REST_PER_OVERRUN 20

static void keep_loop_free(lad_scheduler *scheduler, uint64_t ms)
{
    const uint64_t until_ms = uv_now(&scheduler->loop->uv) + ms;
    if (until_ms > scheduler->loop_free_until_ms)
        scheduler->loop_free_until_ms = until_ms;
}

void lad_lending_note_user(const lad_user_jobs *user)
{
    lad_scheduler *scheduler = user->scheduler;
    if (scheduler->last_user && scheduler->last_user != user)
        keep_loop_free(scheduler, SHARED_MS);
    scheduler->last_user = user;
}

void lad_lending_note_time(lad_scheduler *scheduler, uint64_t elapsed_ns)
{
    if (elapsed_ns > LAD_OWN_BUDGET_NS)
        keep_loop_free(scheduler, REST_PER_OVERRUN * elapsed_ns / LAD_NS_PER_MS);
}

static bool has_only(const lad_lane *lane, uint64_t queued)
{
    const lad_lane *long_lane = &lane->schedule->lanes[LAD_LANE_LONG];
    return lane->running == 0 && lane->queued == queued && !lane->is_long && !lane->schedule->turns.is_gpu &&
           long_lane->running + long_lane->queued == 0 && lad_list_is_empty(&long_lane->paused);
}

bool lad_lending_is_idle(const lad_lane *lane)
{
    return lane->scheduler->helpers && has_only(lane, 0);
}

bool lad_lending_is_alone(const lad_core_job *job)
{
    return job->task.slicing.count == 1 && has_only(job->lane, 1);
}

bool lad_lending_has_loop(const lad_core_job *job)
{
    const lad_scheduler *scheduler = job->user->scheduler;
    lad_loop *loop = scheduler->loop;
    return job->fits_a_turn && scheduler->own_ns + LAD_OWN_JOB_NS <= LAD_OWN_BUDGET_NS &&
           scheduler->activity.jobs.running == 0 && uv_now(&loop->uv) >= scheduler->loop_free_until_ms &&
           !lad_loop_has_long_work(loop) && !lad_loop_has_events(loop);
}

void lad_lending_offer_helpers(lad_work_item *work)
{
    const lad_lane *lane = work->job->lane;
    const int team = lane->schedule->lanes[LAD_LANE_LONG].threads;
    work->threads = (int)fmin(sqrt((double)work->estimate_ns / HELPER_NS), team);
    work->helpers = work->threads > 1 ? lane->scheduler->helpers : NULL;
}
