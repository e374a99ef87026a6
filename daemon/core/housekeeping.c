#include "daemon/core/housekeeping.h"

#include "daemon/core/core.h"
#include "protocol/least.h"

#include <stdlib.h>
#include <unistd.h>

/* Frees in quick succession share one sweep. */
#define SWEEP_DELAY_MS 20

static size_t read_limit(const char *folder)
{
    char path[4200], text[32] = "";
    snprintf(path, sizeof path, "%s/memory.max", folder);
    FILE *file = fopen(path, "re");
    const bool read = file && fgets(text, sizeof text, file);
    if (file)
        fclose(file);
    const size_t limit = read ? strtoull(text, NULL, 10) : 0;
    return limit ? limit : SIZE_MAX;
}

/* The machine's memory, or less if a control group around this process allows less. */
static size_t memory_at_hand(void)
{
    static const char root[] = "/sys/fs/cgroup";
    size_t least = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char line[4096], folder[sizeof root + sizeof line] = "";
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof line, groups))
        if (strncmp(line, "0::", 3) == 0)
            snprintf(folder, sizeof folder, "%s%.*s", root, (int)strcspn(line + 3, "\n"), line + 3);
    if (groups)
        fclose(groups);
    for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = 0)
        least = lad_least_size(least, read_limit(folder));
    return least;
}

void lad_housekeeping_set_budgets(lad_core *core)
{
    const lad_settings *settings = &core->settings;
    lad_account_set_limit(&core->memory.host,
                          settings->host_memory ? settings->host_memory : memory_at_hand() / 4 * 3);
    core->memory.pages.registered_limit =
        settings->registered_memory ? settings->registered_memory : core->memory.host.limit / 8;
    for (int d = 0; d < core->devices.count; d++) {
        lad_device *device = &core->devices.at[d];
        /* The rest is for the libraries' handles and the pool's slack. */
        const size_t most = device->facts.memory_bytes / 10 * 9;
        device->memory.limit = settings->device_memory ? lad_least_size(settings->device_memory, most) : most;
    }
}

static void sweep(uv_work_t *work)
{
    lad_core *core = LAD_OWNER(work, lad_core, housekeeping.work);
    lad_memory_sweep(&core->memory, core->devices.at, core->devices.count, core->housekeeping.wanted_bytes,
                     core->housekeeping.idle);
}

static void end_sweep(uv_work_t *work, int status)
{
    (void)status;
    lad_core *core = LAD_OWNER(work, lad_core, housekeeping.work);
    core->housekeeping.working = false;
    if (core->memory.sweeps_for_a_charge) {
        core->memory.sweeps_for_a_charge = false;
        lad_shortage_relieve_shared(&core->scheduler);
    }
}

static void start_sweep(lad_core *core, bool idle)
{
    lad_housekeeping *self = &core->housekeeping;
    if (self->working)
        return;
    self->working = true;
    self->idle = idle;
    self->wanted_bytes = atomic_exchange(&core->memory.wanted_bytes, 0);
    core->memory.sweeps_for_a_charge = self->wanted_bytes > 0;
    if (idle)
        self->swept_mark = self->seen_mark;
    uv_queue_work(&core->loop.uv, &self->work, sweep, end_sweep);
}

static void sweep_now(lad_timer *timer)
{
    start_sweep(LAD_OWNER(timer, lad_core, housekeeping.soon), false);
}

/* Changes whenever memory is put to use or cached, but not when a client only asks for the status. */
static uint64_t activity_mark(const lad_core *core)
{
    const lad_job_counts *jobs = &core->scheduler.activity.jobs;
    return jobs->done + jobs->failed + core->memory.large_frees + core->memory.heap.given;
}

static void sweep_if_quiet(lad_timer *timer)
{
    lad_core *core = LAD_OWNER(timer, lad_core, housekeeping.quiet);
    if (activity_mark(core) == core->housekeeping.seen_mark && core->scheduler.activity.jobs.running == 0)
        start_sweep(core, true);
}

void lad_housekeeping_update(lad_core *core)
{
    lad_housekeeping *self = &core->housekeeping;
    const uint64_t mark = activity_mark(core);
    if (!self->working && lad_memory_is_tight(&core->memory))
        start_sweep(core, false);
    if (core->memory.needs_sweeping && !self->soon.is_set) {
        self->soon.expire = sweep_now;
        lad_timer_set(&core->loop, &self->soon, SWEEP_DELAY_MS);
    }
    if (mark != self->swept_mark && !self->quiet.is_set) {
        self->seen_mark = mark;
        self->quiet.expire = sweep_if_quiet;
        lad_timer_set(&core->loop, &self->quiet, core->settings.idle_release_ms);
    }
}
