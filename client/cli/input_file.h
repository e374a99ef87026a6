/* Reading the file that an operand names. */
#ifndef LAD_CLI_INPUT_FILE_H
#define LAD_CLI_INPUT_FILE_H

#include "client/cli/invocation.h"

/* `operand` is FILE or FILE:VARIABLE. On LAD_OK the caller owns *array. `format` may be NULL. */
lad_status cli_read_file(cli_invocation *call, const char *operand, lad_array *array, lad_format *format);

#endif
