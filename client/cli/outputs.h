/* Where results go: to files, to standard output, or nowhere because the daemon keeps them. A file appears
 * whole or not at all: it is written beside its place, synced, then renamed. A signal that ends the program
 * removes what is unfinished. */
#ifndef LAD_CLI_OUTPUTS_H
#define LAD_CLI_OUTPUTS_H

#include "client/cli/invocation.h"

#include <limits.h>
#include <sys/types.h>

typedef struct cli_output {
    enum { CLI_OUTPUT_PRINTED, CLI_OUTPUT_FILE, CLI_OUTPUT_KEPT } kind;
    const char *label; /* to print above it; may be NULL */
    const char *path;  /* as it was given */

    /* Of a file. */
    lad_format format;
    bool gzipped;
    mode_t mode;
    char place[PATH_MAX]; /* the path with its links followed */
} cli_output;

/* Sets zeroed outputs from call->outputs, and refuses a file that cannot be written. */
lad_status cli_outputs_open(cli_invocation *call, cli_output *outputs);
/* Whether the output's format can hold a tensor of this dtype and shape. */
lad_status cli_output_check(cli_invocation *call, const cli_output *output, const lad_tensor *tensor);
/* Points zeroed `views` at a finished job's outputs. A kept one has no data. */
lad_status cli_outputs_view(cli_invocation *call, const cli_output *outputs, const lad_job *job,
                            lad_array *views, int count);
/* No file is replaced until all have been written. */
lad_status cli_outputs_deliver(cli_invocation *call, cli_output *outputs, const lad_array *arrays, int count);
/* The same for the outputs of a finished job. */
lad_status cli_outputs_deliver_job(cli_invocation *call, cli_output *outputs, const lad_job *job, int count);

#endif
