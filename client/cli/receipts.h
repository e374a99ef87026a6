/* What a finished job says about itself, on stderr. */
#ifndef LAD_CLI_RECEIPTS_H
#define LAD_CLI_RECEIPTS_H

#include "client/cli/invocation.h"

/* The matrices that failed, the reports that were asked for, and a seed that the daemon drew. */
void cli_print_receipts(const lad_plan *plan, const lad_job *job);
/* The device and the times. */
void cli_print_timing(const lad_job *job);

#endif
