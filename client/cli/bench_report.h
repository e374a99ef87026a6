/* The figures of `linalg bench`, for people or as JSON. */
#ifndef LAD_CLI_BENCH_REPORT_H
#define LAD_CLI_BENCH_REPORT_H

#include "client/cli/bench_tally.h"
#include "client/cli/invocation.h"
#include "protocol/problem.h"

void cli_report_text(const cli_load *load, const lad_problem *problem, const cli_tally *tally);
void cli_report_json(const cli_load *load, const lad_problem *problem, const cli_tally *tally);

#endif
