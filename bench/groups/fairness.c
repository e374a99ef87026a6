/* What two users get of one device while it is saturated. */
#include "bench/groups/group.h"
#include "bench/load.h"
#include "bench/support.h"

#include <math.h>
#include <stdio.h>

#define QUICK_ORDER 48
#define SHARE_TOLERANCE 0.1
#define MANY_CONNECTIONS 8
#define FEW_CONNECTIONS 2
/* Enough to keep a lane of long jobs busy. */
#define LONG_DEPTH 2
/* So that one job more or less moves a ratio by little. */
#define LEAST_JOBS 40

#define SHORT_ORDER 200
#define SHORT_GOAL 0.05
#define SHORT_PAUSE_SECONDS 0.001
#define LEAST_SAMPLES 200
#define MAX_SAMPLES 20000
#define LEAST_LONG_JOBS 3

enum { MID_SHARES, WIDE_SHARES, SHORT_JOBS, ROW_COUNT };
enum { LIGHT, HEAVY, USER_COUNT };

typedef struct venue {
    const char *device;
    /* Mid-size jobs go to a device's workers for short work, and the others to those for long work. */
    int orders[ROW_COUNT];
    double seconds;
    double most_short_seconds; /* if not 0, the goal for short jobs in place of SHORT_GOAL */
} venue;

static const venue cpu = {"cpu", {240, 1000, 4000}, 4, 0}, gpu = {BENCH_GPU, {3072, 6000, 16384}, 1, 0.005};

static const char *row_name(size_t row)
{
    static const char *const names[ROW_COUNT] = {"shares-mid", "shares-wide", "short-beside-long"};
    return row < ROW_COUNT ? names[row] : NULL;
}

static bench_setup setup_of(int user, const bench_problem *problem, const venue *on,
                            const bench_context *context)
{
    return (bench_setup){.problem = problem,
                         .daemon = context->daemon,
                         .device = on->device,
                         .jobs = 1,
                         .link = user == HEAVY ? BENCH_UNIX : BENCH_TCP};
}

typedef struct usage_sum {
    double seconds[USER_COUNT], jobs[USER_COUNT];
} usage_sum;

static void add_usage(usage_sum *sum, const bench_user_load loads[USER_COUNT], double sign)
{
    for (int user = 0; user < USER_COUNT; user++) {
        sum->seconds[user] += sign * bench_load_usage(&loads[user]).busy_seconds;
        sum->jobs[user] += sign * (double)loads[user].done;
    }
}

static bench_outcome run_shares(size_t row, const bench_problem *problem, const venue *on,
                                const bench_context *context)
{
    bench_user_load loads[USER_COUNT];
    bench_load_open(&loads[LIGHT], setup_of(LIGHT, problem, on, context), MANY_CONNECTIONS);
    bench_load_open(&loads[HEAVY], setup_of(HEAVY, problem, on, context), FEW_CONNECTIONS);
    const bench_usage heavy = bench_load_usage(&loads[HEAVY]);
    if (heavy.weight != BENCH_HEAVY_WEIGHT * bench_load_usage(&loads[LIGHT]).weight)
        bench_fail("this account needs a name other than tester, to have a weight of its own");
    /* Either user alone has several jobs for each worker, so neither runs dry while replies travel. */
    const int depth = row == MID_SHARES ? 4 * heavy.workers : 2 * LONG_DEPTH;
    const double seconds = on->seconds * context->pace;

    /* A user who arrives has some credit, which is spent before the count begins. */
    bench_loads_run(loads, USER_COUNT, depth, bench_seconds() + seconds / 2);
    usage_sum got = {0};
    add_usage(&got, loads, -1);
    const int64_t enough = loads[LIGHT].done + (context->quick ? 1 : LEAST_JOBS);
    const double latest = bench_seconds() + 4 * fmax(seconds, 1);
    do
        bench_loads_run(loads, USER_COUNT, depth, bench_seconds() + seconds);
    while (loads[LIGHT].done < enough && bench_seconds() < latest);
    add_usage(&got, loads, 1);
    for (int user = 0; user < USER_COUNT; user++)
        bench_load_close(&loads[user]);

    const double by_time = got.seconds[HEAVY] / got.seconds[LIGHT],
                 by_jobs = got.jobs[HEAVY] / got.jobs[LIGHT];
    printf("%-18s %6d  device time %s : %s = 1 : %.2f, jobs %.0f : %.0f = 1 : %.2f  ", row_name(row),
           problem->n, bench_format_time(got.seconds[LIGHT]).text, bench_format_time(got.seconds[HEAVY]).text,
           by_time, got.jobs[LIGHT], got.jobs[HEAVY], by_jobs);
    const double error =
        bench_worse(fabs(by_time / BENCH_HEAVY_WEIGHT - 1), fabs(by_jobs / BENCH_HEAVY_WEIGHT - 1));
    return bench_verdict(context, BENCH_HEAVY_WEIGHT, error <= SHARE_TOLERANCE);
}

static double time_job(lad_conn *conn, const lad_request *request)
{
    lad_error err;
    const double start = bench_seconds();
    bench_require(lad_run(conn, request, NULL, &err), &err);
    return bench_seconds() - start;
}

static bench_outcome run_short_jobs(const bench_problem *long_problem, const venue *on,
                                    const bench_context *context)
{
    bench_user_load load;
    bench_load_open(&load, setup_of(HEAVY, long_problem, on, context), 1);
    const double first = time_job(load.conns[0], load.request);
    const double alone = fmin(first, time_job(load.conns[0], load.request));

    bench_problem problem;
    bench_problem_create(&problem, BENCH_MATMUL, context->quick ? QUICK_ORDER : SHORT_ORDER, 1);
    const bench_setup setup = setup_of(LIGHT, &problem, on, context);
    lad_conn *conn = bench_connect(&setup);
    lad_request *request = bench_new_request(&setup, 0);
    time_job(conn, request);
    bench_problem_fill_nan(&problem);

    static double samples[MAX_SAMPLES];
    const double start = bench_seconds(),
                 seconds = fmax(on->seconds * context->pace, LEAST_LONG_JOBS * alone);
    const int least = context->quick ? 2 : LEAST_SAMPLES;
    int count = 0;
    while (count < MAX_SAMPLES &&
           bench_seconds() < start + (count < least ? 4 * fmax(seconds, 1) : seconds)) {
        bench_loads_run(&load, 1, LONG_DEPTH, bench_seconds() + SHORT_PAUSE_SECONDS);
        samples[count++] = time_job(conn, request);
    }
    const int long_jobs = (int)load.done;
    bench_load_close(&load);
    bench_problem_check(&problem, "linalgd");
    lad_request_free(request);
    lad_conn_close(conn);
    bench_problem_destroy(&problem);

    const double tail = bench_quantile(samples, count, 0.99);
    printf("%-18s %6d  %d short beside %d long: median %s, p99 %s / %s = %.4f  ", row_name(SHORT_JOBS),
           long_problem->n, count, long_jobs, bench_format_time(bench_quantile(samples, count, 0.5)).text,
           bench_format_time(tail).text, bench_format_time(alone).text, tail / alone);
    const double goal = on->most_short_seconds > 0 ? on->most_short_seconds / alone : SHORT_GOAL;
    return bench_verdict(context, goal, tail < goal * alone);
}

static bench_outcome run_row(size_t row, const venue *on, const bench_context *context)
{
    bench_problem problem;
    bench_problem_create(&problem, BENCH_MATMUL, context->quick ? QUICK_ORDER : on->orders[row], 1);
    const bench_outcome outcome =
        row == SHORT_JOBS ? run_short_jobs(&problem, on, context) : run_shares(row, &problem, on, context);
    bench_problem_destroy(&problem);
    return outcome;
}

static bench_outcome run_cpu_row(size_t row, const bench_context *context)
{
    return run_row(row, &cpu, context);
}

static bench_outcome run_gpu_row(size_t row, const bench_context *context)
{
    return run_row(row, &gpu, context);
}

const bench_group bench_cpu_fairness = {
    .name = "cpu.fair",
    .heading =
        "two users' f64 products of the order given. Shares: weights 1 and 3, on 8 and 2\n"
        "connections; both ratios must be within 10% of the goal. Short beside long: a 200 x 200 product\n"
        "over TCP beside the other user's endless long ones, over the time of a long one alone.",
    .row_limit_s = 300,
    .row_name = row_name,
    .run_row = run_cpu_row,
};

const bench_group bench_gpu_fairness = {
    .name = "gpu.fair",
    .heading =
        "two users' f64 products on the GPU. Shares of weights 1 and 3, on 8 and 2 connections;\n"
        "and a 200 x 200 product over TCP beside endless long ones, over the time of a long one alone.\n"
        "The goal for that is 5 ms.",
    .needs_gpu = true,
    .row_limit_s = 60,
    .row_name = row_name,
    .run_row = run_gpu_row,
};
