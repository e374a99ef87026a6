#include "daemon/core/jobs/merging.h"

#include "daemon/engine/merger.h"
#include "protocol/least.h"

#include <math.h>

/* A larger input is not copied into a batch, so only jobs that have the very same one are alike. */
#define MOST_STACKED_BYTES ((size_t)256 << 10)
#define MOST_MERGED_BATCH_BYTES ((size_t)8 << 20)
/* Jobs that share no matrix gain only what it costs to start one, which matters up to these times. */
#define MOST_CPU_JOB_NS 100000
#define MOST_GPU_JOB_NS 1000000
/* And the first of them is kept waiting for the last. */
#define MOST_CPU_MERGED_BATCH_NS 500000
#define MOST_CANDIDATES (4 * LAD_MAX_MERGED_BATCH)

static bool is_stackable(const lad_plan *plan, int input)
{
    return lad_tensor_size(&plan->inputs[input].tensor) <= MOST_STACKED_BYTES;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

static lad_list *bucket_of(const lad_core_job *job)
{
    const lad_plan *plan = &job->task.plan;
    uint64_t hash =
        mix(mix(mix(0, (uintptr_t)job->user), (uintptr_t)plan->op), lad_options_hash(&plan->options));
    hash = mix(hash, (uint64_t)job->in_queue.rank);
    for (int i = 0; i < plan->input_count; i++)
        hash = mix(hash, is_stackable(plan, i) ? lad_tensor_size(&plan->inputs[i].tensor)
                                               : (uintptr_t)job->task.inputs[i].buffer);
    return &job->lane->alike[(hash >> 32) % LAD_ALIKE_BUCKETS];
}

static bool may_merge(const lad_core_job *job)
{
    return job->user->scheduler->settings->merge_jobs && !job->alone && !job->begun && !job->streamed &&
           !job->waiter && job->task.slicing.count == 1 && lad_merger_takes(&job->task.plan);
}

void lad_merging_list(lad_core_job *job)
{
    if (may_merge(job))
        lad_list_append(bucket_of(job), &job->among_alike);
}

static bool same_number(const lad_number *a, const lad_number *b)
{
    return a->re == b->re && a->im == b->im && signbit(a->re) == signbit(b->re) &&
           signbit(a->im) == signbit(b->im);
}

static bool same_option(const lad_option *option, const lad_options *of_a, const lad_options *of_b)
{
    const void *a = (const char *)of_a + option->offset, *b = (const char *)of_b + option->offset;
    switch (option->kind) {
    case LAD_OPTION_FLAG:
    case LAD_OPTION_CHOICE:
        return lad_option_chosen(option, of_a) == lad_option_chosen(option, of_b);
    case LAD_OPTION_INTEGER:
        return *(const int64_t *)a == *(const int64_t *)b;
    case LAD_OPTION_REAL:
        return *(const double *)a == *(const double *)b;
    case LAD_OPTION_NUMBER:
        return same_number(a, b);
    default:
        return false;
    }
}

static bool are_alike(const lad_core_job *first, const lad_core_job *second)
{
    const lad_plan *a = &first->task.plan, *b = &second->task.plan;
    bool alike = first->user == second->user && first->in_queue.rank == second->in_queue.rank &&
                 a->op == b->op && a->input_count == b->input_count &&
                 memcmp(&a->options.given, &b->options.given, sizeof a->options.given) == 0;
    for (int i = 0; alike && i < a->input_count; i++)
        alike = lad_tensors_match(&a->inputs[i].tensor, &b->inputs[i].tensor) &&
                a->inputs[i].tensor.layout == b->inputs[i].tensor.layout;
    for (const lad_option *const *option = a->op->options; alike && *option; option++)
        alike = same_option(*option, &a->options, &b->options);
    for (int o = 0; alike && o < a->output_count; o++)
        alike = a->outputs[o].tensor.layout == b->outputs[o].tensor.layout;
    return alike;
}

/* The inputs that two jobs can read one copy of. Jobs that have all in common stack what they can. */
static uint32_t common_inputs(const lad_task *a, const lad_task *b)
{
    uint32_t common = 0, large = 0;
    for (int i = 0; i < a->plan.input_count; i++) {
        if (a->inputs[i].buffer == b->inputs[i].buffer && lad_merger_can_share(&a->plan, i))
            common |= 1U << i;
        large |= is_stackable(&a->plan, i) ? 0 : 1U << i;
    }
    const uint32_t all = (1U << a->plan.input_count) - 1;
    return common == all && large != all ? large : common;
}

/* A batch is put together on the host, so what is on a GPU already would only be moved there and back. */
static bool can_stack(const lad_core_job *job, const lad_task *leader, uint32_t common)
{
    const lad_device *device = job->lane->device;
    bool can = common != (1U << leader->plan.input_count) - 1;
    for (int i = 0; can && i < leader->plan.input_count; i++) {
        lad_buffer *buffer = job->task.inputs[i].buffer;
        can = common >> i & 1 ? buffer == leader->inputs[i].buffer
                              : is_stackable(&leader->plan, i) && lad_buffer_is_at(buffer, NULL) &&
                                    (lad_device_is_host(device) || !lad_buffer_is_at(buffer, device));
    }
    return can;
}

static uint64_t most_members(const lad_core_job *job, uint32_t common)
{
    const lad_task *task = &job->task;
    size_t bytes[2] = {0}; /* own, and common */
    for (int i = 0; i < task->plan.input_count; i++)
        bytes[common >> i & 1] += lad_tensor_size(&task->plan.inputs[i].tensor);
    for (int o = 0; o < task->plan.output_count; o++)
        bytes[0] += lad_least_size(lad_tensor_size(&task->plan.outputs[o].tensor), MOST_MERGED_BATCH_BYTES);
    const uint64_t most = lad_least_size(LAD_MAX_MERGED_BATCH, MOST_MERGED_BATCH_BYTES / (bytes[0] + 1));
    /* One pass over a large matrix, or one factoring of it, serves many right-hand sides. */
    const uint64_t by_sharing = bytes[1] >= 4 * bytes[0] ? 4 * bytes[1] / (bytes[0] + 1) : 0;
    const lad_lane *lane = job->lane;
    uint64_t by_time = 0;
    if (!lad_device_is_host(lane->device) && job->slice_ns <= MOST_GPU_JOB_NS) {
        by_time = most;
    } else if (lad_device_is_host(lane->device) && job->slice_ns <= MOST_CPU_JOB_NS) {
        /* The other idle workers get their part. */
        const uint64_t idle = (uint64_t)lane->worker_count - lane->running + 1;
        by_time =
            lad_least_size(MOST_CPU_MERGED_BATCH_NS / (job->slice_ns + 1), (lane->queued + idle) / idle);
    }
    return lad_least_size(most, by_sharing > by_time ? by_sharing : by_time);
}

static void add_member(lad_merged_batch *batch, lad_core_job *job)
{
    batch->members[batch->count++] = (lad_batch_member){.task = &job->task, .owner = job};
}

void lad_merging_choose(lad_core_job *leader, lad_merged_batch *batch)
{
    batch->count = 0;
    add_member(batch, leader);
    if (leader->lane->queued == 0 || !may_merge(leader))
        return;
    lad_list *bucket = bucket_of(leader), *next = bucket->next;
    uint64_t most = 2;
    for (int tried = 0; next != bucket && tried < MOST_CANDIDATES && (uint64_t)batch->count < most; tried++) {
        lad_core_job *job = LAD_OWNER(next, lad_core_job, among_alike);
        next = next->next;
        if (!are_alike(leader, job))
            continue;
        if (batch->count == 1) {
            batch->common = common_inputs(&leader->task, &job->task);
            const uint64_t room = most_members(leader, batch->common);
            if (room < 2 || !can_stack(leader, &leader->task, batch->common))
                continue;
            most = room;
        }
        if (can_stack(job, &leader->task, batch->common))
            add_member(batch, job);
    }
}
