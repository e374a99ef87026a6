/* A pipelined burst of small jobs. Messages that equal the present one byte for byte, but for their id and
 * their tensors' data, need no parsing, planning or queueing of their own: they run with it, at once, as one
 * batch on the loop's thread. Only messages that have been read already count. */
#ifndef LAD_DAEMON_METHODS_LOOKALIKES_H
#define LAD_DAEMON_METHODS_LOOKALIKES_H

#include "daemon/methods/operands.h"

/* For a `run` whose outputs are all sent in its reply, unless they pass `spill_above`. True if it and its
 * lookalikes have been answered. Otherwise nothing has changed, and whatever is wrong is left to be found. */
bool lad_run_with_lookalikes(lad_message *message, const lad_job_spec *spec, const lad_step_text *step,
                             size_t spill_above);

#endif
