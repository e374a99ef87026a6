/* Inputs, from the command line's operands to the request. */
#ifndef LAD_CLI_INPUTS_H
#define LAD_CLI_INPUTS_H

#include "client/cli/invocation.h"

/* A request that borrows a sparse array's entries, and keeps the dense tensor under `name`. */
lad_request *cli_request_densify(const cli_invocation *call, const lad_array *array, const char *name);

/* Whether the command line may have a bare number for this input of an op. */
bool cli_takes_number(const lad_op_operand *input);

typedef struct cli_input {
    enum { CLI_INPUT_FILE, CLI_INPUT_KEPT, CLI_INPUT_NUMBER } kind;
    const char *operand;
    lad_number number;
    lad_array array;    /* of a kept tensor, only the dtype and shape */
    bool described;     /* `array` has them; the daemon may not know them yet */
    bool only_matrices; /* so a vector looks like a column */
    lad_dtype wanted;   /* by the op */
    char stand_in[24];  /* the connection's name for what the daemon makes of it; empty if nothing */
} cli_input;

/* `inputs` is zeroed, with one entry for each operand. */

/* Reads the files, asks the daemon about kept tensors, and settles every dtype. */
lad_status cli_inputs_prepare(cli_invocation *call, cli_input *inputs);
/* Fills plan->outputs as the daemon will. False if that cannot be told yet, or the daemon will refuse. */
bool cli_inputs_foresee(const cli_invocation *call, const cli_input *inputs, lad_plan *plan);
/* Sends the jobs that make sparse files dense and cast kept tensors, without waiting for them. */
lad_status cli_inputs_stage(cli_invocation *call, cli_input *inputs);
void cli_inputs_add(const cli_invocation *call, const cli_input *inputs, lad_request *request);
/* Frees what staging made. Sent right behind the op, this lets the daemon work in place. */
lad_status cli_inputs_unstage(cli_invocation *call, const cli_input *inputs);

#endif
