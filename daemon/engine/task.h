/* A checked job together with its memory: what a worker runs, on whichever device.
 *
 * lad_task_run of slice 0 begins the task: it brings the inputs to the device and makes the outputs.
 * After that, several workers of that device may run the other slices at once. */
#ifndef LAD_DAEMON_ENGINE_TASK_H
#define LAD_DAEMON_ENGINE_TASK_H

#include "daemon/engine/buffer.h"
#include "daemon/engine/slicing.h"

/* How an input that was still arriving when its task was planned may be used. Otherwise it is all zero. */
typedef struct lad_inflow {
    bool arriving;  /* a slice may read only its own part */
    bool exclusive; /* nothing but this task will ever read it */
    size_t window;  /* if not 0, the buffer has only this many bytes, and byte x lies at x % window */
} lad_inflow;

/* An input or a result, and how it gets to where the arithmetic is. */
typedef struct lad_operand {
    lad_buffer *buffer; /* a reference of the task's; NULL for a bare number */
    char *data;         /* set while the buffer is pinned */
    bool on_device;     /* pinned on the task's device rather than on the host */
    bool staged;        /* each slice works on a copy in scratch */
    bool disposable;    /* an input that only this task holds */
    int alias;          /* the output that overwrites this input, the input under this output, or -1 */
    lad_inflow inflow;
} lad_operand;

/* The results are the outputs, then info, then the reports. */
enum {
    LAD_RESULT_INFO = LAD_MAX_OUTPUTS,
    LAD_RESULT_REPORTS,
    LAD_RESULT_COUNT = LAD_RESULT_REPORTS + LAD_REPORT_COUNT
};

typedef struct lad_task {
    /* The caller sets these, and an output's buffer where it is to go into shared memory. */
    lad_plan plan;
    lad_slicing slicing;
    lad_memory *memory;
    lad_quota *quota;
    lad_payer *payer; /* or NULL */
    lad_operand *inputs;
    size_t most_sent_bytes; /* for outputs that are sized by the data */
    size_t stays_above;     /* if not 0, an output of more bytes may stay too: nobody reads its host copy */
    bool kept[LAD_MAX_OUTPUTS]; /* stays on the device; other results end on the host */
    /* Its one output is its one input's bytes from this offset on, which a GPU sends home from where they
     * lie. */
    bool is_range;
    size_t range_offset;
    /* If not 0, the results that are sent are never whole. Each slice puts its own in a slot, and the slots
     * have about this many bytes together. */
    size_t result_window;

    lad_operand results[LAD_RESULT_COUNT];
    lad_operand *slots; /* slice i has slot i % slot_count */
    int slot_count;
    bool moves_inputs_whole;  /* to a GPU, since the quota has no room to stage them */
    lad_device *device;       /* set once the task has begun */
    _Atomic unsigned methods; /* as lad_exec's, of all its slices */
} lad_task;

typedef struct lad_outcome {
    lad_status status;
    lad_refusal why;
    /* Nothing was overwritten, so the slice may be run again; and if the task has not begun, elsewhere. */
    bool untouched;
    int64_t first_bad; /* the flat index of the slice's first matrix whose info is not 0, or -1 */
    bool to_retry;     /* between the passes over a slice: some info is LAD_INFO_RETRY */
    uint64_t transfer_ns, compute_ns;
} lad_outcome;

/* The most that a new window should take. A window is held until its batch ends, so in a quota that is half
 * full it leaves most of the rest for the scratch of the batches that are running. */
size_t lad_task_window_room(const lad_quota *quota);
/* Slices of at most `most_matrices`, and small enough for several to fit each of the task's windows. */
lad_slicing lad_task_slicing(const lad_task *task, int64_t most_matrices);
/* Whether nothing but its own inputs refers to the first one's buffer. */
bool lad_task_alone_holds_target(const lad_task *task);
/* What beginning it on the host copies out of shared memory: for a view, all of its tensor, unless the op is
 * batched. */
size_t lad_task_bytes_made_private(const lad_task *task);
/* For a task that the host is about to begin: holds its inputs there, so that it need fetch none from a GPU.
 * False, with the task as it was, if one is not there. */
bool lad_task_pin_on_host(lad_task *task);
/* With `only_begin`, stops before the arithmetic, so that all slices can start together. */
void lad_task_run(lad_task *task, lad_worker_context *worker_context, int64_t slice, bool only_begin,
                  lad_outcome *outcome);
/* Frees what lad_task_run holds in the context. For a run that is paused and will not go on. */
void lad_task_release_held(lad_worker_context *worker_context);
/* In place of running it: copies in the results that `device` has made for a task of one slice. They end on
 * the host. False, with the task as it was, if memory is short. */
bool lad_task_adopt(lad_task *task, lad_device *device, const void *const results[LAD_RESULT_COUNT]);
/* Once no slice is running: lets go of every buffer. Any thread; it never blocks. */
void lad_task_destroy(lad_task *task);

/* The shape, dtype and host address of a result. False if the plan has no such result. */
static inline bool lad_task_result(const lad_task *task, int result, lad_tensor *tensor)
{
    const lad_plan *plan = &task->plan;
    if (result < LAD_MAX_OUTPUTS) {
        if (result >= plan->output_count)
            return false;
        *tensor = plan->outputs[result].tensor;
    } else {
        if (!(result == LAD_RESULT_INFO ? plan->has_info : plan->reports[result - LAD_RESULT_REPORTS]))
            return false;
        *tensor =
            (lad_tensor){.dtype = result == LAD_RESULT_INFO ? LAD_I32 : LAD_F64, .rank = plan->batch_rank};
        memcpy(tensor->shape, plan->batch_shape, sizeof tensor->shape);
    }
    tensor->data = task->results[result].on_device ? NULL : task->results[result].data;
    return true;
}

/* Whether a result is neither kept nor in shared memory. */
static inline bool lad_task_sends(const lad_task *task, int result)
{
    const lad_buffer *buffer = task->results[result].buffer;
    return !(result < LAD_MAX_OUTPUTS && task->kept[result]) && !(buffer && lad_buffer_is_shared(buffer));
}

static inline bool lad_task_uses_slots(const lad_task *task, int result)
{
    return task->result_window > 0 && lad_task_sends(task, result);
}

/* For a task that has begun: the operand that holds a slice's part of a result, and that part's offset there.
 */
const lad_operand *lad_task_find_part(const lad_task *task, int result, const lad_box *box, size_t *offset);
/* The error of a job whose matrix at that flat index, in that slice, has an info that is not 0. */
void lad_task_explain(const lad_task *task, int64_t slice, int64_t index, lad_error *err);
/* The bytes of the results that it sends. */
size_t lad_task_sent_bytes(const lad_task *task);
/* Checks that each output fits the shared memory that is to take it, and overlaps nothing else there. */
lad_status lad_task_check_room(const lad_task *task, lad_error *err);
/* LAD_TOO_LARGE, with advice, if `bytes` of results do not fit one message. */
lad_status lad_task_check_sent(const lad_task *task, size_t bytes, lad_error *err);

#endif
