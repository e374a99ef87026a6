/* The daemon against a baseline, one figure a row. */
#include "bench/groups/group.h"
#include "bench/support.h"

#include <stdio.h>

#define MIN_ROUNDS 5
#define QUICK_ORDER 24
#define QUICK_COUNT 256
#define RATE_OF_097 (1 / 0.97)
#define RATE_OF_085 (1 / 0.85)

typedef enum baseline {
    OPENBLAS,
    ECHO,
    BARE_PUT,
    BARE_GET,
    BARE_JOB,
    CUDA_DIRECT,
    CUDA_COPY,
    FLIGHT,               /* Arrow Flight with NumPy */
    FLIGHT_AGAINST_PYTHON /* the same, and the daemon's client is the Python package */
} baseline;
/* KEPT inputs are row-major, as the daemon builds them. The direct calls always get theirs by columns. */
typedef enum input_place { SENT, SENT_ON_TLS, SENT_ON_UNIX, SHARED, KEPT, KEPT_BY_COLUMNS } input_place;

typedef struct table_row {
    const char *name;
    bench_task task;
    int n, count, jobs;
    input_place inputs;
    baseline baseline;
    double goal; /* the most that the daemon's time may be, over the baseline's; 0 for none */
} table_row;

static const table_row cpu_rows[] = {
    {"tcp.matmul", BENCH_MATMUL, 2048, 1, 1, SENT, OPENBLAS, 1.15},
    {"tcp.round-trip", BENCH_CHOLESKY, 8, 1, 1, SENT, ECHO, 1.3},
    {"tcp.pipelined", BENCH_CHOLESKY, 8, 256, 256, SENT, ECHO, 4},
    {"tcp.batch", BENCH_CHOLESKY, 32, 10000, 1, SENT, OPENBLAS, 0},
    {"tcp.upload", BENCH_TRANSFER, 6000, 1, 1, SENT, BARE_PUT, RATE_OF_085},
    {"tcp.download", BENCH_TRANSFER, 6000, 1, 1, SENT, BARE_GET, RATE_OF_085},
    {"tls.upload", BENCH_TRANSFER, 4096, 1, 1, SENT_ON_TLS, BARE_PUT, RATE_OF_085},
    {"tls.download", BENCH_TRANSFER, 4096, 1, 1, SENT_ON_TLS, BARE_GET, RATE_OF_085},
    {"unix.upload", BENCH_TRANSFER, 6000, 1, 1, SENT_ON_UNIX, BARE_PUT, RATE_OF_085},
    {"unix.download", BENCH_TRANSFER, 6000, 1, 1, SENT_ON_UNIX, BARE_GET, RATE_OF_085},
    {"shared.matmul", BENCH_MATMUL, 2048, 1, 1, SHARED, OPENBLAS, 1.05},
    {"shared.batch", BENCH_CHOLESKY, 32, 10000, 1, SHARED, OPENBLAS, 0},
    {"kept.matmul", BENCH_MATMUL, 2048, 1, 1, KEPT, OPENBLAS, 1.05},
    {"kept.cholesky", BENCH_CHOLESKY, 2048, 1, 1, KEPT, OPENBLAS, 1.05},
    {"kept.cholesky-col", BENCH_CHOLESKY, 2048, 1, 1, KEPT_BY_COLUMNS, OPENBLAS, 1.05},
    {"kept.solve", BENCH_SOLVE, 2048, 1, 1, KEPT, OPENBLAS, 1.05},
    {"kept.solve-col", BENCH_SOLVE, 2048, 1, 1, KEPT_BY_COLUMNS, OPENBLAS, 1.05},
    {"kept.qr", BENCH_QR, 2048, 1, 1, KEPT, OPENBLAS, 1.05},
    {"kept.eigh", BENCH_EIGH, 2048, 1, 1, KEPT, OPENBLAS, 1.05},
    {"large.matmul", BENCH_MATMUL, 6000, 1, 1, KEPT, OPENBLAS, 1.05},
    {"large.cholesky", BENCH_CHOLESKY, 6000, 1, 1, KEPT, OPENBLAS, 1.05},
    {"large.solve", BENCH_SOLVE, 6000, 1, 1, KEPT, OPENBLAS, 1.05},
    {"large.qr", BENCH_QR, 6000, 1, 1, KEPT, OPENBLAS, 1.05},
    {"large.eigh", BENCH_EIGH, 6000, 1, 1, KEPT, OPENBLAS, 1.05},
    {"kept.one-factor", BENCH_ONE_FACTOR, 4096, 64, 64, KEPT, OPENBLAS, 1 / 5.0},
    {"flight.round-trip", BENCH_CHOLESKY, 8, 1, 1, SENT, FLIGHT, 0},
    {"flight.pipelined", BENCH_CHOLESKY, 8, 256, 256, SENT, FLIGHT, 1 / 25.0},
    {"flight.batch", BENCH_CHOLESKY, 32, 10000, 1, SENT, FLIGHT, 1 / 1.5},
    {"flight.batch-shared", BENCH_CHOLESKY, 32, 10000, 1, SHARED, FLIGHT, 1 / 3.0},
    {"flight.python", BENCH_CHOLESKY, 8, 1, 1, SENT, FLIGHT_AGAINST_PYTHON, 1 / 4.0},
};

/* The ops that only move memory take less than a millisecond, so several are in flight to hide the trip. */
static const table_row gpu_rows[] = {
    {"tcp.matmul", BENCH_MATMUL, 4096, 1, 1, SENT, CUDA_DIRECT, 0},
    {"tcp.matmul-wire", BENCH_MATMUL, 4096, 1, 1, SENT, BARE_JOB, 1.2},
    {"tcp.batch", BENCH_CHOLESKY, 32, 10000, 1, SENT, CUDA_DIRECT, 0},
    {"tcp.round-trip", BENCH_CHOLESKY, 8, 1, 1, SENT, CUDA_DIRECT, 0},
    {"shared.matmul", BENCH_MATMUL, 4096, 1, 1, SHARED, CUDA_DIRECT, 0},
    {"shared.batch", BENCH_CHOLESKY, 32, 10000, 1, SHARED, CUDA_DIRECT, 0},
    {"shared.round-trip", BENCH_CHOLESKY, 8, 1, 1, SHARED, CUDA_DIRECT, 0},
    {"kept.matmul", BENCH_MATMUL, 16384, 1, 1, KEPT, CUDA_DIRECT, RATE_OF_097},
    {"kept.cholesky", BENCH_CHOLESKY, 16384, 1, 1, KEPT, CUDA_DIRECT, 1.03},
    {"kept.cholesky-col", BENCH_CHOLESKY, 16384, 1, 1, KEPT_BY_COLUMNS, CUDA_DIRECT, 1.03},
    {"kept.solve", BENCH_SOLVE, 8192, 1, 1, KEPT, CUDA_DIRECT, RATE_OF_097},
    {"kept.eigh", BENCH_EIGH, 4096, 1, 1, KEPT, CUDA_DIRECT, RATE_OF_097},
    {"kept.svd", BENCH_SVD, 4096, 1, 1, KEPT, CUDA_DIRECT, 1 / 2.0},
    {"batch.cholesky-12", BENCH_CHOLESKY, 12, 300000, 1, KEPT, CUDA_DIRECT, 1 / 3.0},
    {"batch.cholesky-32", BENCH_CHOLESKY, 32, 50000, 1, KEPT, CUDA_DIRECT, 1 / 3.0},
    {"batch.lu-12", BENCH_LU, 12, 300000, 1, KEPT, CUDA_DIRECT, 1 / 3.0},
    {"batch.lu-32", BENCH_LU, 32, 50000, 1, KEPT, CUDA_DIRECT, 1 / 3.0},
    {"batch.solve-12", BENCH_SOLVE, 12, 300000, 1, KEPT, CUDA_DIRECT, 1 / 3.0},
    {"batch.solve-32", BENCH_SOLVE, 32, 50000, 1, KEPT, CUDA_DIRECT, 1 / 3.0},
    {"memory.add", BENCH_ADD, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.add-mixed", BENCH_ADD_MIXED, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.exp", BENCH_EXP, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.transpose", BENCH_TRANSPOSE, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.flatten", BENCH_FLATTEN, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.sum", BENCH_SUM, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.column-sums", BENCH_COLUMN_SUMS, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.row-sums", BENCH_ROW_SUMS, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.norm", BENCH_NORM, 8192, 1, 16, KEPT, CUDA_COPY, 0},
    {"memory.sqdist", BENCH_SQDIST, 8192, 1, 16, KEPT, CUDA_COPY, 0},
};

#define COLUMNS \
    "row                          size   linalgd  baseline            ratio  quartiles    rounds  goal"

static const bench_contender *daemon_against(baseline which)
{
    return which == BARE_PUT ? &bench_put : which == BARE_GET ? &bench_get : &bench_daemon;
}

static const bench_contender *contender_for(baseline which, const bench_context *context)
{
    static const bench_contender *const on_host[] = {[OPENBLAS] = &bench_openblas,
                                                     [ECHO] = &bench_echo,
                                                     [BARE_PUT] = &bench_bare_put,
                                                     [BARE_GET] = &bench_bare_get,
                                                     [BARE_JOB] = &bench_bare_job};
    if (which < LAD_COUNT_OF(on_host))
        return on_host[which];
    const bench_cuda_module *cuda = bench_load(context->cuda_contenders, BENCH_CUDA_SYMBOL);
    return which == CUDA_COPY ? &cuda->copy : &cuda->direct;
}

/* Starts those of the row's two sides that are Python's. Gives the one that is absent, or NULL. */
static const bench_team *start_teams(baseline which, bench_team teams[2], const bench_context *context)
{
    if (which >= FLIGHT)
        teams[1] = bench_python_team(context, "flight", "Flight");
    if (which == FLIGHT_AGAINST_PYTHON)
        teams[0] = bench_python_team(context, "package", "linalgd");
    if (teams[1].size > 0 && !bench_team_start(&teams[1]))
        return &teams[1];
    if (teams[0].size > 0 && !bench_team_start(&teams[0])) {
        bench_team_end(&teams[1]);
        return &teams[0];
    }
    return NULL;
}

static void print_row(const table_row *row, const char *baseline_name, const bench_race_result *result)
{
    char size[32];
    if (row->count > 1)
        snprintf(size, sizeof size, "%d x %d", row->count, row->n);
    else
        snprintf(size, sizeof size, "%d", row->n);
    printf("%-22s %10s %9s %9s %-8s %7.3f %6.3f-%-6.3f %5d  ", row->name, size,
           bench_format_time(result->seconds[0]).text, bench_format_time(result->seconds[1]).text,
           baseline_name, result->ratio, result->ratio_low, result->ratio_high, result->rounds);
}

static bench_outcome run_row(table_row row, const char *device, double seconds, const bench_context *context)
{
    bench_team teams[2] = {0};
    const bench_team *absent = start_teams(row.baseline, teams, context);
    if (absent)
        return bench_skip(row.name, absent);
    if (context->quick) {
        row.n = row.n < QUICK_ORDER ? row.n : QUICK_ORDER;
        row.count = row.count < QUICK_COUNT ? row.count : QUICK_COUNT;
    }
    static const bench_link links[] = {
        [SENT] = BENCH_TCP,      [SENT_ON_TLS] = BENCH_TLS, [SENT_ON_UNIX] = BENCH_UNIX,
        [SHARED] = BENCH_SHARED, [KEPT] = BENCH_TCP,        [KEPT_BY_COLUMNS] = BENCH_TCP};
    bench_problem problem;
    bench_problem_create(&problem, row.task, row.n, row.count);
    for (int i = 0; i < problem.input_count; i++)
        problem.column_major[i] |= row.inputs == KEPT_BY_COLUMNS;
    const bench_setup setup = {.problem = &problem,
                               .daemon = context->daemon,
                               .device = device,
                               .kept_on = row.inputs >= KEPT ? device : NULL,
                               .jobs = row.jobs,
                               .link = links[row.inputs],
                               .credentials = context->credentials};
    const bench_entrant entrants[2] = {
        teams[0].size > 0 ? bench_team_entrant(&teams[0], setup)
                          : (bench_entrant){daemon_against(row.baseline), setup},
        teams[1].size > 0 ? bench_team_entrant(&teams[1], setup)
                          : (bench_entrant){contender_for(row.baseline, context), setup}};
    const bench_race_result result =
        bench_race(entrants, seconds * context->pace, context->quick ? 1 : MIN_ROUNDS);
    bench_record(context, &problem, &result, teams[1].total.note);
    bench_problem_destroy(&problem);
    for (int i = 0; i < 2; i++)
        bench_team_end(&teams[i]);
    print_row(&row, entrants[1].contender ? entrants[1].contender->name : teams[1].name, &result);
    return bench_verdict(context, row.goal, result.ratio <= row.goal);
}

static const char *cpu_row_name(size_t row)
{
    return row < LAD_COUNT_OF(cpu_rows) ? cpu_rows[row].name : NULL;
}

static bench_outcome run_cpu_row(size_t row, const bench_context *context)
{
    return run_row(cpu_rows[row], "cpu", 4, context);
}

static const char *gpu_row_name(size_t row)
{
    return row < LAD_COUNT_OF(gpu_rows) ? gpu_rows[row].name : NULL;
}

static bench_outcome run_gpu_row(size_t row, const bench_context *context)
{
    return run_row(gpu_rows[row], BENCH_GPU, gpu_rows[row].goal > 0 ? 2 : 0.6, context);
}

const bench_group bench_cpu_rows = {
    .name = "cpu",
    .heading =
        "f64, over loopback TCP or TLS, a Unix socket or shared memory. A socket under TLS is OpenSSL's.\n"
        "Times are for one job; ratio is the daemon's over the baseline's.\n" COLUMNS,
    .row_limit_s = 900,
    .row_name = cpu_row_name,
    .run_row = run_cpu_row,
};

const bench_group bench_gpu_rows = {
    .name = "gpu",
    .heading =
        "the same on the GPU. `copy` moves on the device as many bytes as the op reads and writes.\n" COLUMNS,
    .needs_gpu = true,
    .row_limit_s = 120,
    .row_name = gpu_row_name,
    .run_row = run_gpu_row,
};
