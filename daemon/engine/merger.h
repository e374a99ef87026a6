/* Jobs that differ only in data, run as one batch whose new leading axis counts them. A member's matrices
 * fail alone: the batch runs unchecked, and each member reads its own part of `info`. */
#ifndef LAD_DAEMON_ENGINE_MERGER_H
#define LAD_DAEMON_ENGINE_MERGER_H

#include "daemon/engine/task.h"

/* It points into itself, and so does not move. */
typedef struct lad_merger {
    lad_task task;
    lad_plan_input planned[LAD_MAX_NAMED_INPUTS];
    lad_operand inputs[LAD_MAX_NAMED_INPUTS];
    int64_t member_matrices;
    char *stacked[LAD_MAX_NAMED_INPUTS];
    size_t input_bytes[LAD_MAX_NAMED_INPUTS], result_bytes[LAD_RESULT_COUNT]; /* of one member */
} lad_merger;

/* Whether a task is of a batched op, with no empty operand. */
bool lad_merger_takes(const lad_plan *plan);
/* Whether all members can read one copy of this input: it is one matrix or vector. */
bool lad_merger_can_share(const lad_plan *plan, int input);

/* Makes room for `count` members like `model`. Bit i of `common`: all read the model's buffer of input i.
 * False, with nothing to close, if their shapes do not stack or memory is short. */
bool lad_merger_open(lad_merger *merger, const lad_task *model, uint32_t common, int64_t count);
void lad_merger_close(lad_merger *merger);

/* Copies in one member's bytes of an input that is not common. */
static inline void lad_merger_fill(lad_merger *merger, int64_t member, int input, const void *data)
{
    memcpy(merger->stacked[input] + (size_t)member * merger->input_bytes[input], data,
           merger->input_bytes[input]);
}

/* Once lad_task_run has run slice 0 of `task`: a member's bytes of a result, on the host. */
static inline char *lad_merger_result(const lad_merger *merger, int64_t member, int result)
{
    char *all = merger->task.results[result].data;
    return all ? all + (size_t)member * merger->result_bytes[result] : NULL;
}

/* The index in a member's own batch of its first matrix whose info is not 0, or -1. */
int64_t lad_merger_first_bad(const lad_merger *merger, int64_t member);

#define LAD_MAX_MERGED_BATCH 128

typedef struct lad_batch_member {
    lad_task *task; /* of one slice, and not begun */
    void *owner;    /* for the caller */
    bool served;    /* it has its results, on the host; otherwise it is untouched */
    int64_t first_bad;
} lad_batch_member;

/* Tasks that one worker runs together through a merger. */
typedef struct lad_merged_batch {
    int count;
    uint32_t common; /* bit i: all have the same buffer for input i */
    lad_batch_member members[LAD_MAX_MERGED_BATCH];
    lad_merger merger; /* open while they run */
} lad_merged_batch;

/* Only a lost device is a failure. Whatever else goes wrong may be one member's fault, or for want of the
 * room that the batch takes, and leaves members unserved. */
void lad_merged_batch_run(lad_merged_batch *batch, lad_worker_context *worker_context, lad_outcome *outcome);

#endif
