/* An op's options as flags. All of it follows from each option's kind. */
#ifndef LAD_CLI_OP_FLAGS_H
#define LAD_CLI_OP_FLAGS_H

#include "client/cli/invocation.h"

/* Sets call->options from a flag's value, after the checks that the daemon would make. */
lad_status cli_option_parse(cli_invocation *call, const lad_option *option, const char *text);
/* Adds those given to the request. */
void cli_options_apply(const cli_invocation *call, lad_request *request);

/* As help shows it, such as "--side left|right". */
typedef struct cli_option_text {
    char text[128];
} cli_option_text;
cli_option_text cli_option_describe(const lad_option *option);

#endif
