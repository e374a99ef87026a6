#include "backends/ops/retry.h"
#include "backends/ops/viewed_inputs.h"
#include "daemon/engine/task_private.h"
#include "protocol/least.h"

#include <stdlib.h>

/* One operand's part in one slice. */
typedef struct part {
    char *home, *working; /* where it lives, and where the op finds it */
    size_t bytes;
} part;

/* Before the task has begun, an address that stands for an operand's memory and differs from all others. */
static char *stand_in(int number)
{
    return (char *)((uintptr_t)(number + 1) << 44); /* NOLINT(performance-no-int-to-ptr) */
}

/* Inputs in one buffer have one stand-in, since an op may do better if it finds them the same. */
static int first_alike(const lad_task *task, int input)
{
    return input == 1 && task->inputs[1].buffer && task->inputs[1].buffer == task->inputs[0].buffer ? 0
                                                                                                    : input;
}

static part locate(const lad_task *task, const lad_box *box, const lad_operand *operand, int number,
                   int core_rank, lad_tensor *tensor)
{
    size_t offset = lad_box_narrow(box, &task->plan, core_rank, tensor);
    if (number < LAD_RESULT_COUNT && task->slots)
        operand = lad_task_find_part(task, number, box, &offset);
    else if (operand->inflow.window > 0)
        offset %= operand->inflow.window;
    char *home = (operand->data ? operand->data : stand_in(number)) + offset;
    return (part){.home = home, .working = home, .bytes = lad_tensor_size(tensor)};
}

static bool only_downloads(const lad_task *task)
{
    return task->is_range && task->inputs[0].on_device && task->results[0].staged;
}

static void place_results(lad_exec *x, const lad_task *task, const lad_box *box, lad_slice *slice,
                          part *parts)
{
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        const lad_operand *result = &task->results[r];
        lad_tensor tensor;
        if (!lad_task_result(task, r, &tensor))
            continue;
        parts[r] =
            locate(task, box, result, r, r < LAD_MAX_OUTPUTS ? task->plan.outputs[r].core_rank : 0, &tensor);
        if (only_downloads(task)) {
            parts[r].working = (task->inputs[0].data ? task->inputs[0].data : stand_in(LAD_RESULT_COUNT)) +
                               task->range_offset;
        } else if (result->alias >= 0 && !task->inputs[result->alias].staged) {
            const lad_plan_input *under = &task->plan.inputs[result->alias];
            lad_tensor narrowed = *lad_plan_whole(under);
            parts[r].working = locate(task, box, &task->inputs[result->alias],
                                      LAD_RESULT_COUNT + result->alias, under->core_rank, &narrowed)
                                   .home;
        } else if (result->staged) {
            parts[r].working = lad_exec_take(x, 1, parts[r].bytes);
        }
        tensor.data = parts[r].working;
        if (r < LAD_MAX_OUTPUTS)
            slice->outputs[r] = tensor;
        else if (r == LAD_RESULT_INFO)
            slice->info = tensor.data;
        else
            slice->reports[r - LAD_RESULT_REPORTS] = tensor.data;
    }
}

static void place_view(lad_exec *x, const lad_task *task, const lad_box *box, lad_slice *slice, int input)
{
    const lad_plan_input *planned = &task->plan.inputs[input];
    lad_tensor *tensor = &slice->inputs[input].tensor;
    lad_tensor_view view = *planned->view;
    const int batch_rank = tensor->rank - planned->core_rank, skipped = task->plan.batch_rank - batch_rank;
    lad_box_narrow(box, &task->plan, planned->core_rank, tensor);
    for (int d = 0; d < batch_rank && task->plan.op->batched; d++) {
        view.offset += box->start[skipped + d] * view.strides[d];
        view.shape[d] = tensor->shape[d];
        view.strides[d] = view.shape[d] > 1 ? view.strides[d] : 0;
    }
    tensor->data = task->inputs[input].data ? task->inputs[input].data
                                            : stand_in(LAD_RESULT_COUNT + first_alike(task, input));
    lad_input_apply_view(x, slice, input, &view);
    if (!slice->inputs[input].disposable && lad_task_packs_view(task, input))
        lad_input_pack(x, slice, input);
}

/* An update in place must not change what it has yet to read. */
static void copy_overlapping_inputs(lad_exec *x, const lad_task *task, const lad_slice *slice)
{
    for (int i = 1; i < task->plan.input_count && task->results[0].alias == 0; i++)
        if (task->inputs[i].buffer == task->inputs[0].buffer)
            lad_input_pack(x, slice, i);
}

/* Gives the bytes uploaded. */
static size_t place_inputs(lad_exec *x, const lad_task *task, const lad_box *box, lad_slice *slice,
                           const part *results)
{
    size_t uploaded = 0;
    for (int i = 0; i < task->plan.input_count; i++) {
        const lad_operand *operand = &task->inputs[i];
        lad_plan_input *input = &task->plan.inputs[i];
        lad_slice_input *placed = &slice->inputs[i];
        *placed = (lad_slice_input){.tensor = input->tensor,
                                    .disposable = operand->disposable || operand->staged,
                                    .repeats_first = first_alike(task, i) != i};
        if (input->view) {
            place_view(x, task, box, slice, i);
            continue;
        }
        const part own = locate(task, box, operand, LAD_RESULT_COUNT + first_alike(task, i), input->core_rank,
                                &placed->tensor);
        placed->tensor.data = own.home;
        /* A part that wraps round the end of its window is put together in scratch. */
        const size_t window = operand->data ? operand->inflow.window : 0;
        const size_t first_bytes =
            window > 0 ? lad_least_size(own.bytes, (size_t)(operand->data + window - own.home)) : own.bytes;
        if (!operand->staged && first_bytes == own.bytes)
            continue;
        placed->tensor.data =
            operand->alias >= 0 ? results[operand->alias].working : lad_exec_take(x, 1, own.bytes);
        lad_exec_upload(x, placed->tensor.data, input->is_number ? (char *)input->element : own.home,
                        first_bytes);
        if (first_bytes < own.bytes)
            lad_exec_upload(x, (char *)placed->tensor.data + first_bytes, operand->data,
                            own.bytes - first_bytes);
        uploaded += own.bytes;
    }
    if (task->plan.op->shaping == LAD_SHAPED_BY_UPDATE)
        copy_overlapping_inputs(x, task, slice);
    return uploaded;
}

/* Sends the staged results home, or brings them back from there. Gives their bytes. */
static size_t move_results(lad_exec *x, const part *results, bool home)
{
    size_t moved = 0;
    for (const part *result = results; result < results + LAD_RESULT_COUNT; result++) {
        if (result->bytes == 0 || result->working == result->home)
            continue;
        if (home)
            lad_exec_download(x, result->home, result->working, result->bytes);
        else
            lad_exec_upload(x, result->working, result->home, result->bytes);
        moved += result->bytes;
    }
    return moved;
}

static void play(lad_exec *x, lad_task *task, lad_device *device, lad_pass pass, const lad_box *box,
                 lad_slice_input *inputs)
{
    const lad_composition *composition = lad_composition_of(task->plan.op);
    lad_slice slice = {.plan = &task->plan,
                       .inputs = inputs,
                       .first = box->first,
                       .count = box->count,
                       .retries = pass > LAD_PASS_RUN ? (int)pass - LAD_PASS_RUN : 0};
    memcpy(slice.batch_shape, box->extent, sizeof slice.batch_shape);
    part results[LAD_RESULT_COUNT] = {0};
    const bool is_judged = pass == LAD_PASS_RUN && composition->judge;
    int64_t h_findings[LAD_FINDING_COUNT];
    if (pass != LAD_PASS_MEASURE)
        place_results(x, task, box, &slice, results);
    size_t uploaded = place_inputs(x, task, box, &slice, results), downloaded = 0;

    if (pass == LAD_PASS_MEASURE) {
        for (int o = 0; o < task->plan.output_count; o++)
            slice.outputs[o] = task->plan.outputs[o].tensor;
        composition->measure(x, &slice);
    } else {
        if (is_judged)
            slice.findings = lad_exec_take(x, LAD_FINDING_COUNT, sizeof(int64_t));
        for (int r = 0; r < LAD_RESULT_COUNT; r++)
            if (!task->results[r].staged)
                results[r].bytes = 0;
        if (pass != LAD_PASS_RUN) {
            uploaded += move_results(x, results, false);
            lad_retry(x, &slice, (const int32_t *)(const void *)results[LAD_RESULT_INFO].home);
        } else if (!only_downloads(task) && (slice.count > 0 || is_judged)) {
            composition->run(x, &slice);
        }
        downloaded = move_results(x, results, true);
        if (is_judged)
            lad_exec_download(x, h_findings, slice.findings, sizeof h_findings);
    }
    lad_exec_finish(x);
    if (x->is_dry_run || x->status != LAD_OK)
        return;

    if (!lad_device_is_host(device)) {
        device->bytes_in += uploaded;
        device->bytes_out += downloaded;
    }
    for (int o = 0; pass == LAD_PASS_MEASURE && o < task->plan.output_count; o++)
        memcpy(task->plan.outputs[o].tensor.shape, slice.outputs[o].shape, sizeof slice.outputs[o].shape);
    if (is_judged)
        composition->judge(x, &slice, h_findings);
}

void lad_task_release_held(lad_worker_context *worker_context)
{
    if (worker_context->held_inputs)
        free(worker_context->held_inputs);
    if (worker_context->held_buffer)
        lad_buffer_release(worker_context->held_buffer);
    worker_context->held_inputs = worker_context->held_buffer = NULL;
}

/* Ends with the stream idle, whatever fails, so that any other may free the task's memory. */
static void play_slice(lad_exec *x, lad_task *task, lad_worker_context *worker_context, lad_pass pass,
                       const lad_box *box)
{
    lad_slice_input few[LAD_MAX_NAMED_INPUTS];
    const size_t count = (size_t)task->plan.input_count;
    lad_slice_input *inputs =
        count <= LAD_MAX_NAMED_INPUTS ? few : (worker_context->held_inputs = malloc(count * sizeof *inputs));
    if (inputs) {
        play(x, task, worker_context->device, pass, box, inputs);
    } else {
        lad_exec_fail(x, LAD_INTERNAL, "out of memory");
        lad_exec_finish(x);
    }
    lad_task_release_held(worker_context);
}

lad_status lad_slice_dry_run(lad_task *task, lad_worker_context *worker_context, lad_pass pass, int64_t index,
                             size_t *scratch_bytes, lad_error *err)
{
    const lad_box box = lad_slicing_box(&task->slicing, &task->plan, index);
    lad_exec x = lad_exec_dry_run(&worker_context->dispatcher, err);
    x.meter = worker_context->meter;
    play_slice(&x, task, worker_context, pass, &box);
    *scratch_bytes = x.peak;
    worker_context->would_attempt = x.methods != 0 || x.may_take_less;
    return x.status;
}

static void read_info(const lad_task *task, const lad_box *box, lad_outcome *outcome)
{
    const int32_t *info = task->plan.has_info ? lad_task_info(task, box) : NULL;
    outcome->first_bad = -1;
    outcome->to_retry = false;
    /* Usually all are 0, which is so if the first is and each equals the next. memcmp tells that quickest. */
    if (!info || box->count == 0 ||
        (info[0] == 0 && memcmp(info, info + 1, (size_t)(box->count - 1) * sizeof *info) == 0))
        return;
    for (int64_t i = 0; i < box->count; i++) {
        if (info[i] == 0)
            continue;
        outcome->to_retry |= info[i] == LAD_INFO_RETRY;
        if (outcome->first_bad < 0)
            outcome->first_bad = box->first + i;
    }
}

lad_status lad_slice_perform(lad_task *task, lad_worker_context *worker_context, lad_pass pass, int64_t index,
                             size_t scratch_bytes, lad_outcome *outcome)
{
    const lad_pause *pause = worker_context->dispatcher.pause;
    void *scratch = worker_context->spare_scratch;
    /* While work is paused, other work has the worker's spare scratch. */
    if (scratch_bytes > (pause ? 0 : LAD_SPARE_SCRATCH_BYTES))
        LAD_TRY(lad_task_new_buffer(task, worker_context, scratch_bytes, &worker_context->held_buffer,
                                    &scratch, &outcome->why));

    const lad_box box = lad_slicing_box(&task->slicing, &task->plan, index);
    lad_exec x = lad_exec_real_run(&worker_context->dispatcher, scratch, scratch_bytes, &outcome->why.error);
    const uint64_t start_ns = lad_pause_clock_ns(pause);
    play_slice(&x, task, worker_context, pass, &box);
    const uint64_t elapsed_ns = lad_pause_clock_ns(pause) - start_ns;
    const uint64_t compute_ns =
        lad_device_is_host(worker_context->device) || x.compute_ns > elapsed_ns ? elapsed_ns : x.compute_ns;
    outcome->compute_ns += compute_ns;
    outcome->transfer_ns += elapsed_ns - compute_ns;
    outcome->untouched = pass == LAD_PASS_MEASURE;
    if (x.methods)
        task->methods |= x.methods;
    if (x.status == LAD_OK && pass != LAD_PASS_MEASURE)
        read_info(task, &box, outcome);
    return x.status;
}
