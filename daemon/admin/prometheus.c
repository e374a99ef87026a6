#include "daemon/admin/prometheus.h"

#include "daemon/core/figures.h"

#include <inttypes.h>
#include <stdlib.h>

#define US_PER_SECOND 1000000
#define NS_PER_SECOND 1e9

/* Something that has figures, with its labels, either of which may be NULL. */
typedef struct labelled_figures {
    const char *user, *device;
    lad_figures figures;
} labelled_figures;

/* A value must be UTF-8, and two names must not come out alike. So each byte of what is not printable reads
 * \xNN, as a backslash does. */
static void write_label(FILE *out, char before, const char *name, const char *value)
{
    fprintf(out, "%c%s=\"", before, name);
    while (*value) {
        const lad_character next = lad_text_first_character(lad_text_of(value));
        const bool plain = next.is_printable && *value != '\\';
        if (*value == '"')
            fputc('\\', out);
        for (size_t i = 0; i < next.size; i++)
            fprintf(out, plain ? "%c" : "\\\\x%02x", (unsigned char)*value++);
    }
    fputc('"', out);
}

static void write_heading(FILE *out, const char *prefix, const char *metric, const char *type,
                          const char *help)
{
    fprintf(out, "# HELP %s%s %s\n# TYPE %s%s %s\n", prefix, metric, help, prefix, metric, type);
}

static void write_sample(FILE *out, const char *prefix, const labelled_figures *one, const lad_figure *figure)
{
    fprintf(out, "%s%s", prefix, figure->metric);
    if (one->user)
        write_label(out, '{', "user", one->user);
    if (one->device)
        write_label(out, one->user ? ',' : '{', "device", one->device);
    fputs(one->user || one->device ? "} " : " ", out);
    if (figure->kind == LAD_FIGURE_TOTAL_US)
        fprintf(out, "%" PRIu64 ".%06" PRIu64 "\n", figure->value / US_PER_SECOND,
                figure->value % US_PER_SECOND);
    else
        fprintf(out, "%" PRIu64 "\n", figure->value);
}

/* The format wants all samples of one metric together. */
static void write_subjects(FILE *out, const char *prefix, const labelled_figures *subjects, size_t count)
{
    for (size_t i = 0; count > 0 && subjects->figures.at[i].key; i++) {
        const lad_figure *first = &subjects->figures.at[i];
        write_heading(out, prefix, first->metric, first->kind == LAD_FIGURE_LEVEL ? "gauge" : "counter",
                      first->help);
        for (const labelled_figures *one = subjects; one < subjects + count; one++)
            write_sample(out, prefix, one, &one->figures.at[i]);
    }
}

typedef struct user_figures {
    lad_core *core;
    labelled_figures *users, *jobs, *shares;
    size_t user_count, share_count;
} user_figures;

static void collect_user(void *entry, void *context)
{
    lad_user *user = entry;
    user_figures *all = context;
    const lad_devices *devices = &all->core->devices;
    const char *name = user->name.data;
    all->users[all->user_count] = (labelled_figures){name, NULL, lad_figures_of_user(user)};
    all->jobs[all->user_count++] =
        (labelled_figures){name, NULL, lad_figures_of_jobs(&user->jobs.activity.jobs)};
    for (int d = 0; d < devices->count; d++)
        all->shares[all->share_count++] =
            (labelled_figures){name, devices->at[d].name, lad_figures_of_share(all->core, user, d)};
}

static bool write_users(FILE *out, lad_core *core)
{
    const size_t count = core->users.count;
    if (count == 0)
        return true;
    labelled_figures *room = malloc(count * (2 + (size_t)core->devices.count) * sizeof *room);
    if (!room)
        return false;
    user_figures all = {.core = core, .users = room, .jobs = room + count, .shares = room + 2 * count};
    lad_table_each(&core->users, collect_user, &all);
    write_subjects(out, "linalgd_user_", all.users, all.user_count);
    write_subjects(out, "linalgd_user_", all.jobs, all.user_count);
    write_subjects(out, "linalgd_user_device_", all.shares, all.share_count);
    free(room);
    return true;
}

static void write_devices(FILE *out, lad_core *core)
{
    labelled_figures subjects[LAD_MAX_DEVICES];
    write_heading(out, "linalgd_", "device_info", "gauge", "Always 1.");
    for (int d = 0; d < core->devices.count; d++) {
        const lad_device *device = &core->devices.at[d];
        subjects[d] = (labelled_figures){NULL, device->name, lad_figures_of_device(core, d)};
        fputs("linalgd_device_info", out);
        write_label(out, '{', "device", device->name);
        write_label(out, ',', "model", device->facts.model);
        fputs("} 1\n", out);
    }
    write_subjects(out, "linalgd_device_", subjects, (size_t)core->devices.count);
}

static void write_histogram(FILE *out, const char *metric, const char *device, const lad_histogram *histogram)
{
    uint64_t count = 0;
    for (int bucket = 0; bucket < LAD_HISTOGRAM_BUCKETS; bucket++) {
        char bound[16] = "+Inf";
        if (bucket < LAD_HISTOGRAM_BUCKETS - 1)
            snprintf(bound, sizeof bound, "%g", (double)lad_histogram_bounds_ns[bucket] / NS_PER_SECOND);
        count += histogram->counts[bucket];
        fprintf(out, "%s_bucket{device=\"%s\",le=\"%s\"} %" PRIu64 "\n", metric, device, bound, count);
    }
    fprintf(out, "%s_sum{device=\"%s\"} %.6f\n", metric, device, histogram->sum_ns / NS_PER_SECOND);
    fprintf(out, "%s_count{device=\"%s\"} %" PRIu64 "\n", metric, device, count);
}

static void write_times(FILE *out, lad_core *core, int phase, const char *metric, const char *help)
{
    write_heading(out, "", metric, "histogram", help);
    for (int d = 0; d < core->devices.count; d++) {
        lad_histogram both = {0};
        for (int kind = 0; kind < LAD_LANES_PER_DEVICE; kind++)
            lad_histogram_merge(&both, &lad_scheduler_lane(&core->scheduler, d, kind)->times[phase]);
        write_histogram(out, metric, core->devices.at[d].name, &both);
    }
}

bool lad_prometheus_write(lad_core *core, FILE *out)
{
    write_heading(out, "linalgd_", "build_info", "gauge", "Always 1.");
    fputs("linalgd_build_info{version=\"" LAD_VERSION "\"} 1\n", out);
    const lad_figures own[] = {lad_figures_of_daemon(core),
                               lad_figures_of_jobs(&core->scheduler.activity.jobs),
                               lad_figures_of_memory(core), lad_figures_of_disk(core)};
    for (size_t i = 0; i < LAD_COUNT_OF(own); i++)
        write_subjects(out, "linalgd_", &(labelled_figures){.figures = own[i]}, 1);
    write_devices(out, core);
    write_times(out, core, LAD_TIME_QUEUED, "linalgd_job_queue_seconds",
                "From the arrival of a job that succeeded to its start.");
    write_times(out, core, LAD_TIME_RUN, "linalgd_job_run_seconds",
                "Transfers and arithmetic of a job that succeeded, over all its slices.");
    return write_users(out, core) && !ferror(out);
}
