/* How long a bystander waits while another user's many connections list many names. Each row has a daemon of
 * its own. */
#include "bench/contenders/requests.h"
#include "bench/groups/group.h"
#include "bench/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#define CONNECTIONS 64
#define NAMES 100000
#define QUICK_NAMES 1500
#define PAGE_NAMES 1000
#define PUTS_PER_WAIT 1000
#define SMALL_ORDER 8
#define PAUSE_NS 200000
#define MAX_SAMPLES 1000000
#define GOAL_MS 10

enum { WHOLE, PAGES, ROW_COUNT };

static const char *row_name(size_t row)
{
    static const char *const names[ROW_COUNT] = {"list-whole", "list-pages"};
    return row < ROW_COUNT ? names[row] : NULL;
}

typedef struct listers {
    lad_conn *conns[CONNECTIONS];
    bool in_pages;
    size_t names;
    atomic_bool done;
} listers;

static void keep_names(lad_conn *conn, size_t count)
{
    double one = 1;
    const lad_tensor tensor = lad_vector(LAD_F64, 1, &one);
    for (size_t left = count; left-- > 0;) {
        char name[32];
        lad_error err;
        snprintf(name, sizeof name, "@%09zu", left);
        lad_request *put = lad_request_new_put(name, &tensor);
        bench_require(
            left % PUTS_PER_WAIT ? lad_submit(conn, put, NULL, &err) : lad_run(conn, put, NULL, &err), &err);
        lad_request_free(put);
    }
}

static lad_job *ask(lad_conn *conn, bool in_pages, const lad_job *previous)
{
    lad_request *request =
        in_pages ? lad_request_new_list_page(previous, PAGE_NAMES) : lad_request_new_list();
    lad_job *job;
    lad_error err;
    bench_require(lad_submit(conn, request, &job, &err), &err);
    lad_request_free(request);
    return job;
}

/* Every connection has a request open until it has all the names. */
static void *list_all(void *context)
{
    listers *self = context;
    /* Parsing the replies is not the daemon's work, and must not take a core from it or from the bystander.
     */
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    lad_job *jobs[CONNECTIONS];
    size_t seen[CONNECTIONS] = {0};
    for (int c = 0; c < CONNECTIONS; c++)
        jobs[c] = ask(self->conns[c], self->in_pages, NULL);
    for (int c = 0, left = CONNECTIONS; left > 0; c = (c + 1) % CONNECTIONS) {
        lad_job *job = jobs[c];
        lad_error err;
        if (!job)
            continue;
        bench_require(lad_job_wait(job, -1, &err), &err);
        seen[c] += lad_value_count(lad_value_find(lad_job_value(job), "tensors"));
        jobs[c] = lad_value_find(lad_job_value(job), "next") ? ask(self->conns[c], true, job) : NULL;
        lad_job_free(job);
        if (!jobs[c] && seen[c] != self->names)
            bench_fail("a list has %zu names, not %zu", seen[c], self->names);
        left -= !jobs[c];
    }
    self->done = true;
    return NULL;
}

/* Runs small jobs until the lists are done, and gives how many. */
static int stand_by(const lad_private_daemon *daemon, listers *others, double *waits)
{
    bench_problem problem;
    bench_problem_create(&problem, BENCH_CHOLESKY, SMALL_ORDER, 1);
    const bench_setup setup = {
        .problem = &problem, .daemon = daemon, .device = "cpu", .jobs = 1, .link = BENCH_TCP};
    lad_conn *conn = bench_connect(&setup);
    lad_request *request = bench_new_request(&setup, 0);
    lad_error err;
    bench_require(lad_run(conn, request, NULL, &err), &err);
    bench_problem_fill_nan(&problem);
    pthread_t thread;
    if (pthread_create(&thread, NULL, list_all, others) != 0)
        bench_fail("cannot start a thread");
    int count = 0;
    do {
        const double start = bench_seconds();
        bench_require(lad_run(conn, request, NULL, &err), &err);
        waits[count++] = bench_seconds() - start;
        nanosleep(&(struct timespec){0, PAUSE_NS}, NULL);
    } while (!others->done && count < MAX_SAMPLES);
    pthread_join(thread, NULL);
    bench_problem_check(&problem, "linalgd");
    lad_request_free(request);
    lad_conn_close(conn);
    bench_problem_destroy(&problem);
    return count;
}

static bench_outcome run_row(size_t row, const bench_context *context)
{
    lad_private_daemon daemon;
    if (!lad_private_daemon_start(&daemon, context->has_gpu ? "cpu" : "auto", NULL))
        bench_fail("the daemon did not start");
    listers others = {.in_pages = row == PAGES, .names = context->quick ? QUICK_NAMES : NAMES};
    for (int c = 0; c < CONNECTIONS; c++)
        others.conns[c] = bench_connect(&(bench_setup){.daemon = &daemon, .link = BENCH_UNIX});
    keep_names(others.conns[0], others.names);

    double *waits = bench_allocate(MAX_SAMPLES * sizeof *waits);
    const double start = bench_seconds();
    const int count = stand_by(&daemon, &others, waits);
    const double seconds = bench_seconds() - start, longest = bench_quantile(waits, count, 1);
    printf("%-12s %7zu %9s %7d %9s %9s %9s  ", row_name(row), others.names, bench_format_time(seconds).text,
           count, bench_format_time(bench_quantile(waits, count, 0.5)).text,
           bench_format_time(bench_quantile(waits, count, 0.99)).text, bench_format_time(longest).text);
    free(waits);
    for (int c = 0; c < CONNECTIONS; c++)
        lad_conn_close(others.conns[c]);
    if (lad_private_daemon_stop(&daemon) != 0)
        bench_fail("the daemon ended badly");
    return bench_verdict(context, GOAL_MS, longest * 1000 < GOAL_MS);
}

const bench_group bench_name_rows = {
    .name = "cpu.names",
    .heading =
        "64 connections of one user each list all of that user's names, while another user runs 8 x 8 jobs\n"
        "over TCP. The goal bounds the longest of those, in ms.\n"
        "row            names all lists    jobs    median       p99   longest  goal",
    .row_limit_s = 120,
    .row_name = row_name,
    .run_row = run_row,
};
