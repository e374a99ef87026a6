/* Clients of the daemon against processes that use the GPU by themselves, with PyTorch or CuPy. */
#include "bench/groups/group.h"
#include "bench/support.h"

#include <math.h>
#include <stdio.h>

#define QUICK_ORDER 32
#define QUICK_COUNT 40
#define QUICK_PROCESSES 2
#define MIN_ROUNDS 5
#define RACE_SECONDS 1.2
/* The best counts, so the first may read the peer's gigabytes from the disk. */
#define FRESH_ROUNDS 2

enum { OURS, THEIRS, SIDE_COUNT };

typedef struct peer_row {
    const char *name, *peer, *device;
    bench_task task;
    int n, count, processes;
    bool fresh;
    double goal; /* the least that the peer's time may be, over the daemon's */
} peer_row;

static const peer_row rows[] = {
    {"batch-torch", "torch", BENCH_GPU, BENCH_CHOLESKY, 32, 10000, 1, false, 1.5},
    {"batch-cupy", "cupy", BENCH_GPU, BENCH_CHOLESKY, 32, 10000, 1, false, 1.5},
    {"matmul-torch", "torch", BENCH_GPU, BENCH_MATMUL, 4096, 1, 1, false, 2},
    {"first-result", "torch", BENCH_GPU, BENCH_CHOLESKY, 8, 1, 1, true, 50},
    {"small-jobs", "torch", "auto", BENCH_CHOLESKY, 8, 1, BENCH_MAX_WORKERS, false, 10},
};

/* Both ways of timing give false if the peer is absent. This one gives the medians of one job's time. */
static bool time_warm(bench_team teams[SIDE_COUNT], const bench_setup *setup, double seconds[SIDE_COUNT],
                      const bench_context *context)
{
    if (!bench_team_start(&teams[THEIRS]) || !bench_team_start(&teams[OURS]))
        return false;
    const bench_entrant entrants[SIDE_COUNT] = {bench_team_entrant(&teams[OURS], *setup),
                                                bench_team_entrant(&teams[THEIRS], *setup)};
    const bench_race_result result =
        bench_race(entrants, RACE_SECONDS * context->pace, context->quick ? 1 : MIN_ROUNDS);
    bench_record(context, setup->problem, &result, teams[THEIRS].total.note);
    for (int side = 0; side < SIDE_COUNT; side++) {
        seconds[side] = result.seconds[side];
        bench_team_end(&teams[side]);
    }
    return true;
}

/* From the start of a process until its result has come. */
static bool time_fresh(bench_team teams[SIDE_COUNT], const bench_setup *setup, double seconds[SIDE_COUNT])
{
    seconds[OURS] = seconds[THEIRS] = INFINITY;
    for (int round = 0; round < FRESH_ROUNDS; round++) {
        for (int side = 0; side < SIDE_COUNT; side++) {
            const double start = bench_seconds();
            if (!bench_team_start(&teams[side]))
                return false;
            bench_team_assign(&teams[side], setup);
            seconds[side] = fmin(seconds[side], bench_team_check(&teams[side]) - start);
            bench_team_work(&teams[side], 0); /* tells where such a job runs */
            bench_team_end(&teams[side]);
        }
    }
    return true;
}

static bench_outcome print_row(const peer_row *row, const bench_team teams[SIDE_COUNT],
                               const double seconds[SIDE_COUNT], const bench_context *context)
{
    const bench_report *ours = &teams[OURS].total;
    const double speed_up = seconds[THEIRS] / seconds[OURS];
    char size[32];
    snprintf(size, sizeof size, "%d x %d", row->count, row->n);
    printf("%-13s %10s %9d %9s %6.0f%% %9s %8.2f  %-40s ", row->name, size, row->processes,
           bench_format_time(seconds[OURS]).text, 100 * (double)ours->gpu_runs / (double)ours->runs,
           bench_format_time(seconds[THEIRS]).text, speed_up, teams[THEIRS].total.note);
    return bench_verdict(context, row->goal, speed_up >= row->goal);
}

static bench_outcome run_row(size_t index, const bench_context *context)
{
    peer_row row = rows[index];
    if (context->quick) {
        row.n = row.n < QUICK_ORDER ? row.n : QUICK_ORDER;
        row.count = row.count < QUICK_COUNT ? row.count : QUICK_COUNT;
        row.processes = row.processes < QUICK_PROCESSES ? row.processes : QUICK_PROCESSES;
    }
    bench_problem problem;
    bench_problem_create(&problem, row.task, row.n, row.count);
    const bench_setup setup = {
        .problem = &problem, .daemon = context->daemon, .device = row.device, .jobs = 1, .link = BENCH_UNIX};
    bench_team teams[SIDE_COUNT] = {[OURS] = {.name = "linalgd", .command = {context->client_program}},
                                    [THEIRS] = bench_python_team(context, "gpu", row.peer)};
    teams[OURS].size = teams[THEIRS].size = row.processes;
    double seconds[SIDE_COUNT];
    const bool present =
        row.fresh ? time_fresh(teams, &setup, seconds) : time_warm(teams, &setup, seconds, context);
    bench_problem_destroy(&problem);
    return present ? print_row(&row, teams, seconds, context) : bench_skip(row.name, &teams[THEIRS]);
}

static const char *row_name(size_t row)
{
    return row < LAD_COUNT_OF(rows) ? rows[row].name : NULL;
}

const bench_group bench_peer_rows = {
    .name = "gpu.peers",
    .heading =
        "f64 Cholesky, or matmul, from host to host. The daemon's big inputs are in shared memory, and a "
        "peer's\n"
        "in pageable NumPy arrays, which it moves in the fastest of several ways. Times are for one job, of\n"
        "all the processes together; first-result is from the start of a process. The peer is on the GPU.\n"
        "row                 size processes   linalgd  on GPU      peer speed-up  peer's way                 "
        "              goal",
    .needs_gpu = true,
    .row_limit_s = 60,
    .row_name = row_name,
    .run_row = run_row,
};
