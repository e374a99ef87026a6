/* Makes and frees a job's record. */
#include "daemon/base/kept_error.h"
#include "daemon/core/jobs/job.h"
#include "daemon/core/jobs/readers.h"
#include "daemon/core/jobs/sequence.h"
#include "protocol/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static bool lacks_seed(const lad_job_spec *spec)
{
    for (const lad_option *const *option = spec->op->options; *option; option++)
        if (*option == &lad_option_table[LAD_OPT_SEED])
            return !lad_option_given(&spec->options, LAD_OPT_SEED);
    return false;
}

/* A record is too large for malloc's quick path, so the last one is kept for the next job. */
static lad_core_job *new_record(lad_user_jobs *user, size_t bytes, lad_refusal *why)
{
    lad_core_job *spare = user->scheduler->spare_job;
    if (!spare || spare->charged != bytes)
        return lad_account_new_record(&user->quota->memory, bytes, why);
    if (lad_account_charge_bookkeeping(&user->quota->memory, bytes, why) != LAD_OK)
        return NULL;
    user->scheduler->spare_job = NULL;
    return memset(spare, 0, bytes);
}

static void free_record(lad_core_job *job)
{
    lad_account_refund(&job->user->quota->memory, job->charged);
#ifndef __SANITIZE_ADDRESS__ /* which must see the end of each job */
    if (job->task.plan.input_count <= LAD_MAX_NAMED_INPUTS) {
        lad_core_job *older = job->user->scheduler->spare_job;
        job->user->scheduler->spare_job = job;
        job = older;
    }
#endif
    free(job);
}

lad_status lad_core_job_new(lad_payer *payer, const lad_job_spec *spec, int input_count, lad_core_job **job,
                            lad_refusal *why)
{
    lad_user_jobs *user = lad_sequence_of(payer)->user;
    const bool draws_seed = lacks_seed(spec);
    uint64_t entropy = 0;
    if (draws_seed && getentropy(&entropy, sizeof entropy) != 0)
        return LAD_FAIL(&why->error, LAD_INTERNAL, "the kernel gives no random bytes for a seed");
    const size_t inputs = (size_t)input_count;
    const size_t bytes = sizeof(lad_core_job) +
                         inputs * (sizeof(lad_job_source) + sizeof(lad_plan_input) + sizeof(lad_operand) +
                                   sizeof(lad_reading) + (spec->has_views ? sizeof(lad_tensor_view) : 0));
    lad_payer *outer = lad_payer_enter(payer);
    lad_core_job *made = new_record(user, bytes, why);
    lad_payer_enter(outer);
    if (!made)
        return why->error.status;
    lad_task *task = &made->task;
    made->sources = (lad_job_source *)(made + 1);
    task->plan.inputs = (lad_plan_input *)(made->sources + inputs);
    task->inputs = (lad_operand *)(task->plan.inputs + inputs);
    made->readings = (lad_reading *)(task->inputs + inputs);
    made->views = spec->has_views ? (lad_tensor_view *)(made->readings + inputs) : NULL;
    task->plan.input_count = input_count;
    task->plan.op = spec->op;
    task->plan.options = spec->options;
    if (draws_seed)
        task->plan.options.seed = (int64_t)(entropy >> 2);
    task->plan.check = spec->check;
    task->memory = user->scheduler->memory;
    task->quota = user->quota;
    task->payer = lad_payer_retain(payer);
    task->most_sent_bytes = spec->most_sent_bytes;

    made->user = user;
    made->state = LAD_JOB_GONE;
    made->drew_seed = draws_seed;
    made->charged = bytes;
    made->layout = spec->layout;
    made->streamed = spec->streamed;
    made->devices = spec->devices;
    made->in_queue.rank = -spec->priority;
    made->arrival_ns = lad_clock_ns();
    lad_deferred_init(&made->deferred, NULL);
    lad_list_init(&made->among_alike);
    lad_list_init(&made->followers);
    lad_list_append(&payer->jobs, &made->in_payer);
    *job = made;
    return LAD_OK;
}

void lad_core_job_discard(lad_core_job *job)
{
    lad_readers_leave(job);
    for (int i = 0; i < job->task.plan.input_count; i++)
        lad_future_release(job->sources[i].future);
    for (int o = 0; o < LAD_MAX_OUTPUTS; o++)
        lad_future_release(job->kept[o]);
    lad_task_destroy(&job->task);
    lad_list_remove(&job->in_payer);
    lad_payer_release(job->task.payer);
    lad_error_drop(job->error);
    free(job->slices);
    free_record(job);
}
