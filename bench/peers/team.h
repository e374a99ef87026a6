/* Like workers that run side by side. Whatever goes wrong ends in bench_fail. */
#ifndef LAD_BENCH_PEERS_TEAM_H
#define LAD_BENCH_PEERS_TEAM_H

#include "bench/child.h"
#include "bench/contenders/contender.h"
#include "bench/peers/worker.h"

#define BENCH_MAX_WORKERS 16
#define BENCH_MAX_WORDS 8

typedef struct bench_team {
    const char *name;
    const char *command[BENCH_MAX_WORDS]; /* ends with NULL */
    int size;

    bench_child workers[BENCH_MAX_WORKERS];
    const bench_problem *problem;
    bench_report total; /* with the latest note and seconds */
} bench_team;

/* False if the workers are absent: then the note says why. */
bool bench_team_start(bench_team *team);
/* Returns once every worker is ready for the setup's problem, in place of any earlier one. */
void bench_team_assign(bench_team *team, const bench_setup *setup);
/* All work for about that long. Gives the time that passed, over the runs of all. */
double bench_team_work(bench_team *team, double seconds);
/* Has each do one more run, and checks its result. Gives the time of bench_seconds when the last came. */
double bench_team_check(const bench_team *team);
void bench_team_end(const bench_team *team);

#endif
