#include "bench/peers/team.h"

#include "bench/contenders/requests.h"
#include "bench/support.h"

#include <stdio.h>

/* The exit status of `env` for a program that it does not find. */
#define NOT_FOUND 127

static void require_alive(const bench_team *team, bool well)
{
    if (!well)
        bench_fail("a worker of %s has gone", team->name);
}

static bool hear(bench_team *team, int worker)
{
    bench_report report;
    if (!bench_receive(team->workers[worker].socket, &report, sizeof report))
        return false;
    report.runs = report.runs == BENCH_ABSENT ? BENCH_ABSENT : report.runs + team->total.runs;
    report.gpu_runs += team->total.gpu_runs;
    report.note[sizeof report.note - 1] = '\0';
    team->total = report;
    return true;
}

static void tell(const bench_team *team, int worker, const void *data, size_t bytes)
{
    require_alive(team, bench_send(team->workers[worker].socket, data, bytes));
}

static void order(const bench_team *team, int worker, bench_order_kind kind, double seconds)
{
    tell(team, worker, &(bench_order){kind, seconds}, sizeof(bench_order));
}

static void hear_all(bench_team *team)
{
    for (int w = 0; w < team->size; w++)
        require_alive(team, hear(team, w));
}

/* They are all told at once, since each may take a while to end. Gives the worst exit status. */
static int dismiss(const bench_team *team)
{
    int worst = 0;
    for (int w = 0; w < team->size; w++)
        shutdown(team->workers[w].socket, SHUT_WR);
    for (int w = 0; w < team->size; w++) {
        const int status = bench_child_end(&team->workers[w]);
        worst = status > worst ? status : worst;
    }
    return worst;
}

bool bench_team_start(bench_team *team)
{
    for (int w = 0; w < team->size; w++)
        team->workers[w] = bench_child_start(team->command, false);
    for (int w = 0; w < team->size; w++) {
        if (!hear(team, w)) {
            require_alive(team, dismiss(team) == NOT_FOUND);
            snprintf(team->total.note, sizeof team->total.note, "its interpreter is not installed");
            return false;
        }
        if (team->total.runs == BENCH_ABSENT) {
            dismiss(team);
            return false;
        }
    }
    return true;
}

void bench_team_assign(bench_team *team, const bench_setup *setup)
{
    const bench_problem *problem = team->problem = setup->problem;
    const lad_tensor *second = &problem->inputs[1];
    bench_assignment assignment = {.n = problem->n,
                                   .count = problem->count,
                                   .columns = second->data ? (int32_t)second->shape[second->rank - 1] : 0,
                                   .jobs = setup->jobs};
    snprintf(assignment.op, sizeof assignment.op, "%s", problem->op);
    snprintf(assignment.address, sizeof assignment.address, "%s", bench_address(setup));
    snprintf(assignment.token, sizeof assignment.token, "%s",
             bench_is_remote(setup) ? setup->daemon->token : "");
    snprintf(assignment.device, sizeof assignment.device, "%s", setup->device);
    for (int w = 0; w < team->size; w++) {
        order(team, w, BENCH_TAKE_PROBLEM, 0);
        tell(team, w, &assignment, sizeof assignment);
        for (int i = 0; i < problem->input_count; i++)
            tell(team, w, problem->inputs[i].data, lad_tensor_size(&problem->inputs[i]));
    }
    hear_all(team);
}

double bench_team_work(bench_team *team, double seconds)
{
    const int64_t before = team->total.runs;
    const double start = bench_seconds();
    for (int w = 0; w < team->size; w++)
        order(team, w, BENCH_WORK, seconds);
    hear_all(team);
    /* One worker's own clock leaves out the order's trip. Those of several would leave out their waits. */
    const double passed = team->size == 1 ? team->total.seconds : bench_seconds() - start;
    return passed / (double)(team->total.runs - before);
}

double bench_team_check(const bench_team *team)
{
    const lad_tensor *output = &team->problem->outputs[0];
    double came = 0;
    for (int w = 0; w < team->size; w++) {
        order(team, w, BENCH_SEND_RESULT, 0);
        require_alive(team, bench_receive(team->workers[w].socket, output->data, lad_tensor_size(output)));
        came = bench_seconds();
        bench_problem_check(team->problem, team->name);
    }
    return came;
}

void bench_team_end(const bench_team *team)
{
    const int status = dismiss(team);
    if (status != 0)
        bench_fail("a worker of %s ended with status %d", team->name, status);
}
