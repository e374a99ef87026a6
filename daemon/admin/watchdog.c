#include "daemon/admin/watchdog.h"

#include "daemon/base/log.h"
#include "daemon/core/jobs/job.h"
#include "protocol/clock.h"

#include <systemd/sd-daemon.h>

#define PINGS_PER_TIMEOUT 4

static double allowance_ms(const lad_settings *settings, const lad_work_item *work)
{
    /* A work item that only begins a job has no estimate of its own, and does less than the whole job. */
    const double estimate_ns = work->only_begin
                                   ? (double)work->job->slice_ns * (double)work->task->slicing.count
                                   : (double)work->estimate_ns;
    return (double)settings->stuck_after_ms + (double)settings->stuck_slowdown * estimate_ns / LAD_NS_PER_MS;
}

/* Each test for convergence begins a new step of an open-ended job. */
static double step_ms(const lad_core *core, const lad_worker *worker)
{
    const double whole_ms = (double)(uv_now(&core->loop.uv) - worker->dispatched_ms);
    if (!worker->assignment->work.task->plan.op->open_ended)
        return whole_ms;
    const uint64_t fetched_ns = worker->assignment->pause.fetched_ns;
    const double last_ms = (double)(lad_clock_ns() - fetched_ns) / LAD_NS_PER_MS;
    return last_ms < whole_ms ? last_ms : whole_ms;
}

const lad_worker *lad_watchdog_find_stuck(const lad_core *core, lad_error *err)
{
    for (const lad_worker *worker = core->scheduler.pool.workers; worker; worker = worker->next_in_pool) {
        if (!worker->dispatched_ms)
            continue;
        const double held_ms = step_ms(core, worker),
                     allowed_ms = allowance_ms(&core->settings, &worker->assignment->work);
        if (held_ms > allowed_ms) {
            lad_error_format(err, LAD_UNAVAILABLE,
                             "a worker of %s is stuck: it has spent %.1f s on a step that is allowed %.1f s",
                             worker->device->name, held_ms / 1000, allowed_ms / 1000);
            return worker;
        }
    }
    return NULL;
}

static void report_stuck(const lad_worker *worker, const lad_error *err)
{
    const lad_core_job *job = worker->assignment->work.job;
    const char *user = job->user->name;
    lad_log_about(LAD_LOG_ERROR,
                  (lad_log_fields){.event = "worker_stuck", .user = user, .device = worker->device->name},
                  "%s (%s, for %s)", err->message, job->task.plan.op->name, user);
    lad_notify_status(err->message);
}

static void tick(lad_timer *timer)
{
    lad_watchdog *self = LAD_OWNER(timer, lad_watchdog, tick);
    lad_core *core = self->core;
    lad_error err;
    const lad_worker *stuck = lad_watchdog_find_stuck(core, &err);
    if (stuck && !self->silent) {
        report_stuck(stuck, &err);
    } else if (!stuck && self->silent && !core->stopping) {
        lad_log(LAD_LOG_INFO, "no worker is stuck any more");
        lad_notify_ready(core->device_names, NULL);
    }
    self->silent = stuck != NULL;
    if (!self->silent)
        sd_notify(false, "WATCHDOG=1");
    lad_timer_set(&core->loop, timer, self->period_ms);
}

void lad_watchdog_start(lad_watchdog *watchdog, lad_core *core)
{
    uint64_t timeout_us;
    if (sd_watchdog_enabled(false, &timeout_us) <= 0)
        return;
    *watchdog =
        (lad_watchdog){.core = core, .tick.expire = tick, .period_ms = timeout_us / 1000 / PINGS_PER_TIMEOUT};
    lad_timer_set(&core->loop, &watchdog->tick, 0);
}
