/* What a user on the CPU feels of a neighbour's long jobs, and how soon such a job ends when cancelled. */
#include "bench/contenders/requests.h"
#include "bench/groups/group.h"
#include "bench/support.h"
#include "protocol/ops/table.h"

#include <stdio.h>
#include <unistd.h>

#define QUICK_ORDER 200
#define SECONDS 1.5
#define ROUNDS 5
/* More long jobs than can end while they are watched. */
#define QUEUED_JOBS 64
#define CANCELS 8
#define CANCEL_GOAL_SECONDS 0.25

static const struct share_row {
    const char *name;
    const char *op; /* the neighbour's */
    int order;
    bench_task own_task; /* BENCH_TRANSFER is a download that must be transposed */
    int own_order, own_weight;
    double goal;
} share_rows[] = {
    {"solve-beside-eig", "eig", 3000, BENCH_SOLVE, 600, 1, 0.45},
    {"get-beside-eig", "eig", 3000, BENCH_TRANSFER, 1500, 1, 0.45},
    {"small-beside-eig", "eig", 3000, BENCH_SOLVE, 150, 1, 0.45},
    {"weight-100", "matmul", 4000, BENCH_SOLVE, 600, 100, 0.8},
    {"weight-100-small", "matmul", 4000, BENCH_SOLVE, 150, 100, 0.8},
};

static const struct cancel_row {
    const char *name, *op;
    int order, inputs;
} cancel_rows[] = {
    {"matmul", "matmul", 6000, 2}, {"cholesky", "cholesky", 8000, 1}, {"solve", "solve", 6000, 2},
    {"qr", "qr", 4000, 1},         {"eigh", "eigh", 3000, 1},         {"eig", "eig", 2000, 1},
    {"svd", "svd", 2500, 1},       {"lstsq", "lstsq", 3000, 2},       {"sqdist", "sqdist", 3000, 2},
};

static void run_and_free(lad_conn *conn, lad_request *request, const char *keep)
{
    lad_error err;
    lad_request_keep(request, keep);
    bench_require(lad_run(conn, request, NULL, &err), &err);
    lad_request_free(request);
}

/* Keeps a random matrix as "a", whose diagonal makes it definite. Gives the request of a job on it. */
static lad_request *new_long_job(lad_conn *conn, const char *op, int order, int inputs)
{
    lad_request *request = lad_request_new("random");
    lad_request_option_ints(request, "shape", (int64_t[]){order, order}, 2);
    lad_request_option_string(request, "distribution", "uniform");
    run_and_free(conn, request, "a");
    request = lad_request_new("add_diagonal");
    lad_request_input_name(request, "a");
    lad_request_input_int(request, order);
    run_and_free(conn, request, "a");

    request = lad_request_new(op);
    lad_request_device(request, "cpu");
    for (int i = 0; i < inputs; i++)
        lad_request_input_name(request, "a");
    const lad_op *row = lad_op_find(lad_text_of(op));
    lad_options defaults;
    lad_options_decode(row, NULL, &defaults, NULL);
    for (int o = 0; o < lad_op_output_count(row, &defaults); o++)
        lad_request_keep(request, (char[]){(char)('x' + o), 0});
    return request;
}

static int64_t count_running(lad_conn *conn)
{
    lad_job *job;
    lad_error err;
    bench_require(lad_daemon_status(conn, &job, &err), &err);
    const int64_t count =
        lad_value_int(lad_value_find(lad_value_find(lad_job_value(job), "jobs"), "running"));
    lad_job_free(job);
    return count;
}

static double jobs_per_second(lad_conn *conn, const lad_request *request, double seconds)
{
    lad_error err;
    const double start = bench_seconds();
    int count = 0;
    for (; count == 0 || bench_seconds() < start + seconds; count++)
        bench_require(lad_run(conn, request, NULL, &err), &err);
    return count / (bench_seconds() - start);
}

static double rate_beside(lad_conn *conn, const lad_request *request, lad_conn *neighbour,
                          const lad_request *long_job, const bench_context *context)
{
    lad_job *jobs[QUEUED_JOBS];
    lad_error err;
    for (int i = 0; i < QUEUED_JOBS; i++)
        bench_require(lad_submit(neighbour, long_job, &jobs[i], &err), &err);
    lad_job_wait(jobs[0], context->quick ? 1 : 300, NULL);
    /* A user who arrives has some credit, which is spent before the count begins. */
    jobs_per_second(conn, request, SECONDS * context->pace / 8);
    const double rate = jobs_per_second(conn, request, SECONDS * context->pace);
    for (int i = QUEUED_JOBS; i-- > 0;) {
        lad_job_cancel(jobs[i], NULL);
        if (lad_job_wait(jobs[i], -1, &err) != LAD_CANCELLED && i == QUEUED_JOBS - 1 && !context->quick)
            bench_fail("the neighbour ran out of work: %s", err.message);
        lad_job_free(jobs[i]);
    }
    return rate;
}

static const char *share_name(size_t row)
{
    return row < LAD_COUNT_OF(share_rows) ? share_rows[row].name : NULL;
}

static bench_outcome run_share(size_t index, const bench_context *context)
{
    const struct share_row *row = &share_rows[index];
    lad_private_daemon daemon;
    char config[64];
    snprintf(config, sizeof config, "[user tester]\nweight = %d\n", row->own_weight);
    if (!lad_private_daemon_start(&daemon, "cpu", config))
        bench_fail("the daemon did not start");

    bench_problem problem;
    bench_problem_create(&problem, row->own_task, context->quick ? QUICK_ORDER : row->own_order, 1);
    const bench_setup own = {.problem = &problem,
                             .daemon = &daemon,
                             .device = "cpu",
                             .kept_on = "cpu",
                             .jobs = 1,
                             .link = BENCH_TCP};
    lad_conn *conn = bench_connect(&own),
             *neighbour = bench_connect(&(bench_setup){.daemon = &daemon, .link = BENCH_UNIX});
    bench_keep_inputs(conn, &own);
    const bool downloads = row->own_task == BENCH_TRANSFER;
    lad_request *request = downloads ? lad_request_new_get("a") : bench_new_request(&own, 0);
    if (downloads)
        lad_request_output(request, &problem.outputs[0]);
    lad_request *long_job = new_long_job(neighbour, row->op, context->quick ? QUICK_ORDER : row->order,
                                         strcmp(row->op, "matmul") == 0 ? 2 : 1);

    const double seconds = SECONDS * context->pace;
    const int rounds = context->quick ? 1 : ROUNDS;
    double alone[ROUNDS + 1], shares[ROUNDS];
    jobs_per_second(conn, request, seconds / 2);
    alone[0] = jobs_per_second(conn, request, seconds / 2);
    for (int r = 0; r < rounds; r++) {
        const double beside = rate_beside(conn, request, neighbour, long_job, context);
        alone[r + 1] = jobs_per_second(conn, request, seconds / 2);
        shares[r] = 2 * beside / (alone[r] + alone[r + 1]);
    }
    const double share = bench_quantile(shares, rounds, 0.5);

    if (!downloads)
        bench_fetch_outputs(conn, &own);
    bench_problem_check(&problem, "linalgd");
    printf("%-18s %4d beside %-6s %4d  %6.0f a second alone, and %.3f of that (%.3f-%.3f)  ", row->name,
           problem.n, row->op, row->order, bench_quantile(alone, rounds + 1, 0.5), share, shares[0],
           shares[rounds - 1]);
    lad_request_free(request);
    lad_request_free(long_job);
    lad_conn_close(conn);
    lad_conn_close(neighbour);
    bench_problem_destroy(&problem);
    if (lad_private_daemon_stop(&daemon) != 0)
        bench_fail("the daemon did not end well");
    return bench_verdict(context, row->goal, share >= row->goal);
}

static const char *cancel_name(size_t row)
{
    return row < LAD_COUNT_OF(cancel_rows) ? cancel_rows[row].name : NULL;
}

static bench_outcome run_cancel(size_t index, const bench_context *context)
{
    const struct cancel_row *row = &cancel_rows[index];
    lad_conn *conn = bench_connect(&(bench_setup){.daemon = context->daemon, .link = BENCH_UNIX});
    lad_request *request =
        new_long_job(conn, row->op, context->quick ? QUICK_ORDER : row->order, row->inputs);
    const double whole = 1 / jobs_per_second(conn, request, 0);
    const int cancels = context->quick ? 1 : CANCELS;
    double delays[CANCELS];
    for (int i = 0; i < cancels; i++) {
        lad_job *job;
        lad_error err;
        bench_require(lad_submit(conn, request, &job, &err), &err);
        lad_job_wait(job, (int64_t)(1000 * whole * (i + 0.5) / (CANCELS + 1)), NULL);
        const double start = bench_seconds();
        lad_job_cancel(job, NULL);
        while (count_running(conn) > 0)
            usleep(500);
        delays[i] = bench_seconds() - start;
        lad_job_free(job);
    }
    lad_request_free(request);
    lad_conn_close(conn);
    const double worst = bench_quantile(delays, cancels, 1);
    printf("%-10s %5d  of %9s: median %9s, worst %9s  ", row->name, row->order, bench_format_time(whole).text,
           bench_format_time(bench_quantile(delays, cancels, 0.5)).text, bench_format_time(worst).text);
    return bench_verdict(context, CANCEL_GOAL_SECONDS, worst <= CANCEL_GOAL_SECONDS);
}

const bench_group bench_neighbour_rows = {
    .name = "cpu.neighbour",
    .heading =
        "a user who waits for each answer, on kept f64 matrices over TCP, beside a neighbour of\n"
        "weight 1 with a queue of long jobs. The figure is the share of their rate alone that they keep.",
    .row_limit_s = 120,
    .row_name = share_name,
    .run_row = run_share,
};

const bench_group bench_cancel_rows = {
    .name = "cpu.cancel",
    .heading = "the time from a cancel until no worker has the job, at eight moments spread over its run.",
    .row_limit_s = 300,
    .row_name = cancel_name,
    .run_row = run_cancel,
};
