#include "bench/groups/group.h"

#include "bench/support.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

bench_outcome bench_verdict(const bench_context *context, double goal, bool met)
{
    if (goal == 0 || context->quick) {
        printf("-\n");
        return BENCH_CHECKED;
    }
    printf("%.4g %s\n", goal, met ? "met" : "MISSED");
    return met ? BENCH_GOAL_MET : BENCH_GOAL_MISSED;
}

void bench_record(const bench_context *context, const bench_problem *problem, const bench_race_result *result,
                  const char *note)
{
    if (!context->details)
        return;
    fprintf(context->details, "%s,%d,%d,%.4g,%.4g,%.4g,%.4g,%.4g,%d,\"%s\"\n", context->row, problem->n,
            problem->count, result->seconds[0], result->seconds[1], result->ratio, result->ratio_low,
            result->ratio_high, result->rounds, note ? note : "");
    if (fflush(context->details) != 0)
        bench_fail("cannot write the details: %s", strerror(errno));
}

/* For `env`. The search path that finds CUDA for the daemon may hide the peer's own libraries. */
static const char *peer_library_path(void)
{
    static char assignment[4 * PATH_MAX];
    const char *path = getenv("LINALGD_PEER_LIBRARY_PATH");
    if (!path)
        path = getenv("LD_LIBRARY_PATH");
    snprintf(assignment, sizeof assignment, "LD_LIBRARY_PATH=%s", path ? path : "");
    return assignment;
}

bench_team bench_python_team(const bench_context *context, const char *module, const char *peer)
{
    /* The daemon reuses its buffers. So can a peer, if malloc keeps what is freed. */
    static const char keep_memory[] = "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold="
                                      "1073741824:glibc.malloc.top_pad=67108864";
    return (bench_team){.name = peer,
                        .command = {"env", peer_library_path(), keep_memory, context->python,
                                    context->peer_script, module, peer},
                        .size = 1};
}

bench_outcome bench_skip(const char *row, const bench_team *absent)
{
    printf("%-22s skipped: %s: %s\n", row, absent->name, absent->total.note);
    return BENCH_SKIPPED;
}
