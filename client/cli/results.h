/* From an op's outputs to what the user gets: without padding, and with the op's doubts put in words. */
#ifndef LAD_CLI_RESULTS_H
#define LAD_CLI_RESULTS_H

#include "client/cli/outputs.h"

/* Whether the op pads its results with zeros, and has a last output that says which part counts. */
bool cli_op_pads(const lad_op *op);
/* Delivers the outputs of call->op's finished job. */
lad_status cli_results_deliver(cli_invocation *call, cli_output *outputs, const lad_job *job, int count);

#endif
