#ifndef LAD_CLI_PRINT_TENSOR_H
#define LAD_CLI_PRINT_TENSOR_H

#include <linalgd/types.h>

/* A terminal gets rounded, aligned columns and only the corners of a large matrix. Anything else gets
 * every number exactly, as a table that linalg reads. `label` may be NULL. Gives 0 or an errno. */
int cli_print_tensor(const char *label, const lad_tensor *tensor);

#endif
