/* The benchmark is a list of groups, each a list of rows that print their own lines. */
#ifndef LAD_BENCH_GROUPS_GROUP_H
#define LAD_BENCH_GROUPS_GROUP_H

#include "bench/peers/team.h"
#include "bench/race.h"

#include <stdio.h>

#define BENCH_GPU "cuda:0"
/* The daemon has two users: one of weight 1 on TCP, and this account, with this weight, on its Unix socket.
 */
#define BENCH_HEAVY_WEIGHT 3

typedef struct bench_context {
    const lad_private_daemon *daemon;
    const char *cuda_module, *cuda_contenders; /* paths */
    const char *python, *peer_script, *client_program;
    const char *credentials; /* as in bench_setup */
    const char *row;         /* the full name of the one that runs */
    FILE *details;           /* NULL unless asked for */
    bool has_gpu;
    bool quick;  /* tiny sizes, to see that rows work */
    double pace; /* scales the time that a row takes */
    lad_dtype sweep_dtype;
} bench_context;

typedef enum bench_outcome {
    BENCH_CHECKED, /* the results are right, and there is no goal to judge */
    BENCH_GOAL_MET,
    BENCH_GOAL_MISSED,
    BENCH_FAILED,
    BENCH_SKIPPED,
    BENCH_OUTCOME_COUNT
} bench_outcome;

/* Ends a row's line with the goal and the verdict. A quick run judges none. */
bench_outcome bench_verdict(const bench_context *context, double goal, bool met);
/* Adds a race of the daemon, first, and a baseline to the details, if they are asked for. `note` may be NULL.
 */
void bench_record(const bench_context *context, const bench_problem *problem, const bench_race_result *result,
                  const char *note);
#define BENCH_DETAILS_HEADER "row,n,count,linalgd_s,baseline_s,ratio,ratio_q1,ratio_q3,rounds,note\n"

/* One worker of peers/python/peer.py, which is yet to be started. */
bench_team bench_python_team(const bench_context *context, const char *module, const char *peer);
/* Prints the line of a row whose team is absent. */
bench_outcome bench_skip(const char *row, const bench_team *absent);

typedef struct bench_group {
    const char *name;
    const char *heading;
    bool needs_gpu;
    /* A row that takes longer at pace 1 has hung. */
    unsigned row_limit_s;
    /* NULL past the last row. */
    const char *(*row_name)(size_t row);
    bench_outcome (*run_row)(size_t row, const bench_context *context);
} bench_group;

extern const bench_group bench_cpu_rows, bench_gpu_rows, bench_routine_sweep, bench_device_sweep;
extern const bench_group bench_cpu_fairness, bench_gpu_fairness, bench_peer_rows;
extern const bench_group bench_neighbour_rows, bench_cancel_rows;
extern const bench_group bench_small_rows, bench_idle_rows, bench_name_rows;

#endif
