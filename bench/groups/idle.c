/* What a daemon costs while nobody uses it. Each row has a daemon of its own. */
#include "bench/groups/group.h"
#include "bench/support.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define GOAL_MIB 25
#define WATCH_SECONDS 3
/* Shorter than the default, which only makes the wait longer. Memory goes back within two such spells. */
#define RELEASE_MS 500
#define RELEASE_SPELLS 3
#define QUICK_SHRINK 32

enum { FRESH, AFTER_WORK, ROW_COUNT };

static const char *row_name(size_t row)
{
    static const char *const names[ROW_COUNT] = {"fresh", "after-work"};
    return row < ROW_COUNT ? names[row] : NULL;
}

/* Adds up the numbers after `key`, at the end of a line's name, in those of the process's files that match.
 */
static double sum_of(pid_t process, const char *files, const char *key)
{
    char pattern[64], line[256];
    snprintf(pattern, sizeof pattern, "/proc/%d/%s", (int)process, files);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        bench_fail("there is no %s", pattern);
    double sum = 0;
    int numbers = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (!file)
            continue; /* the thread has ended */
        while (fgets(line, sizeof line, file)) {
            const char *place = strstr(line, key);
            sum += place ? strtod(place + strlen(key), NULL) : 0;
            numbers += place != NULL;
        }
        fclose(file);
    }
    globfree(&found);
    if (numbers == 0)
        bench_fail("%s has no %s", pattern, key);
    return sum;
}

static double resident_mib(pid_t process)
{
    return sum_of(process, "status", "VmRSS:") / 1024;
}

static double context_switches(pid_t process)
{
    return sum_of(process, "task/*/status", "voluntary_ctxt_switches:");
}

static void wait_for(double seconds)
{
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

/* Large jobs, a large batch and many small jobs, each from a client that then leaves. */
static void put_to_work(const lad_private_daemon *daemon, bool quick)
{
    static const struct {
        bench_task task;
        int n, count, jobs;
    } work[] = {{BENCH_MATMUL, 2048, 1, 1},
                {BENCH_SOLVE, 2048, 1, 1},
                {BENCH_CHOLESKY, 32, 10000, 1},
                {BENCH_CHOLESKY, 8, 256, 256}};
    for (size_t i = 0; i < LAD_COUNT_OF(work); i++) {
        bench_problem problem;
        bench_problem_create(&problem, work[i].task, quick ? 1 + work[i].n / QUICK_SHRINK : work[i].n,
                             work[i].count);
        const bench_setup setup = {
            .problem = &problem, .daemon = daemon, .device = "cpu", .jobs = work[i].jobs};
        bench_run_checked(&(bench_entrant){&bench_daemon, setup});
        bench_problem_destroy(&problem);
    }
}

static bench_outcome run_row(size_t row, const bench_context *context)
{
    const int release_ms = context->quick ? RELEASE_MS / QUICK_SHRINK : RELEASE_MS;
    char config[64];
    snprintf(config, sizeof config, "[limits]\nidle_release = %dms\n", release_ms);
    lad_private_daemon daemon;
    if (!lad_private_daemon_start(&daemon, context->has_gpu ? "cpu" : "auto", config))
        bench_fail("the daemon did not start");
    if (row == AFTER_WORK)
        put_to_work(&daemon, context->quick);
    wait_for(RELEASE_SPELLS * release_ms / 1000.0);

    const double watched = WATCH_SECONDS * context->pace;
    double busy = -bench_processor_seconds(daemon.pid), wake_ups = -context_switches(daemon.pid);
    wait_for(watched);
    busy += bench_processor_seconds(daemon.pid);
    wake_ups += context_switches(daemon.pid);
    const double resident = resident_mib(daemon.pid), peak = sum_of(daemon.pid, "status", "VmHWM:") / 1024;
    if (lad_private_daemon_stop(&daemon) != 0)
        bench_fail("the daemon ended badly");
    printf("%-12s %9.1f %9.1f %9s %9s %9.0f  ", row_name(row), resident, peak,
           bench_format_time(watched).text, bench_format_time(busy).text, wake_ups);
    return bench_verdict(context, GOAL_MIB, resident < GOAL_MIB && busy == 0);
}

const bench_group bench_idle_rows = {
    .name = "cpu.idle",
    .heading = "a daemon without a GPU, once idle_release has passed. Memory is resident, in MiB.\n"
               "The goal bounds the memory, and allows no processor time.\n"
               "row             memory  its peak   watched processor  wake-ups  goal",
    .row_limit_s = 120,
    .row_name = row_name,
    .run_row = run_row,
};
