/* The timed part of `linalg bench`: one thread that keeps all connections busy. */
#ifndef LAD_CLI_BENCH_DRIVE_H
#define LAD_CLI_BENCH_DRIVE_H

#include "client/cli/bench_rig.h"
#include "client/cli/bench_tally.h"

/* Runs to the end of the load, to Ctrl-C, or until a connection is lost, and tallies what happened. It fails
 * only if it cannot start. */
lad_status cli_drive(const cli_load *load, cli_rig *rig, cli_tally *tally, lad_error *err);

#endif
