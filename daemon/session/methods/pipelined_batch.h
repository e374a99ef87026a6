/* A pipelined burst of small jobs. Messages that equal the present one byte for byte, but for their id and
 * their tensors' data, need no parsing, planning or queueing of their own: they run with it, at once, as one
 * batch on the loop's thread. Only messages that have been read already count. */
#ifndef LAD_DAEMON_SESSION_METHODS_PIPELINED_BATCH_H
#define LAD_DAEMON_SESSION_METHODS_PIPELINED_BATCH_H

#include "daemon/session/methods/operands.h"

/* For a `run` whose outputs are all sent in its reply, unless they pass `spill_above`. True if it and its
 * matching messages have been answered. Otherwise nothing has changed, and whatever is wrong is left to be
 * found. */
bool lad_run_pipelined_batch(lad_message *message, const lad_job_spec *spec, const lad_step_text *step,
                             size_t spill_above);

#endif
