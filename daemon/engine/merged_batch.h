/* Tasks that differ only in data, which one worker runs together through a merger. */
#ifndef LAD_DAEMON_ENGINE_MERGED_BATCH_H
#define LAD_DAEMON_ENGINE_MERGED_BATCH_H

#include "daemon/engine/task.h"

#define LAD_MAX_MERGED_BATCH 128

typedef struct lad_batch_member {
    lad_task *task;
    void *owner; /* for the caller */ /* of one slice, and not begun */
    bool served;                      /* it has its results, on the host; otherwise it is untouched */
    int64_t first_bad;
} lad_batch_member;

typedef struct lad_merged_batch {
    int count;
    uint32_t common; /* bit i: all have the same buffer for input i */
    lad_batch_member members[LAD_MAX_MERGED_BATCH];
} lad_merged_batch;

/* Only a lost device is a failure. Whatever else goes wrong may be one member's fault, or for want of the
 * room that the batch takes, and leaves members unserved. */
void lad_merged_batch_run(lad_merged_batch *batch, lad_worker_context *worker_context, lad_outcome *outcome);

#endif
