#include "daemon/session/methods/run_reply.h"

#include "daemon/session/methods/operands.h"
#include "daemon/session/methods/spill.h"
#include "protocol/clock.h"
#include "protocol/ops/fast_methods.h"

#include <stdlib.h>

/* All of a job's fit in the room that a reply has beside the results that it sends. */
#define MOST_PEEKED_BYTES 256

static bool is_peeked(const lad_run_results *results, int result, const lad_tensor *tensor)
{
    return results->peeks && result < LAD_MAX_OUTPUTS && results->task->kept[result] && tensor->data &&
           lad_tensor_size(tensor) <= MOST_PEEKED_BYTES;
}

/* With a box, only its matrices, under one batch dimension. */
static void pack_result(lad_outbox *out, const lad_run_results *results, int result, const lad_box *box,
                        bool with_data)
{
    const lad_task *task = results->task;
    lad_tensor tensor;
    if (!lad_task_result(task, result, &tensor))
        abort(); /* the callers name only results that the plan has */
    if (results->spilled && results->spilled[result]) {
        lad_pack_spilled(out, &tensor, results->spilled[result]);
        return;
    }
    if (box) {
        const int core_rank = tensor.rank - task->plan.batch_rank;
        memmove(tensor.shape + 1, tensor.shape + task->plan.batch_rank,
                (size_t)core_rank * sizeof tensor.shape[0]);
        tensor.rank = 1 + core_rank;
        tensor.shape[0] = box->count;
        if (core_rank < 2)
            tensor.layout = LAD_ROW_MAJOR;
    }
    with_data &= lad_task_sends(task, result) || (!box && is_peeked(results, result, &tensor));
    lad_pack_tensor_header(out, &tensor, with_data);
    if (with_data) {
        size_t offset = 0;
        const lad_operand *holder =
            box ? lad_task_find_part(task, result, box, &offset) : &task->results[result];
        lad_pack_loan(out, holder->buffer, holder->data + offset, lad_tensor_size(&tensor));
    }
}

static size_t count_extras(const lad_run_results *results)
{
    size_t count = results->flagged;
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        count += results->task->plan.reports[r];
    return count;
}

static void pack_extras(lad_outbox *out, const lad_run_results *results, const lad_box *box, bool with_data)
{
    if (results->flagged)
        pack_result(lad_pack_key(out, "info"), results, LAD_RESULT_INFO, box, with_data);
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        if (results->task->plan.reports[r])
            pack_result(lad_pack_key(out, lad_report_names[r]), results, LAD_RESULT_REPORTS + r, box,
                        with_data);
}

/* Info and the reports went out with the slices, and come again only if they are whole and fit one message.
 */
static bool extras_fit(const lad_run_results *results)
{
    const lad_task *task = results->task;
    const size_t most_per_matrix = sizeof(int32_t) + LAD_REPORT_COUNT * sizeof(double);
    return !results->streamed || (task->result_window == 0 &&
                                  (size_t)task->plan.batch_count <= task->most_sent_bytes / most_per_matrix);
}

static void pack_methods(lad_outbox *out, unsigned methods)
{
#define NAME(constant, name) #name,
    static const char *const names[] = {LAD_FAST_METHOD_LIST(NAME)};
    lad_pack_array(out, (size_t)__builtin_popcount(methods));
    for (int m = 0; m < LAD_FAST_METHOD_COUNT; m++)
        if (methods >> m & 1)
            lad_pack_string(out, names[m]);
}

void lad_pack_run_results(lad_outbox *out, const lad_run_results *results)
{
    const lad_task *task = results->task;
    const unsigned methods = task->methods;
    lad_pack_map(out, 3 + results->drew_seed + (methods != 0) + count_extras(results));
    lad_pack_array(lad_pack_key(out, "outputs"), (size_t)task->plan.output_count);
    for (int o = 0; o < task->plan.output_count; o++)
        pack_result(out, results, o, NULL, !results->streamed);
    lad_pack_string(lad_pack_key(out, "device"), task->device->name);
    lad_pack_map(lad_pack_key(out, "time_us"), 3);
    lad_pack_uint(lad_pack_key(out, "queue"), results->queue_ns / LAD_NS_PER_US);
    lad_pack_uint(lad_pack_key(out, "transfer"), results->transfer_ns / LAD_NS_PER_US);
    lad_pack_uint(lad_pack_key(out, "compute"), results->compute_ns / LAD_NS_PER_US);
    if (results->drew_seed)
        lad_pack_int(lad_pack_key(out, "seed"), task->plan.options.seed);
    if (methods)
        pack_methods(lad_pack_key(out, "methods"), methods);
    pack_extras(out, results, NULL, extras_fit(results));
}

void lad_pack_run_slice(lad_outbox *out, const lad_run_results *results, const lad_box *box, lad_text channel,
                        uint64_t seq)
{
    const lad_task *task = results->task;
    lad_pack_outfeed(out, channel, seq, 2 + count_extras(results));
    lad_pack_int(lad_pack_key(out, "offset"), box->first);
    lad_pack_array(lad_pack_key(out, "tensors"), (size_t)task->plan.output_count);
    for (int o = 0; o < task->plan.output_count; o++)
        pack_result(out, results, o, box, true);
    pack_extras(out, results, box, true);
}
