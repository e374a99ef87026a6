/* A job that may take long: its progress is shown, and Ctrl-C cancels it. */
#ifndef LAD_CLI_WATCH_H
#define LAD_CLI_WATCH_H

#include "client/cli/invocation.h"

/* Between the first two, Ctrl-C only makes the third true. A second one ends the program at once. */
void cli_interrupt_catch(void);
void cli_interrupt_release(void);
bool cli_interrupted(void);

/* As cli_submit. Ctrl-C is caught from here until cli_watch returns. */
lad_status cli_submit_watched(cli_invocation *call, lad_request *request, lad_job **job);
/* As cli_wait. After Ctrl-C it fails with CLI_BLAME_INTERRUPT, whatever became of the job. */
lad_status cli_watch(cli_invocation *call, lad_job *job);
/* Both, with `job` as for cli_run. */
lad_status cli_run_watched(cli_invocation *call, lad_request *request, lad_job **job);
/* With --verbose, prints a finished job's device and times on stderr. */
void cli_print_timing(const cli_invocation *call, const lad_job *job);

#endif
