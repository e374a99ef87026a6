/* A task's results: their sizes, whether they have room, and where a slice's part of them lies. */
#include "daemon/engine/task_private.h"

/* So that several slices fit a window, and the next ones arrive or leave while one is worked on. */
#define SLICES_PER_WINDOW 8
#define SLOT_ALIGNMENT 64

lad_status lad_task_new_buffer(const lad_task *task, lad_worker_context *worker_context, size_t bytes,
                               lad_buffer **buffer, void **data, lad_refusal *why)
{
    lad_payer *outer = lad_payer_enter(task->payer);
    const lad_status status =
        lad_buffer_new(task->memory, task->quota, worker_context, bytes, buffer, data, why);
    lad_payer_enter(outer);
    return status;
}

size_t lad_task_sent_bytes(const lad_task *task)
{
    size_t total = 0;
    lad_tensor tensor;
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        if (lad_task_result(task, r, &tensor) && lad_task_sends(task, r) &&
            __builtin_add_overflow(total, lad_tensor_size(&tensor), &total))
            return SIZE_MAX;
    return total;
}

lad_status lad_task_check_sent(const lad_task *task, size_t bytes, lad_error *err)
{
    if (bytes <= task->most_sent_bytes)
        return LAD_OK;
    return LAD_FAIL(
        err, LAD_TOO_LARGE,
        "the result has %zu bytes, and max_message leaves room for %zu: `keep` it, then `get` it in pieces",
        bytes, task->most_sent_bytes);
}

static bool overlap(const lad_operand *a, size_t a_bytes, const lad_operand *b, size_t b_bytes)
{
    return b->buffer && lad_buffers_overlap(a->buffer, a_bytes, b->buffer, b_bytes);
}

lad_status lad_task_check_room(const lad_task *task, lad_error *err)
{
    const lad_plan *plan = &task->plan;
    for (int o = 0; o < plan->output_count; o++) {
        const lad_operand *output = &task->results[o];
        if (!lad_operand_is_shared(output))
            continue;
        const size_t bytes = lad_tensor_size(&plan->outputs[o].tensor);
        if (bytes > lad_buffer_bytes(output->buffer))
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                            "output %d has %zu bytes, and its place in shared memory %zu", o, bytes,
                            lad_buffer_bytes(output->buffer));
        for (int i = 0; i < plan->input_count; i++)
            if (overlap(output, bytes, &task->inputs[i], lad_tensor_size(&plan->inputs[i].tensor)))
                return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "output %d overlaps input %d in shared memory", o,
                                i);
        for (int other = 0; other < o; other++)
            if (overlap(output, bytes, &task->results[other], lad_tensor_size(&plan->outputs[other].tensor)))
                return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "outputs %d and %d overlap in shared memory",
                                other, o);
    }
    return LAD_OK;
}

size_t lad_task_window_room(const lad_quota *quota)
{
    const size_t limit = quota->memory.limit, used = quota->memory.used;
    return used <= limit / 2 ? limit - used : used < limit ? (limit - used) / 3 : 0;
}

/* How many of the batch's matrices take a slice's share of a window on `bytes`, if that is less than `most`.
 */
static int64_t fit_window(const lad_task *task, size_t window, size_t bytes, int64_t most)
{
    if (window == 0 || bytes == 0)
        return most;
    const double fitting =
        (double)task->plan.batch_count * (double)window / SLICES_PER_WINDOW / (double)bytes;
    return fitting < 1 ? 1 : fitting < (double)most ? (int64_t)fitting : most;
}

lad_slicing lad_task_slicing(const lad_task *task, int64_t most_matrices)
{
    if (task->result_window > 0)
        most_matrices = fit_window(task, task->result_window, lad_task_sent_bytes(task), most_matrices);
    for (int i = 0; task->inputs && i < task->plan.input_count; i++)
        if (task->inputs[i].inflow.window > 0)
            most_matrices = fit_window(task, task->inputs[i].inflow.window,
                                       lad_tensor_size(&task->plan.inputs[i].tensor), most_matrices);
    return lad_slicing_make(&task->plan, most_matrices);
}

/* 0 if the plan has no such result. */
static size_t part_bytes(const lad_task *task, int result, int64_t matrices)
{
    lad_tensor tensor;
    if (matrices == 0 || !lad_task_result(task, result, &tensor))
        return 0;
    return lad_tensor_size(&tensor) / (size_t)task->plan.batch_count * (size_t)matrices;
}

size_t lad_task_slot_bytes(const lad_task *task, int64_t matrices, int end)
{
    size_t bytes = 0;
    for (int r = 0; r < end; r++)
        if (lad_task_uses_slots(task, r))
            bytes += (part_bytes(task, r, matrices) + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT;
    return bytes;
}

const lad_operand *lad_task_find_part(const lad_task *task, int result, const lad_box *box, size_t *offset)
{
    const bool in_slot = lad_task_uses_slots(task, result);
    *offset = in_slot ? lad_task_slot_bytes(task, box->count, result) : part_bytes(task, result, box->first);
    return in_slot ? &task->slots[box->index % task->slot_count] : &task->results[result];
}

const int32_t *lad_task_info(const lad_task *task, const lad_box *box)
{
    size_t offset;
    const char *data = lad_task_find_part(task, LAD_RESULT_INFO, box, &offset)->data;
    return (const int32_t *)(const void *)(data + offset);
}

void lad_task_explain(const lad_task *task, int64_t slice, int64_t index, lad_error *err)
{
    const lad_box box = lad_slicing_box(&task->slicing, &task->plan, slice);
    lad_plan_explain_info(&task->plan, index, lad_task_info(task, &box)[index - box.first], err);
    lad_error_set_detail(err, LAD_DETAIL_BATCH_INDEX, index);
}
