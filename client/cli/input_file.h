/* Reading a matrix file, and handing a sparse one to the daemon. */
#ifndef LAD_CLI_INPUT_FILE_H
#define LAD_CLI_INPUT_FILE_H

#include "client/cli/invocation.h"

/* `operand` is FILE or FILE:VARIABLE. On LAD_OK the caller owns *array. `format` may be NULL. */
lad_status cli_read_file(cli_invocation *call, const char *operand, lad_array *array, lad_format *format);
/* A request that borrows a sparse array's entries, and keeps the dense tensor under `name`. */
lad_request *cli_request_densify(const cli_invocation *call, const lad_array *array, const char *name);

#endif
