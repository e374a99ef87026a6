/* The results of a `run` on the wire: its reply, and the slices that it streams. */
#ifndef LAD_DAEMON_SESSION_METHODS_RUN_REPLY_H
#define LAD_DAEMON_SESSION_METHODS_RUN_REPLY_H

#include "daemon/engine/task.h"
#include "protocol/wire/outbox.h"

typedef struct lad_run_results {
    const lad_task *task;
    const uint64_t *spilled; /* for each result, its spill's number or 0; NULL for none */
    bool flagged;            /* some matrix's info is not 0 */
    bool streamed, drew_seed;
    bool peeks; /* small kept outputs come with their data */
    uint64_t queue_ns, transfer_ns, compute_ns;
} lad_run_results;

/* The value of a reply. */
void lad_pack_run_results(lad_outbox *out, const lad_run_results *results);
/* A whole `outfeed` with the matrices of `box`. */
void lad_pack_run_slice(lad_outbox *out, const lad_run_results *results, const lad_box *box, lad_text channel,
                        uint64_t seq);

#endif
