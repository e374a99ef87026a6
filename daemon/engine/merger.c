#include "daemon/engine/merger.h"

bool lad_merger_takes(const lad_plan *plan)
{
    bool takes = plan->op->batched && !plan->op->open_ended;
    for (int i = 0; takes && i < plan->input_count; i++)
        takes = !plan->inputs[i].view && lad_tensor_elements(&plan->inputs[i].tensor) > 0;
    return takes;
}

bool lad_merger_can_share(const lad_plan *plan, int input)
{
    const lad_plan_input *own = &plan->inputs[input];
    bool single = true;
    for (int d = 0; d < own->tensor.rank - own->core_rank; d++)
        single &= own->tensor.shape[d] == 1;
    return single;
}

/* A vector that gains a batch must become a matrix, since only a tensor of one dimension is a vector. */
typedef enum vector_role { AS_COLUMN, AS_ROW, AS_VECTOR, UNSTACKABLE } vector_role;

static vector_role role_of(const lad_plan *plan, int input)
{
    const lad_options *options = &plan->options;
    if (plan->inputs[input].tensor.dtype == LAD_I32)
        return AS_VECTOR;
    if (plan->has_info)
        return options->side == LAD_SIDE_RIGHT ? AS_ROW : AS_COLUMN;
    /* A product: a vector is never transposed, and an addend broadcasts by the rank of the result. */
    if (plan->input_count == 3 || (input == 0 ? options->trans_a : options->trans_b) != LAD_CHOSE_N)
        return UNSTACKABLE;
    return input == 0 ? AS_ROW : AS_COLUMN;
}

static bool stack_shape(const lad_plan *plan, int input, int64_t count, lad_tensor *stacked)
{
    const lad_plan_input *own = &plan->inputs[input];
    const lad_tensor *tensor = &own->tensor;
    const vector_role role = own->core_rank < 2 ? role_of(plan, input) : AS_VECTOR;
    /* In a column-major batch of vectors the batch does not lead. */
    const bool by_columns = tensor->layout == LAD_COL_MAJOR && !lad_tensor_layouts_agree(tensor);
    if (role == UNSTACKABLE || (own->core_rank < 2 && by_columns) || plan->batch_rank + 3 > LAD_MAX_RANK)
        return false;
    *stacked = (lad_tensor){.dtype = tensor->dtype, .layout = by_columns ? LAD_COL_MAJOR : LAD_ROW_MAJOR};
    stacked->shape[stacked->rank++] = count;
    for (int d = tensor->rank - own->core_rank; d < plan->batch_rank + (role == AS_ROW); d++)
        stacked->shape[stacked->rank++] = 1;
    for (int d = 0; d < tensor->rank; d++)
        stacked->shape[stacked->rank++] = tensor->shape[d];
    if (role == AS_COLUMN)
        stacked->shape[stacked->rank++] = 1;
    return true;
}

static bool make_plan(lad_merger *merger, const lad_task *model, uint32_t common, int64_t count)
{
    const lad_plan *own = &model->plan;
    lad_plan *plan = &merger->task.plan;
    for (int i = 0; i < own->input_count; i++) {
        merger->planned[i] = own->inputs[i];
        merger->input_bytes[i] = lad_tensor_size(&own->inputs[i].tensor);
        if (common >> i & 1 ? !lad_merger_can_share(own, i)
                            : !stack_shape(own, i, count, &merger->planned[i].tensor))
            return false;
    }
    plan->op = own->op;
    plan->options = own->options;
    plan->input_count = own->input_count;
    plan->inputs = merger->planned;
    if (lad_plan_make(plan, NULL) != LAD_OK || plan->batch_count != count * own->batch_count)
        return false;
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        lad_tensor one, all;
        if (!lad_task_result(model, r, &one) || !lad_task_result(&merger->task, r, &all))
            continue;
        merger->result_bytes[r] = lad_tensor_size(&one);
        if (lad_tensor_size(&all) != (size_t)count * merger->result_bytes[r])
            return false;
        if (r < LAD_MAX_OUTPUTS && lad_plan_takes_layout(plan, r) && !lad_tensor_layouts_agree(&all))
            plan->outputs[r].tensor.layout = one.layout;
    }
    return true;
}

bool lad_merger_open(lad_merger *merger, const lad_task *model, uint32_t common, int64_t count)
{
    *merger = (lad_merger){.task = {.slicing.count = 1, .memory = model->memory, .quota = model->quota},
                           .member_matrices = model->plan.batch_count};
    merger->task.inputs = merger->inputs;
    if (!make_plan(merger, model, common, count))
        return false;
    for (int i = 0; i < model->plan.input_count; i++) {
        lad_buffer **buffer = &merger->inputs[i].buffer;
        lad_refusal unread;
        void *data;
        if (common >> i & 1) {
            *buffer = lad_buffer_retain(model->inputs[i].buffer);
        } else if (lad_buffer_new(model->memory, model->quota, NULL, (size_t)count * merger->input_bytes[i],
                                  buffer, &data, &unread) == LAD_OK) {
            lad_buffer_unpin(*buffer, NULL);
            merger->stacked[i] = data;
        } else {
            lad_merger_close(merger);
            return false;
        }
    }
    return true;
}

void lad_merger_close(lad_merger *merger)
{
    lad_task_destroy(&merger->task);
}

int64_t lad_merger_first_bad(const lad_merger *merger, int64_t member)
{
    const int32_t *info = (const void *)lad_merger_result(merger, member, LAD_RESULT_INFO);
    for (int64_t i = 0; info && i < merger->member_matrices; i++)
        if (info[i] != 0)
            return i;
    return -1;
}

static lad_status gather(lad_merger *merger, const lad_merged_batch *batch, lad_refusal *why)
{
    for (int m = 0; m < batch->count; m++) {
        const lad_task *task = batch->members[m].task;
        for (int i = 0; i < task->plan.input_count; i++) {
            void *data;
            if (batch->common >> i & 1)
                continue;
            LAD_TRY(lad_buffer_pin(task->inputs[i].buffer, NULL, NULL, &data, why));
            lad_merger_fill(merger, m, i, data);
            lad_buffer_unpin(task->inputs[i].buffer, NULL);
        }
    }
    return LAD_OK;
}

static void scatter(const lad_merger *merger, lad_merged_batch *batch, lad_device *device)
{
    for (int m = 0; m < batch->count; m++) {
        lad_batch_member *member = &batch->members[m];
        const void *results[LAD_RESULT_COUNT];
        for (int r = 0; r < LAD_RESULT_COUNT; r++)
            results[r] = lad_merger_result(merger, m, r);
        member->served = lad_task_adopt(member->task, device, results);
        member->task->methods = member->served ? merger->task.methods : 0;
        member->first_bad = lad_merger_first_bad(merger, m);
    }
}

void lad_merged_batch_run(lad_merged_batch *batch, lad_worker_context *worker_context, lad_outcome *outcome)
{
    lad_merger *merger = &batch->merger;
    outcome->status = LAD_OK;
    outcome->transfer_ns = outcome->compute_ns = 0;
    if (!lad_merger_open(merger, batch->members[0].task, batch->common, batch->count))
        return;
    outcome->status = gather(merger, batch, &outcome->why);
    if (outcome->status == LAD_OK)
        lad_task_run(&merger->task, worker_context, 0, false, outcome);
    if (outcome->status == LAD_OK)
        scatter(merger, batch, worker_context->device);
    lad_merger_close(merger);
    if (outcome->status != LAD_DEVICE_LOST)
        outcome->status = LAD_OK;
}
