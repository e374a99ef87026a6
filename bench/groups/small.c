/* Kept batches of small matrices at every order: a daemon with one thread against a loop over OpenBLAS. */
#include "bench/contenders/requests.h"
#include "bench/groups/group.h"
#include "bench/groups/small_batch.h"
#include "bench/support.h"

#include <math.h>
#include <omp.h>
#include <sched.h>

/* The first input has about this size, so the operands do not fit a core's own caches. */
#define INPUT_BYTES (4 << 20)
#define MAX_COUNT 32768
#define QUICK_COUNT 19
#define ORDER_SECONDS 0.1
#define MIN_ROUNDS 5
#define MAX_ROUNDS 99
#define SQUARE 0

static const struct small_op {
    const char *label, *op;
    bench_task task;
    int columns;
} ops[] = {
    {"cholesky", "cholesky", BENCH_CHOLESKY, SQUARE},
    {"triangular_solve", "triangular_solve", BENCH_TRIANGULAR_SOLVE, 1},
    {"triangular_solve-8", "triangular_solve", BENCH_TRIANGULAR_SOLVE, 8},
    {"cholesky_solve", "cholesky_solve", BENCH_CHOLESKY_SOLVE, 1},
    {"cholesky_solve-8", "cholesky_solve", BENCH_CHOLESKY_SOLVE, 8},
    {"solve", "solve", BENCH_SOLVE, 1},
    {"solve-8", "solve", BENCH_SOLVE, 8},
    {"inv", "inv", BENCH_INV, SQUARE},
    {"matmul", "matmul", BENCH_MATMUL, SQUARE},
};

static lad_dtype dtype_of(size_t row)
{
    return row % 2 ? LAD_F64 : LAD_F32;
}

static const char *row_name(size_t row)
{
    static char name[48];
    if (row >= 2 * LAD_COUNT_OF(ops))
        return NULL;
    snprintf(name, sizeof name, "%s.%s", ops[row / 2].label, lad_dtype_label(dtype_of(row)));
    return name;
}

static double goal_at(bench_task task, int n)
{
    if (task == BENCH_CHOLESKY)
        return n <= 8 ? 4 : 2;
    return n <= 4 ? 3 : 1.5;
}

static lad_request *keep_inputs(lad_conn *conn, const char *op, const bench_small_batch *batch)
{
    lad_error err;
    lad_request *request = lad_request_new(op);
    bench_require(lad_put(conn, "a", &batch->a, &err), &err);
    lad_request_input_name(request, "a");
    if (batch->b.data) {
        bench_require(lad_put(conn, "b", &batch->b, &err), &err);
        lad_request_input_name(request, "b");
    }
    lad_request_keep(request, "x");
    return request;
}

/* From sending the job to having its reply, or without a connection the loop's time. As in the other rows,
 * runs that are not timed come first: each side meets the caches as it left them, not as the other did. */
static double take_sample(lad_conn *conn, const lad_request *request, const bench_small_batch *batch)
{
    lad_error err;
    double start = 0;
    /* A kept output is made while the last one still exists, so the daemon goes between two buffers. */
    const int runs = conn ? 2 : 1;
    for (int run = 0; run < 2 * runs; run++) {
        if (run == runs)
            start = bench_seconds();
        if (conn)
            bench_require(lad_run(conn, request, NULL, &err), &err);
        else
            bench_small_batch_loop(batch);
    }
    return (bench_seconds() - start) / runs;
}

/* The part of a job's time that is the op's own. The rest is the round trip and the hand-overs of its slices.
 */
static double computing_share(lad_conn *conn, const lad_request *request)
{
    double shares[MIN_ROUNDS];
    for (int round = 0; round < MIN_ROUNDS; round++) {
        lad_error err;
        lad_job *job;
        const double start = bench_seconds();
        bench_require(lad_run(conn, request, &job, &err), &err);
        shares[round] = 1e-6 * (double)lad_job_time_us(job, "compute") / (bench_seconds() - start);
        lad_job_free(job);
    }
    return bench_quantile(shares, MIN_ROUNDS, 0.5);
}

/* Neither side has a team of threads that would have to settle, so the turns follow each other at once. */
static bench_race_result race(lad_conn *conn, const lad_request *request, const bench_small_batch *batch,
                              double seconds)
{
    double times[2][MAX_ROUNDS], ratios[MAX_ROUNDS];
    int round = 0;
    for (const double end = bench_seconds() + seconds;
         round < MIN_ROUNDS || (round < MAX_ROUNDS && bench_seconds() < end); round++) {
        times[0][round] = take_sample(conn, request, batch);
        times[1][round] = take_sample(NULL, request, batch);
        ratios[round] = times[0][round] / times[1][round];
    }

    lad_error err;
    lad_tensor result = batch->out;
    bench_small_batch_check(batch, "OpenBLAS");
    bench_require(lad_get(conn, "x", &result, &err), &err);
    bench_small_batch_check(batch, "linalgd");
    return (bench_race_result){{bench_quantile(times[0], round, 0.5), bench_quantile(times[1], round, 0.5)},
                               bench_quantile(ratios, round, 0.5),
                               bench_quantile(ratios, round, 0.25),
                               bench_quantile(ratios, round, 0.75),
                               round};
}

static double speed_up_at(int n, size_t row, lad_conn *conn, const bench_context *context)
{
    const struct small_op *op = &ops[row / 2];
    const int count = (int)fmin(context->quick ? QUICK_COUNT : MAX_COUNT,
                                INPUT_BYTES / ((double)n * n * (double)lad_dtype_bytes(dtype_of(row))));
    const bench_small_batch batch =
        bench_small_batch_create(op->task, dtype_of(row), n, op->columns == SQUARE ? n : op->columns, count);
    lad_request *request = keep_inputs(conn, op->op, &batch);
    const bench_race_result result =
        race(conn, request, &batch, context->quick ? 0 : ORDER_SECONDS * context->pace);
    char note[48];
    snprintf(note, sizeof note, "goal %g; computing %.0f%%", goal_at(op->task, n),
             100 * computing_share(conn, request));
    lad_request_free(request);
    bench_record(context, &(bench_problem){.n = n, .count = count}, &result, note);
    bench_small_batch_destroy(&batch);
    return 1 / result.ratio;
}

/* Gives the cores that this thread had. A daemon that it starts inherits the one core, so the client's and
 * the event loop's work all count against it, and neither side's operands are in another core's cache. */
static cpu_set_t keep_to_one_core(void)
{
    cpu_set_t before, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_getaffinity(0, sizeof before, &before) != 0 || sched_setaffinity(0, sizeof one, &one) != 0)
        bench_fail("cannot keep to one core");
    return before;
}

static bench_outcome run_row(size_t row, const bench_context *context)
{
    const cpu_set_t cores = keep_to_one_core();
    lad_private_daemon daemon;
    if (!lad_private_daemon_start(&daemon, "cpu", "[daemon]\ncpu_threads = 1\n"))
        bench_fail("the daemon with one thread did not start");
    lad_conn *conn = bench_connect(&(bench_setup){.daemon = &daemon, .link = BENCH_UNIX});
    const int threads = omp_get_max_threads();
    omp_set_num_threads(1);

    printf("%-24s", row_name(row));
    int closest = 1;
    double speed_up[BENCH_SMALL_MAX_ORDER + 1];
    const bench_task task = ops[row / 2].task;
    for (int n = 1; n <= BENCH_SMALL_MAX_ORDER; n += context->quick ? 10 : 1) {
        speed_up[n] = speed_up_at(n, row, conn, context);
        if (speed_up[n] / goal_at(task, n) < speed_up[closest] / goal_at(task, closest))
            closest = n;
        if (n % 4 == 0)
            printf(" %5.1f", speed_up[n]);
    }
    omp_set_num_threads(threads);
    lad_conn_close(conn);
    if (lad_private_daemon_stop(&daemon) != 0)
        bench_fail("the daemon with one thread ended badly");
    if (sched_setaffinity(0, sizeof cores, &cores) != 0)
        bench_fail("cannot have the other cores back");
    printf("   n = %2d: %5.2f  ", closest, speed_up[closest]);
    return bench_verdict(context, goal_at(task, closest), speed_up[closest] >= goal_at(task, closest));
}

const bench_group bench_small_rows = {
    .name = "cpu.small",
    .heading =
        "kept batches on one thread, as times the speed of a loop over OpenBLAS, at every order up to 32\n"
        "(the client, the daemon and the loop share one core; a solve has one right-hand side, or 8)\n"
        "row                        n=4     8    12    16    20    24    28    32   least margin   goal",
    .row_limit_s = 120,
    .row_name = row_name,
    .run_row = run_row,
};
