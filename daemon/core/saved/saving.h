/* Putting one future on disk, once it is ready. Loop thread only. */
#ifndef LAD_DAEMON_CORE_SAVED_SAVING_H
#define LAD_DAEMON_CORE_SAVED_SAVING_H

#include "daemon/core/saved/archive.h"

typedef struct lad_saving {
    /* The caller sets these and zeroes the rest. */
    struct lad_core *core;
    bool evicts; /* the file is to be an evicted copy */
    /* Optional: asked before each step up to the commit. False aborts. */
    bool (*is_wanted)(const struct lad_saving *saving);
    /* Optional: the file is about to take the old one's place, and it is too late to abort. */
    void (*committing)(struct lad_saving *saving);
    /* Called exactly once, and last; `err` is NULL for success. */
    void (*done)(struct lad_saving *saving, const lad_error *err);

    lad_user *user;
    lad_future *future;
    lad_record *record;
    lad_file *file;
    uint64_t order;
    lad_deferred deferred;
    lad_disk_job disk_job;
    bool submitted, begun, aborted;
    size_t reserved;               /* of the daemon's disk space; 0 until the write is admitted */
    const lad_device *lost_device; /* for `done`: the tensor was there, and could not be fetched */

    /* The steps' own. */
    lad_saved_stream stream;
    void *data;
    size_t free_bytes;
    bool outdates_shutdown_copy, removed_shutdown_copy;
    bool downloaded, written, renamed, over;
    lad_refusal why;
} lad_saving;

/* Writes `future` to one of the record's two files. `done` will be called, though not from within this call.
 */
void lad_saving_start(lad_saving *saving, lad_record *record, lad_file *file, lad_future *future);
/* Before `committing`: the old copy stays, and `done` comes now or soon, with an error. */
void lad_saving_abort(lad_saving *saving);

#endif
