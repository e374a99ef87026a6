#include "backends/ops/exec.h"
#include "daemon/engine/task_private.h"
#include "protocol/clock.h"
#include "protocol/least.h"

#include <stdlib.h>

#define MOST_SLOTS 64

static bool is_kept(const lad_task *task, int result)
{
    return result < LAD_MAX_OUTPUTS && task->kept[result];
}

/* A whole copy of a batch would take long, and with a window may not fit, so each slice copies its own part.
 */
static bool copies_by_slice(const lad_task *task, int input)
{
    return (task->result_window > 0 || task->slicing.count > 1) && task->plan.op->iterative &&
           !task->plan.sized_by_data && lad_operand_is_shared(&task->inputs[input]) &&
           !lad_dtype_in(task->plan.inputs[input].tensor.dtype, LAD_DTYPES_INDEX);
}

/* A view cannot be staged, so a GPU takes its tensor whole, from a copy. */
static bool needs_private_copy(const lad_task *task, int input, bool on_host)
{
    const lad_plan_input *planned = &task->plan.inputs[input];
    if (!lad_operand_is_shared(&task->inputs[input]))
        return false;
    if (lad_must_be_private(&task->plan, planned->tensor.dtype))
        return planned->view ? !on_host || !lad_task_packs_view(task, input) : !copies_by_slice(task, input);
    return planned->view && !on_host;
}

size_t lad_task_bytes_made_private(const lad_task *task)
{
    size_t bytes = 0;
    for (int i = 0; i < task->plan.input_count; i++)
        bytes += needs_private_copy(task, i, true) ? lad_buffer_bytes(task->inputs[i].buffer) : 0;
    return bytes;
}

static lad_status make_inputs_private(lad_task *task, lad_worker_context *worker_context, lad_refusal *why)
{
    const bool on_host = lad_device_is_host(worker_context->device);
    for (int i = 0; i < task->plan.input_count; i++) {
        lad_operand *input = &task->inputs[i];
        if (!needs_private_copy(task, i, on_host))
            continue;
        const size_t bytes = lad_buffer_bytes(input->buffer);
        lad_buffer *copy;
        void *data;
        LAD_TRY(lad_task_new_buffer(task, on_host ? worker_context : NULL, bytes, &copy, &data, why));
        worker_context->held_buffer = copy;
        lad_copy_in_steps(worker_context->dispatcher.pause, data, lad_buffer_try_pin_host(input->buffer),
                          bytes);
        worker_context->held_buffer = NULL;
        lad_buffer_unpin(input->buffer, NULL);
        lad_buffer_unpin(copy, NULL);
        lad_buffer_release(input->buffer);
        input->buffer = copy;
    }
    return LAD_OK;
}

bool lad_task_alone_holds_target(const lad_task *task)
{
    const lad_buffer *target = task->inputs[0].buffer;
    int own = 0;
    for (int i = 0; i < task->plan.input_count; i++)
        own += task->inputs[i].buffer == target;
    return target && !lad_buffer_is_shared(target) && lad_buffer_references(target) == own;
}

/* A GPU takes what nothing else will read slice by slice, and gives all else a copy that stays. */
static void arrange_inputs(lad_task *task, const lad_device *device)
{
    const bool on_host = lad_device_is_host(device);
    for (int i = 0; i < task->plan.input_count; i++) {
        const lad_plan_input *planned = &task->plan.inputs[i];
        lad_operand *input = &task->inputs[i];
        lad_buffer *buffer = input->buffer;
        *input = (lad_operand){
            .buffer = buffer, .data = input->data, .alias = -1, .staged = !buffer, .inflow = input->inflow};
        if (!buffer)
            continue;
        const bool is_target = i == 0 && task->plan.op->shaping == LAD_SHAPED_BY_UPDATE;
        const bool sole = is_target
                              ? lad_task_alone_holds_target(task)
                              : !planned->view && (input->inflow.exclusive || lad_buffer_is_sole(buffer));
        const bool passing = lad_buffer_is_shared(buffer) ||
                             (sole && !is_target && !task->plan.sized_by_data && !task->moves_inputs_whole);
        input->staged = on_host ? !planned->view && copies_by_slice(task, i)
                                : input->inflow.arriving || (passing && !lad_buffer_is_at(buffer, device));
        input->on_device = !on_host && !input->staged;

        int64_t matrices = 1;
        for (int d = 0; d < planned->tensor.rank - planned->core_rank; d++)
            matrices *= planned->tensor.shape[d];
        const bool read_once = task->slicing.count == 1 || matrices == task->plan.batch_count;
        input->disposable = sole && read_once && !task->plan.sized_by_data && !task->plan.may_retry;
    }
}

static bool can_overwrite(const lad_plan_output *output, const lad_tensor *input)
{
    const lad_tensor *tensor = &output->tensor;
    return lad_tensors_match(tensor, input) &&
           (output->overwrites_any_layout || tensor->layout == input->layout);
}

/* The slices of a batch already come down while others are computed. */
static bool is_fetched_later(const lad_task *task, int result)
{
    return task->stays_above > 0 && result < task->plan.output_count && task->slicing.count == 1 &&
           task->result_window == 0 && !lad_operand_is_shared(&task->results[result]) &&
           lad_tensor_size(&task->plan.outputs[result].tensor) > task->stays_above;
}

/* Whether a result may take over the whole of a disposable input's buffer. */
static bool can_inherit(const lad_task *task, int result, const lad_operand *input)
{
    return input->inflow.window == 0 && !lad_operand_is_shared(&task->results[result]) &&
           !lad_task_uses_slots(task, result);
}

static void arrange_results(lad_task *task, const lad_device *device)
{
    const lad_plan *plan = &task->plan;
    const bool on_host = lad_device_is_host(device);
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        lad_operand *result = &task->results[r];
        *result = (lad_operand){.buffer = result->buffer,
                                .alias = -1,
                                .on_device = !on_host && (is_kept(task, r) || is_fetched_later(task, r))};
        result->staged = !on_host && !result->on_device;
        if (r >= plan->output_count)
            continue;
        result->staged |=
            lad_operand_is_shared(result) && lad_must_be_private(plan, plan->outputs[r].tensor.dtype);
        for (int i = 0; i < plan->input_count && i < LAD_MAX_EXPRESSION_INPUTS && result->alias < 0; i++) {
            lad_operand *input = &task->inputs[i];
            const bool free_to_use =
                input->staged || (input->disposable && ((result->staged && input->inflow.window == 0) ||
                                                        can_inherit(task, r, input)));
            if (plan->outputs[r].overwrites >> i & 1 && input->buffer && input->alias < 0 && free_to_use &&
                can_overwrite(&plan->outputs[r], lad_plan_whole(&plan->inputs[i]))) {
                result->alias = i;
                input->alias = r;
            }
        }
    }
}

static lad_device *place_of(const lad_operand *operand, lad_device *device)
{
    return operand->on_device ? device : NULL;
}

static lad_status pin(lad_operand *operand, lad_worker_context *worker_context, lad_refusal *why)
{
    void *data;
    if (!operand->buffer || operand->data)
        return LAD_OK;
    LAD_TRY(lad_buffer_pin(operand->buffer, worker_context, place_of(operand, worker_context->device), &data,
                           why));
    operand->data = data;
    return LAD_OK;
}

static void unpin(lad_operand *operand, lad_device *device)
{
    if (operand->data)
        lad_buffer_unpin(operand->buffer, place_of(operand, device));
    operand->data = NULL;
}

static lad_status pin_inputs(lad_task *task, lad_worker_context *worker_context, lad_refusal *why)
{
    for (int i = 0; i < task->plan.input_count; i++) {
        lad_operand *input = &task->inputs[i];
        LAD_TRY(pin(input, worker_context, why));
        if (input->disposable)
            lad_buffer_keep_only(input->buffer, place_of(input, worker_context->device));
    }
    return LAD_OK;
}

static lad_status make_slots(lad_task *task, lad_refusal *why)
{
    const int64_t matrices = lad_slicing_box(&task->slicing, &task->plan, 0).count;
    const size_t bytes = lad_task_slot_bytes(task, matrices, LAD_RESULT_COUNT);
    const size_t room = lad_least_size(task->result_window, lad_task_window_room(task->quota));
    const size_t fitting = bytes == 0 ? MOST_SLOTS : room > bytes ? room / bytes : 1;
    const int count = (int)lad_least((int64_t)lad_least_size(fitting, MOST_SLOTS), task->slicing.count);
    task->slots = calloc((size_t)count, sizeof *task->slots);
    if (!task->slots)
        return LAD_FAIL(&why->error, LAD_INTERNAL, "out of memory");
    for (; task->slot_count < count; task->slot_count++) {
        lad_operand *slot = &task->slots[task->slot_count];
        void *data;
        LAD_TRY(lad_task_new_buffer(task, NULL, bytes, &slot->buffer, &data, why));
        slot->data = data;
        slot->staged = true;
    }
    return LAD_OK;
}

static lad_status make_results(lad_task *task, lad_worker_context *worker_context, lad_refusal *why)
{
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        lad_operand *result = &task->results[r];
        lad_tensor tensor;
        if (!lad_task_result(task, r, &tensor) || lad_task_uses_slots(task, r))
            continue;
        const lad_operand *under = result->alias >= 0 ? &task->inputs[result->alias] : NULL;
        if (under && under->disposable && can_inherit(task, r, under) &&
            under->on_device == result->on_device)
            result->buffer = lad_buffer_retain(under->buffer);
        if (result->buffer) {
            LAD_TRY(pin(result, worker_context, why));
            continue;
        }
        lad_worker_context *where =
            result->on_device || lad_device_is_host(worker_context->device) ? worker_context : NULL;
        void *data;
        LAD_TRY(lad_task_new_buffer(task, where, lad_tensor_size(&tensor), &result->buffer, &data, why));
        result->data = data;
    }
    return task->result_window > 0 ? make_slots(task, why) : LAD_OK;
}

static lad_status measure(lad_task *task, lad_worker_context *worker_context, lad_outcome *outcome)
{
    size_t scratch_bytes;
    lad_error *err = &outcome->why.error;
    LAD_TRY(lad_slice_dry_run(task, worker_context, LAD_PASS_MEASURE, 0, &scratch_bytes, err));
    LAD_TRY(pin_inputs(task, worker_context, &outcome->why));
    LAD_TRY(lad_slice_perform(task, worker_context, LAD_PASS_MEASURE, 0, scratch_bytes, outcome));
    LAD_TRY(lad_task_check_room(task, err));
    return lad_task_check_sent(task, lad_task_sent_bytes(task), err);
}

static void expect_transfer(const lad_operand *operand, const lad_device *device)
{
    if (operand->staged && operand->data)
        lad_buffer_expect_transfer(operand->buffer, device);
}

static void expect_transfers(const lad_task *task)
{
    for (int i = 0; i < task->plan.input_count; i++)
        expect_transfer(&task->inputs[i], task->device);
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        expect_transfer(&task->results[r], task->device);
    for (int s = 0; s < task->slot_count; s++)
        expect_transfer(&task->slots[s], task->device);
}

/* The quota pays for a staged copy, and not for one that stays. So an input would cost more once its name is
 * gone, if that were the only way. */
static bool stages_by_choice(const lad_task *task)
{
    for (const lad_operand *input = task->inputs; input < task->inputs + task->plan.input_count; input++)
        if (input->staged && input->buffer && !lad_operand_is_shared(input) && !input->inflow.arriving)
            return task->payer && !task->payer->is_later;
    return false;
}

/* Once the task has begun, there is no choice. */
static lad_status check_room_to_stage(const lad_task *task, size_t scratch_bytes, lad_refusal *why)
{
    const lad_account *account = &task->quota->memory;
    if (!stages_by_choice(task) || scratch_bytes <= LAD_SPARE_SCRATCH_BYTES ||
        scratch_bytes < lad_payer_room(task->payer, account))
        return LAD_OK;
    return lad_account_refuse_for_now(account, scratch_bytes, why);
}

/* The dry run comes before any move, so a backend that declines has cost nothing. */
static lad_status begin(lad_task *task, lad_worker_context *worker_context, size_t *scratch_bytes,
                        lad_outcome *outcome)
{
    lad_refusal *why = &outcome->why;
    task->device = worker_context->device;
    LAD_TRY(make_inputs_private(task, worker_context, why));
    arrange_inputs(task, worker_context->device);
    if (task->plan.sized_by_data)
        LAD_TRY(measure(task, worker_context, outcome));
    arrange_results(task, worker_context->device);
    LAD_TRY(lad_slice_dry_run(task, worker_context, LAD_PASS_RUN, 0, scratch_bytes, &why->error));

    const uint64_t start_ns = lad_clock_ns();
    LAD_TRY(pin_inputs(task, worker_context, why));
    outcome->transfer_ns += lad_clock_ns() - start_ns;
    LAD_TRY(make_results(task, worker_context, why));
    if (lad_device_is_host(worker_context->device))
        return LAD_OK;
    expect_transfers(task);
    return check_room_to_stage(task, *scratch_bytes, why);
}

static const lad_operand *operand_at(const lad_task *task, int index)
{
    return index < LAD_RESULT_COUNT ? &task->results[index] : &task->inputs[index - LAD_RESULT_COUNT];
}

static bool is_charged_to(const lad_task *task, const lad_operand *operand, const lad_account *account)
{
    if (!operand->buffer || lad_operand_is_shared(operand))
        return false;
    return account == &task->quota->memory ||
           (operand->data && operand->on_device == (account != &task->memory->host));
}

/* Whether the account could not take what it refused even if it held nothing but this task's operands. */
static bool is_hopeless(const lad_task *task, const lad_refusal *why)
{
    size_t needed = why->bytes;
    for (int i = 0; i < LAD_RESULT_COUNT + task->plan.input_count; i++) {
        const lad_operand *operand = operand_at(task, i);
        bool counts = is_charged_to(task, operand, why->account);
        for (int earlier = 0; counts && earlier < i; earlier++)
            counts = operand_at(task, earlier)->buffer != operand->buffer;
        needed += counts ? lad_buffer_bytes(operand->buffer) : 0;
    }
    return needed > why->account->limit;
}

/* What the account has given for results that will have to be made again. */
static size_t made_bytes(const lad_task *task, const lad_account *account)
{
    size_t bytes = 0;
    for (const lad_operand *result = task->results; result < task->results + LAD_RESULT_COUNT; result++)
        if (is_charged_to(task, result, account) && lad_buffer_is_sole(result->buffer))
            bytes += lad_buffer_bytes(result->buffer);
    return bytes;
}

/* Back to the state before `begin`. */
static void unwind(lad_task *task)
{
    for (int i = 0; i < task->plan.input_count; i++)
        unpin(&task->inputs[i], task->device);
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        lad_operand *result = &task->results[r];
        unpin(result, task->device);
        if (!lad_operand_is_shared(result)) {
            lad_buffer_release(result->buffer);
            result->buffer = NULL;
        }
    }
    if (task->slots) {
        while (task->slot_count > 0)
            lad_buffer_release(task->slots[--task->slot_count].buffer);
        free(task->slots);
        task->slots = NULL;
    }
    task->device = NULL;
}

bool lad_task_pin_on_host(lad_task *task)
{
    for (int i = 0; i < task->plan.input_count; i++) {
        lad_operand *input = &task->inputs[i];
        if (!input->buffer || lad_operand_is_shared(input))
            continue;
        input->on_device = false;
        input->data = lad_buffer_try_pin_host(input->buffer);
        if (!input->data) {
            unwind(task);
            return false;
        }
    }
    return true;
}

static lad_status run_slice(lad_task *task, lad_worker_context *worker_context, int64_t slice,
                            size_t scratch_bytes, lad_outcome *outcome)
{
    LAD_TRY(lad_slice_perform(task, worker_context, LAD_PASS_RUN, slice, scratch_bytes, outcome));
    for (lad_pass pass = LAD_PASS_RETRY; outcome->to_retry && pass <= LAD_PASS_LAST_TRY; pass++) {
        outcome->untouched = true; /* a plan that may retry has overwritten no input */
        LAD_TRY(lad_slice_dry_run(task, worker_context, pass, slice, &scratch_bytes, &outcome->why.error));
        LAD_TRY(lad_slice_perform(task, worker_context, pass, slice, scratch_bytes, outcome));
    }
    return LAD_OK;
}

void lad_task_run(lad_task *task, lad_worker_context *worker_context, int64_t slice, bool only_begin,
                  lad_outcome *outcome)
{
    outcome->why.account = NULL;
    outcome->untouched = true;
    outcome->first_bad = -1;
    outcome->transfer_ns = outcome->compute_ns = 0;

    const bool beginning = !task->device;
    worker_context->would_attempt = false;
    size_t scratch_bytes = 0;
    lad_status status = beginning ? begin(task, worker_context, &scratch_bytes, outcome)
                                  : lad_slice_dry_run(task, worker_context, LAD_PASS_RUN, slice,
                                                      &scratch_bytes, &outcome->why.error);
    if (status == LAD_OK && !only_begin)
        status = run_slice(task, worker_context, slice, scratch_bytes, outcome);
    if (beginning && (only_begin || outcome->untouched)) {
        /* What was allocated on this context's stream is used, or freed, on others. */
        lad_exec x = lad_exec_real_run(&worker_context->dispatcher, NULL, 0, &outcome->why.error);
        x.status = status;
        lad_exec_finish(&x);
        status = x.status;
    }
    const bool may_move_whole =
        status == LAD_QUOTA_EXCEEDED && beginning && outcome->untouched && stages_by_choice(task);
    if (status == LAD_QUOTA_EXCEEDED && outcome->why.account && is_hopeless(task, &outcome->why))
        outcome->why.account = NULL;
    if (status != LAD_OK && beginning && outcome->untouched) {
        if (outcome->why.account)
            outcome->why.bytes += made_bytes(task, outcome->why.account);
        unwind(task);
    }
    outcome->status = status;

    if (may_move_whole) {
        const lad_refusal first = outcome->why;
        task->moves_inputs_whole = true;
        lad_task_run(task, worker_context, slice, only_begin, outcome);
        task->moves_inputs_whole = false;
        if (outcome->status != LAD_QUOTA_EXCEEDED || !outcome->untouched || outcome->why.account)
            return;
        outcome->why = first;
    }
    lad_dispatcher *dispatcher = &worker_context->dispatcher;
    const bool may_take_less =
        worker_context->would_attempt || (!outcome->why.account && task->plan.op->iterative);
    if (status == LAD_QUOTA_EXCEEDED && outcome->untouched && may_take_less && !dispatcher->only_sturdy) {
        dispatcher->only_sturdy = true;
        lad_task_run(task, worker_context, slice, only_begin, outcome);
        dispatcher->only_sturdy = false;
    }
}

bool lad_task_adopt(lad_task *task, lad_device *device, const void *const results[LAD_RESULT_COUNT])
{
    lad_refusal unread;
    lad_worker_context on_host = {0};
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        task->results[r] = (lad_operand){.buffer = task->results[r].buffer, .alias = -1};
    if (make_results(task, &on_host, &unread) != LAD_OK) {
        unwind(task);
        return false;
    }
    lad_tensor tensor;
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        if (lad_task_result(task, r, &tensor))
            memcpy(tensor.data, results[r], lad_tensor_size(&tensor));
    task->device = device;
    return true;
}

void lad_task_destroy(lad_task *task)
{
    unwind(task);
    for (int i = 0; i < task->plan.input_count; i++)
        lad_buffer_release(task->inputs[i].buffer);
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        lad_buffer_release(task->results[r].buffer);
}
