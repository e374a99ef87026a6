/* The job that `linalg bench` repeats: its plan, and made-up inputs on which it succeeds. */
#ifndef LAD_CLI_BENCH_PROBLEM_H
#define LAD_CLI_BENCH_PROBLEM_H

#include "client/cli/invocation.h"

/* It points into itself, so it must stay where it was planned. */
typedef struct cli_problem {
    lad_plan plan;
    lad_plan_input inputs[LAD_MAX_NAMED_INPUTS];
    int64_t columns; /* of the input b; 0 if the op has none */
    double input_bytes, output_bytes;
    double flops; /* of one job, by the usual count; 0 if the op has none */
} cli_problem;

/* Fills a zeroed problem from the command line. A job that any daemon would refuse is wrong usage. */
lad_status cli_problem_plan(cli_invocation *call, cli_problem *problem);
/* Gives the inputs their data, which is the same in every run. */
lad_status cli_problem_generate(cli_problem *problem, lad_error *err);
void cli_problem_destroy(cli_problem *problem);

#endif
