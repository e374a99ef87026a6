#include "daemon/admin/stopping.h"

#include "daemon/base/log.h"
#include "daemon/links/listener.h"

#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* After the drain, for the last replies to leave and the last slices to end. */
#define GRACE_MS 2000
/* After the drain, for the last replies and for closing the devices. */
#define EXIT_MS 30000
/* Far beyond any drain, and far from overflowing in microseconds. */
#define MOST_DRAIN_MS (UINT64_C(1) << 40)

/* Asks systemd for enough time, whatever the unit's TimeoutStopSec is. */
static void notify_stopping(uint64_t drain_ms, bool device_lost)
{
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRIu64 "\nSTATUS=%s",
               ((drain_ms < MOST_DRAIN_MS ? drain_ms : MOST_DRAIN_MS) + EXIT_MS) * 1000,
               device_lost ? "Lost a device; finishing other work before a restart" : "Finishing work");
}

static void end_input(lad_link *link)
{
    lad_link_set_state(link, LAD_LINK_DRAINING);
}

static void close_link(lad_link *link)
{
    lad_link_set_state(link, LAD_LINK_CLOSED);
}

static void abort_requests(lad_session *session)
{
    lad_session_abort_all(session, &lad_stopped);
}

/* From here on the timer asks systemd for more time, for as long as the disk makes progress. */
static void keep_names(lad_stopping *self)
{
    lad_core *core = self->links->core;
    core->out_of_time = true;
    lad_timer_set(&core->loop, &self->drain, GRACE_MS);
    lad_shutdown_begin(core);
}

static void end_drain(lad_timer *timer)
{
    lad_stopping *self = LAD_OWNER(timer, lad_stopping, drain);
    lad_core *core = self->links->core;
    if (!core->out_of_time) {
        core->out_of_time = true;
        lad_links_each(self->links, end_input);
        lad_sessions_each(core, abort_requests);
        lad_timer_set(&core->loop, timer, GRACE_MS);
    } else if (lad_loop_has_long_work(&core->loop) ||
               lad_disk_jobs_are_moving(&core->archive.disk_jobs, core->settings.disk_timeout_ms)) {
        notify_stopping(GRACE_MS, core->failed);
        lad_timer_set(&core->loop, timer, GRACE_MS);
    } else if (core->archive.disk_jobs.count > 0) {
        lad_log(LAD_LOG_ERROR, "stopped with tensors unwritten: the disk did not answer within disk_timeout");
        _exit(EXIT_FAILURE);
    } else if (!core->shutdown.begun) {
        lad_links_each(self->links, close_link);
        keep_names(self);
    } else if (core->scheduler.activity.jobs.running > 0) {
        /* A library call cannot be interrupted, and its thread cannot be waited for. */
        lad_log(LAD_LOG_WARNING, "stopped with a job still running");
        _exit(core->failed ? EXIT_FAILURE : EXIT_SUCCESS);
    }
}

static void begin(lad_stopping *self)
{
    lad_core *core = self->links->core;
    if (core->stopping)
        return;
    core->stopping = true;
    notify_stopping(core->settings.drain_timeout_ms, core->failed);
    lad_listeners_close(self->links);
    lad_sessions_each(core, lad_session_drain);
    lad_links_each(self->links, lad_link_touch);
    lad_timer_set(&core->loop, &self->drain, core->settings.drain_timeout_ms);
}

static void on_signal(uv_signal_t *handle, int number)
{
    lad_stopping *self = handle->data;
    lad_core *core = self->links->core;
    if (core->stopping && !core->out_of_time)
        lad_timer_set(&core->loop, &self->drain, 0);
    else if (!core->stopping)
        lad_log(LAD_LOG_INFO, "stopping on SIG%s", sigabbrev_np(number));
    begin(self);
}

/* CUDA's sticky errors end only with the process. */
static void on_device_lost(void *context, const lad_device *device, const lad_error *err)
{
    lad_stopping *self = context;
    lad_core *core = self->links->core;
    if (!core->failed)
        lad_log_about(LAD_LOG_ERROR, (lad_log_fields){.event = "device_lost", .device = device->name},
                      "a job on %s met a lost device, so the daemon must restart: %s", device->name,
                      err->message);
    core->failed = true;
    begin(self);
}

void lad_stopping_update(lad_stopping *self)
{
    const lad_links *links = self->links;
    lad_core *core = links->core;
    const lad_disk_jobs *disk_jobs = &core->archive.disk_jobs;
    const bool idle = lad_list_is_empty(&links->unauthenticated) && lad_list_is_empty(&links->others) &&
                      lad_list_is_empty(&core->sessions) && lad_scheduler_is_idle(&core->scheduler);
    if (idle && disk_jobs->count == 0 && !core->shutdown.begun)
        keep_names(self);
    if (core->shutdown.begun && disk_jobs->count == 0 && !lad_loop_has_long_work(&core->loop) &&
        !lad_shutdown_write(core) && idle && !core->housekeeping.working)
        uv_stop(&core->loop.uv);
}

void lad_stopping_open(lad_stopping *self, lad_links *links)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    *self = (lad_stopping){.links = links, .drain.expire = end_drain};
    for (size_t i = 0; i < LAD_COUNT_OF(numbers); i++) {
        uv_signal_init(&links->core->loop.uv, &self->signals[i]);
        self->signals[i].data = self;
        uv_signal_start(&self->signals[i], on_signal, numbers[i]);
    }
    links->core->scheduler.device_lost = on_device_lost;
    links->core->scheduler.device_lost_context = self;
}

void lad_stopping_close(lad_stopping *self)
{
    for (size_t i = 0; i < LAD_COUNT_OF(self->signals); i++)
        uv_close((uv_handle_t *)&self->signals[i], NULL);
}
