/* Bringing a tensor's bytes, or a range of them, to the host in a given layout. Bytes that lie there
 * already are used where they are; otherwise a job copies just enough. */
#ifndef LAD_DAEMON_SESSION_METHODS_FETCH_H
#define LAD_DAEMON_SESSION_METHODS_FETCH_H

#include "daemon/session/replies.h"

typedef struct lad_fetch {
    /* The caller sets these and zeroes the rest. The fetch owns the references. */
    lad_session *session;
    lad_payer *payer; /* which the caller keeps open */
    lad_future *future;
    lad_layout layout;
    int64_t offset, size; /* in bytes; a size of -1 is all the rest */
    lad_buffer *into;     /* a place in shared memory for the whole tensor, or NULL */
    bool may_spill;       /* if it has more bytes than `spill_above` */
    size_t spill_above;
    /* Called exactly once, perhaps from within `start` or `abort`; `err` is NULL for success. */
    void (*done)(struct lad_fetch *fetch, const lad_error *err);

    lad_tensor tensor;  /* the whole one; its `data` is the range's first byte */
    lad_buffer *buffer; /* which that lies in, pinned */
    uint64_t spilled;   /* if not 0, nothing was fetched */

    lad_deferred deferred;
    lad_core_job *job;
    lad_tensor view;
    size_t lead; /* bytes that the job copies ahead of the range */
} lad_fetch;

void lad_fetch_start(lad_fetch *fetch);
/* Between `start` and `done`. */
void lad_fetch_abort(lad_fetch *fetch, const lad_error *err);
/* Packs what was fetched as a tensor. */
void lad_fetch_pack(const lad_fetch *fetch, lad_outbox *out);
/* Before `start` or after `done`. */
void lad_fetch_destroy(lad_fetch *fetch);

#endif
