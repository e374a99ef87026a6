#include "client/lib/job.h"

#include "client/lib/answer.h"

#include <stdlib.h>

lad_job *lad_job_new(lad_recycler *recycler, const lad_request *request, size_t pin_count)
{
    const size_t outputs = request->role_counts[LAD_ROLE_OUTPUT];
    lad_job *job = lad_recycler_take(recycler, sizeof *job + outputs * sizeof(lad_destination) +
                                                   pin_count * sizeof(lad_extent *));
    if (!job)
        return NULL;
    *job = (lad_job){.method = request->method,
                     .held = true,
                     .pin_count = pin_count,
                     .pins = (lad_extent **)(job->destinations + outputs),
                     .stream = request->stream,
                     .stream_context = request->stream_context};
    LAD_EACH_ITEM (item, request) {
        if (item->role != LAD_ROLE_OUTPUT)
            continue;
        lad_destination *destination = &job->destinations[job->destination_count++];
        if (item->kind == LAD_ITEM_TENSOR)
            *destination = (lad_destination){.kind = LAD_TO_BUFFER, .buffer = item->tensor};
        else
            *destination =
                (lad_destination){.kind = item->kind == LAD_ITEM_STRING ? LAD_TO_NAME : LAD_TO_JOB};
    }
    return job;
}

void lad_job_destroy(lad_job *job)
{
    lad_answer_free(job->answer);
    lad_block_free(job->blocks);
    free(job->error);
    lad_recycler_give(job);
}

lad_status lad_job_outcome(const lad_job *job, lad_error *err)
{
    if (job->status == LAD_OK)
        return LAD_OK;
    if (!job->error)
        return LAD_FAIL(err, job->status, "no memory was left to say why");
    if (err)
        *err = *job->error;
    return job->status;
}

bool lad_job_done(const lad_job *job)
{
    return job && job->done;
}

void lad_job_set_context(lad_job *job, void *context)
{
    if (job)
        job->context = context;
}

void *lad_job_context(const lad_job *job)
{
    return job ? job->context : NULL;
}

size_t lad_job_output_count(const lad_job *job)
{
    return job && job->answer ? job->answer->output_count : 0;
}

const lad_tensor *lad_job_output(const lad_job *job, size_t index)
{
    return index < lad_job_output_count(job) ? &job->answer->outputs[index] : NULL;
}

const lad_tensor *lad_job_info(const lad_job *job)
{
    return lad_job_report(job, "info");
}

static const lad_tensor *find_extra(const lad_tensor extras[LAD_EXTRA_COUNT], const char *name)
{
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++)
        if (extras[e].data && strcmp(lad_extra_kinds[e].name, name) == 0)
            return &extras[e];
    return NULL;
}

const lad_tensor *lad_job_report(const lad_job *job, const char *name)
{
    return job && job->answer && name ? find_extra(job->answer->extras, name) : NULL;
}

const lad_tensor *lad_job_step_report(const lad_job *result, size_t step, const char *name)
{
    const lad_answer *answer = result ? result->answer : NULL;
    return answer && name && step < answer->step_count
               ? find_extra(answer->step_extras + step * LAD_EXTRA_COUNT, name)
               : NULL;
}

static bool read_seed(const lad_value *value, int64_t *seed)
{
    const bool drawn = lad_value_type_of(value) == LAD_VALUE_INT;
    if (drawn && seed)
        *seed = lad_value_int(value);
    return drawn;
}

bool lad_job_seed(const lad_job *job, int64_t *seed)
{
    return read_seed(lad_value_find(lad_job_value(job), "seed"), seed);
}

bool lad_job_step_seed(const lad_job *result, size_t step, int64_t *seed)
{
    return read_seed(lad_value_at(lad_value_find(lad_job_value(result), "seed"), step), seed);
}

const char *lad_job_device(const lad_job *job)
{
    return lad_value_string(lad_value_find(lad_job_value(job), "device"));
}

int64_t lad_job_time_us(const lad_job *job, const char *phase)
{
    return lad_value_int(lad_value_find(lad_value_find(lad_job_value(job), "time_us"), phase));
}

const lad_value *lad_job_value(const lad_job *job)
{
    return job && job->answer ? lad_value_of(job->answer->root) : NULL;
}
