/* The connections of `linalg bench`, each with a ready request for every job that it may have in flight. */
#ifndef LAD_CLI_BENCH_RIG_H
#define LAD_CLI_BENCH_RIG_H

#include "client/cli/invocation.h"
#include "protocol/problem.h"

typedef struct cli_slot {
    struct cli_slot *next_free;
    lad_request *request;
    lad_job *job; /* NULL while the slot is free */
    int64_t due_ns;
} cli_slot;

typedef struct cli_pipeline {
    lad_conn *conn;
    cli_slot *slots, *first_free;
    int64_t in_flight;
    char *outputs; /* of all its slots, unless the connection owns them */
} cli_pipeline;

typedef struct cli_rig {
    cli_pipeline *pipelines;
    int64_t count, depth;
} cli_rig;

/* Connects, puts the inputs where they belong, and runs one job on each connection to warm it up. Close the
 * rig after a failure too. */
lad_status cli_rig_open(cli_invocation *call, const lad_problem *problem, cli_rig *rig);
/* All names belong to the connections, so the daemon keeps nothing of them or of their jobs. */
void cli_rig_close(cli_rig *rig);

#endif
