/* Shared by task.c (a task's memory), task_results.c and task_slice.c (running one slice). */
#ifndef LAD_DAEMON_ENGINE_TASK_PRIVATE_H
#define LAD_DAEMON_ENGINE_TASK_PRIVATE_H

#include "daemon/engine/task.h"

typedef enum lad_pass { LAD_PASS_MEASURE, LAD_PASS_RUN, LAD_PASS_RETRY, LAD_PASS_LAST_TRY } lad_pass;

static inline bool lad_operand_is_shared(const lad_operand *operand)
{
    return operand->buffer && lad_buffer_is_shared(operand->buffer);
}

/* Bytes that a client can change must not steer an index, or a routine that loops until it converges. */
static inline bool lad_must_be_private(const lad_plan *plan, lad_dtype dtype)
{
    return plan->op->iterative || plan->sized_by_data || lad_dtype_in(dtype, LAD_DTYPES_INDEX);
}

/* Whether a view lies in shared memory, and each slice must work on a private copy of what it reads there. */
static inline bool lad_task_packs_view(const lad_task *task, int input)
{
    const lad_plan *plan = &task->plan;
    return lad_operand_is_shared(&task->inputs[input]) && plan->op->batched && !plan->sized_by_data &&
           lad_must_be_private(plan, plan->inputs[input].tensor.dtype);
}

/* The bytes of a slot for so many matrices, up to result `end`. */
size_t lad_task_slot_bytes(const lad_task *task, int64_t matrices, int end);
/* A slice's info, of a task that has some and has begun. */
const int32_t *lad_task_info(const lad_task *task, const lad_box *box);

/* Finds the scratch that a pass over one slice needs, or that the backend declines it. */
lad_status lad_slice_dry_run(lad_task *task, lad_worker_context *worker_context, lad_pass pass, int64_t index,
                             size_t *scratch_bytes, lad_error *err);
/* A measuring pass sets the shapes of the plan's outputs. */
lad_status lad_slice_perform(lad_task *task, lad_worker_context *worker_context, lad_pass pass, int64_t index,
                             size_t scratch_bytes, lad_outcome *outcome);

/* lad_buffer_new, for the task's payer. Not inline, since paused work may resume on another thread. */
lad_status lad_task_new_buffer(const lad_task *task, lad_worker_context *worker_context, size_t bytes,
                               lad_buffer **buffer, void **data, lad_refusal *why);

#endif
