#include "bench/load.h"

#include "bench/support.h"

#include <math.h>
#include <poll.h>

void bench_load_open(bench_user_load *load, bench_setup setup, int connections)
{
    setup.kept_on = setup.device;
    setup.user_wide = true;
    *load = (bench_user_load){.setup = setup,
                              .request = bench_new_request(&setup, 0),
                              .control = bench_connect(&setup),
                              .connections = connections};
    bench_keep_inputs(load->control, &setup);
    for (int c = 0; c < connections; c++)
        load->conns[c] = bench_connect(&setup);
}

static void reap(bench_user_load *load, int c, int64_t timeout_ms)
{
    for (; load->in_flight[c] > 0; load->in_flight[c]--, load->done++) {
        lad_job *job;
        lad_error err;
        const lad_status status = lad_conn_wait_any(load->conns[c], timeout_ms, &job, &err);
        if (status == LAD_TIMED_OUT)
            return;
        bench_require(status, &err);
        bench_require(lad_job_wait(job, 0, &err), &err);
        lad_job_free(job);
    }
}

static struct pollfd top_up(bench_user_load *load, int c, int depth)
{
    reap(load, c, 0);
    for (; load->in_flight[c] < depth; load->in_flight[c]++) {
        lad_job *job; /* `reap` gets it back from the connection */
        lad_error err;
        bench_require(lad_submit(load->conns[c], load->request, &job, &err), &err);
    }
    return (struct pollfd){.fd = lad_conn_fd(load->conns[c]), .events = lad_conn_events(load->conns[c])};
}

void bench_loads_run(bench_user_load *loads, int count, int depth, double until)
{
    for (;;) {
        struct pollfd watches[BENCH_MAX_LOADS * BENCH_MAX_CONNECTIONS];
        nfds_t watched = 0;
        for (bench_user_load *load = loads; load < loads + count; load++)
            for (int c = 0; c < load->connections; c++)
                watches[watched++] = top_up(load, c, depth);
        const double left = until - bench_seconds();
        if (left <= 0)
            return;
        poll(watches, watched, (int)ceil(1000 * left));
    }
}

static const lad_value *entry_named(const lad_value *status, const char *list, const char *name)
{
    const lad_value *entries = lad_value_find(status, list);
    for (size_t i = 0; i < lad_value_count(entries); i++)
        if (strcmp(lad_value_string(lad_value_find(lad_value_at(entries, i), "name")), name) == 0)
            return lad_value_at(entries, i);
    bench_fail("status has no %s among its %s", name, list);
}

bench_usage bench_load_usage(const bench_user_load *load)
{
    lad_job *job;
    lad_error err;
    bench_require(lad_daemon_status(load->control, &job, &err), &err);
    const char *name = lad_value_string(lad_value_find(lad_conn_hello(load->control), "user"));
    const lad_value *user = entry_named(lad_job_value(job), "users", name);
    const lad_value *device = entry_named(lad_job_value(job), "devices", load->setup.device);
    const lad_value *share = entry_named(user, "devices", load->setup.device);
    const bench_usage usage = {.busy_seconds = 1e-6 * lad_value_real(lad_value_find(share, "busy_us")),
                               .weight = (int)lad_value_int(lad_value_find(user, "weight")),
                               .workers = (int)lad_value_int(lad_value_find(device, "workers"))};
    lad_job_free(job);
    return usage;
}

void bench_load_close(bench_user_load *load)
{
    for (int c = 0; c < load->connections; c++)
        reap(load, c, -1);
    bench_problem_fill_nan(load->setup.problem);
    bench_fetch_outputs(load->conns[0], &load->setup);
    bench_problem_check(load->setup.problem, "linalgd");
    for (int c = 0; c < load->connections; c++)
        lad_conn_close(load->conns[c]);
    bench_free_inputs(load->control, &load->setup);
    lad_conn_close(load->control);
    lad_request_free(load->request);
}
