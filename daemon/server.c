#include "daemon/server.h"

#include "daemon/base/log.h"
#include "daemon/base/notify.h"
#include "daemon/core/saved/scanning.h"
#include "daemon/links/listener.h"
#include "daemon/links/peer.h"

#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

/* After the drain, for the last replies to leave and the last slices to end. */
#define GRACE_MS 2000

void lad_server_each_peer(lad_server *server, void (*visit)(lad_peer *peer))
{
    /* Unauthenticated clients come first, as one that closes joins the others. */
    LAD_LIST_EACH (link, &server->unauthenticated)
        visit(LAD_OWNER(link, lad_peer, link));
    for (lad_list *link = server->peers.previous, *earlier; link != &server->peers; link = earlier) {
        earlier = link->previous;
        visit(LAD_OWNER(link, lad_peer, link));
    }
}

static int exit_status(const lad_server *server)
{
    return server->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void abort_requests(lad_peer *peer)
{
    lad_peer_end_input(peer);
    lad_peer_abort_all(peer, &lad_stopped);
}

/* From here on the timer asks systemd for more time, for as long as the disk makes progress. */
static void keep_names(lad_server *server)
{
    server->out_of_time = true;
    lad_timer_set(&server->loop, &server->drain, GRACE_MS);
    lad_shutdown_begin(server);
}

static void end_drain(lad_timer *timer)
{
    lad_server *server = LAD_OWNER(timer, lad_server, drain);
    if (!server->out_of_time) {
        server->out_of_time = true;
        lad_server_each_peer(server, abort_requests);
        lad_timer_set(&server->loop, timer, GRACE_MS);
    } else if (lad_disk_jobs_are_moving(&server->archive.disk_jobs, server->settings.disk_timeout_ms)) {
        lad_notify_stopping(GRACE_MS, server->failed);
        lad_timer_set(&server->loop, timer, GRACE_MS);
    } else if (server->archive.disk_jobs.count > 0) {
        lad_log(LAD_LOG_ERROR, "stopped with tensors unwritten: the disk did not answer within disk_timeout");
        _exit(EXIT_FAILURE);
    } else if (!server->shutdown.begun) {
        lad_server_each_peer(server, lad_peer_close);
        keep_names(server);
    } else if (server->scheduler.activity.jobs.running > 0) {
        /* A library call cannot be interrupted, and its thread cannot be waited for. */
        lad_log(LAD_LOG_WARNING, "stopped with a job still running");
        _exit(exit_status(server));
    }
}

static void start_stopping(lad_server *server)
{
    if (server->stopping)
        return;
    server->stopping = true;
    lad_notify_stopping(server->settings.drain_timeout_ms, server->failed);
    lad_listeners_close(server);
    lad_server_each_peer(server, lad_peer_drain);
    server->drain.expire = end_drain;
    lad_timer_set(&server->loop, &server->drain, server->settings.drain_timeout_ms);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    lad_server *server = handle->data;
    if (server->stopping && !server->out_of_time)
        lad_timer_set(&server->loop, &server->drain, 0);
    else if (!server->stopping)
        lad_log(LAD_LOG_INFO, "stopping on SIG%s", sigabbrev_np(number));
    start_stopping(server);
}

/* CUDA's sticky errors end only with the process. */
static void on_device_lost(void *context, const lad_device *device, const lad_error *err)
{
    lad_server *server = context;
    if (!server->failed)
        lad_log_about(LAD_LOG_ERROR, (lad_log_fields){.event = "device_lost", .device = device->name},
                      "a job on %s met a lost device, so the daemon must restart: %s", device->name,
                      err->message);
    server->failed = true;
    start_stopping(server);
}

static void stop_when_done(lad_server *server)
{
    const lad_disk_jobs *disk_jobs = &server->archive.disk_jobs;
    const bool idle = lad_list_is_empty(&server->peers) && lad_list_is_empty(&server->unauthenticated) &&
                      lad_scheduler_is_idle(&server->scheduler);
    if (idle && disk_jobs->count == 0 && !server->shutdown.begun)
        keep_names(server);
    if (server->shutdown.begun && disk_jobs->count == 0 && !lad_shutdown_write(server) && idle &&
        !server->housekeeping.working)
        uv_stop(&server->loop.uv);
}

static void end_turn(lad_loop *loop)
{
    lad_server *server = LAD_OWNER(loop, lad_server, loop);
    lad_busy_poll_update(&server->busy_poll, server->settings.busy_poll && server->scheduler.own_ns > 0 &&
                                                 server->scheduler.activity.jobs.running == 0);
    server->scheduler.own_ns = server->unauthenticated_ns = 0;
    if (!server->stopping || server->shutdown.unwritten.top)
        lad_housekeeping_tend(server);
    if (server->stopping)
        stop_when_done(server);
}

static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* A core would hold every user's tensors. The kernel ignores the limit when cores go to a program, so that
 * program is also given none of the memory. */
static void forbid_core_dumps(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    FILE *filter = fopen("/proc/self/coredump_filter", "we");
    if (filter) {
        fputs("0", filter);
        fclose(filter);
    }
}

static void serve(lad_server *server)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < LAD_COUNT_OF(numbers); i++) {
        uv_signal_init(&server->loop.uv, &server->stop_signals[i]);
        server->stop_signals[i].data = server;
        uv_signal_start(&server->stop_signals[i], on_stop_signal, numbers[i]);
    }
    server->scheduler.device_lost = on_device_lost;
    server->scheduler.device_lost_context = server;
    lad_log(LAD_LOG_INFO, "ready");
    lad_notify_ready(&server->devices, NULL);
    lad_watchdog_start(server);
    lad_busy_poll_open(&server->busy_poll, &server->loop.uv);
    uv_run(&server->loop.uv, UV_RUN_DEFAULT);
    lad_busy_poll_close(&server->busy_poll);
    lad_timer_cancel(&server->loop, &server->watchdog.tick);
    for (size_t i = 0; i < LAD_COUNT_OF(numbers); i++)
        uv_close((uv_handle_t *)&server->stop_signals[i], NULL);
}

static lad_status serve_on_devices(lad_server *server, lad_error *err)
{
    lad_housekeeping_set_budgets(server);
    LAD_TRY(lad_calibration_start(&server->calibration, &server->devices, &server->settings, err));
    LAD_TRY(lad_scheduler_start(&server->scheduler, &server->loop, &server->memory, &server->devices,
                                &server->settings, err));
    const lad_status status = lad_archive_scan(server, err);
    if (status == LAD_OK)
        serve(server);
    lad_users_destroy(server);
    lad_scheduler_stop(&server->scheduler);
    lad_memory_sweep(&server->memory, server->devices.at, server->devices.count, false);
    return status;
}

static lad_status name_instance(lad_server *server, lad_error *err)
{
    unsigned char bytes[(sizeof server->instance - 1) / 2];
    if (getentropy(bytes, sizeof bytes) != 0)
        return LAD_FAIL(err, LAD_INTERNAL, "the kernel gives no random bytes");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(server->instance + 2 * i, 3, "%02x", bytes[i]);
    return LAD_OK;
}

static lad_status open_and_serve(lad_server *server, lad_error *err)
{
    LAD_TRY(name_instance(server, err));
    LAD_TRY(lad_certificates_load(&server->settings, false, &server->tls, err));
    LAD_TRY(lad_listeners_open(server, err));
    LAD_TRY(lad_archive_open(server, err));
    LAD_TRY(lad_monitor_open(server, err));
    lad_notify_status("Warming up the devices");
    LAD_TRY(lad_devices_open(&server->devices, &server->settings, err));
    const lad_status status = serve_on_devices(server, err);
    lad_devices_close(&server->devices);
    return status;
}

int lad_server_run(lad_settings settings, const lad_overrides *overrides)
{
    static lad_server instance;
    lad_server *server = &instance;
    server->settings = settings;
    lad_list_init(&server->listeners);
    lad_list_init(&server->unauthenticated);
    lad_list_init(&server->unheard);
    lad_list_init(&server->peers);
    lad_memory_init(&server->memory);
    allow_many_files();
    forbid_core_dumps();
    signal(SIGPIPE, SIG_IGN);

    lad_error err;
    const int error = lad_loop_init(&server->loop, end_turn);
    if (error)
        lad_error_format(&err, LAD_INTERNAL, "cannot make an event loop: %s", uv_strerror(error));
    else
        lad_reload_open(server, overrides);
    if (error || open_and_serve(server, &err) != LAD_OK) {
        lad_log(LAD_LOG_ERROR, "%s", err.message);
        lad_notify_status(err.message);
        server->failed = server->stopping = true;
    }
    lad_listeners_close(server);
    lad_monitor_close(server);
    if (!error) {
        lad_reload_close(server);
        lad_loop_destroy(&server->loop);
    }
    lad_calibration_destroy(&server->calibration);
    lad_archive_close(&server->archive);
    lad_certificates_free(server->tls);
    free(server->spare_outbox.bytes);
    lad_memory_destroy(&server->memory);
    lad_settings_destroy(&server->settings);
    return exit_status(server);
}
