#include "daemon/session/methods/job_request.h"

#include "daemon/session/methods/operands.h"
#include "daemon/session/methods/run_reply.h"
#include "daemon/session/methods/spill.h"

#include <stdlib.h>

static lad_run_results results_of(const lad_job_request *request, bool flagged)
{
    const lad_core_job *job = request->job;
    return (lad_run_results){.task = &job->task,
                             .spilled = request->spilled,
                             .flagged = flagged,
                             .streamed = job->streamed,
                             .drew_seed = job->drew_seed,
                             .peeks = request->peeks,
                             .queue_ns = job->queue_ns,
                             .transfer_ns = job->transfer_ns,
                             .compute_ns = job->compute_ns};
}

static void reply_to_run(lad_job_request *request, lad_outbox *out)
{
    const lad_run_results results = results_of(request, request->job->flagged);
    lad_pack_run_results(out, &results);
}

static void send_slice(lad_core_job *job, const lad_box *box, bool flagged)
{
    lad_job_request *request = job->owner;
    const lad_run_results results = results_of(request, flagged);
    if (box->count > 0)
        lad_pack_run_slice(lad_session_outbox(request->pending.session), &results, box,
                           (lad_text){request->name, request->name_size}, request->slices_sent++);
}

static lad_status spill_if_big(lad_job_request *request, lad_refusal *why)
{
    const lad_task *task = &request->job->task;
    lad_session *session = request->pending.session;
    if (lad_task_sent_bytes(task) <= request->spill_above)
        return LAD_OK;
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        lad_tensor tensor;
        if (!lad_task_result(task, r, &tensor) || !lad_task_sends(task, r) || lad_tensor_size(&tensor) == 0 ||
            (r == LAD_RESULT_INFO && !request->job->flagged) ||
            lad_spill(session, &tensor, task->results[r].buffer, &request->spilled[r], why) == LAD_OK)
            continue;
        while (r-- > 0)
            lad_unspill(session, request->spilled[r]);
        return why->error.status;
    }
    return LAD_OK;
}

static void answer(lad_core_job *job, const lad_error *err)
{
    lad_job_request *request = job->owner;
    lad_pending *pending = &request->pending;
    lad_refusal why;
    if (!err && spill_if_big(request, &why) != LAD_OK)
        err = &why.error;
    if (err)
        lad_session_refuse(pending->session, pending->id, err);
    else
        request->reply(request, lad_session_reply(pending->session, pending->id));
    lad_pending_end(pending);
    free(request);
}

static void abort_request(lad_pending *pending, const lad_error *err)
{
    lad_core_job_abort(LAD_OWNER(pending, lad_job_request, pending)->job, err);
}

static bool is_lasting(lad_pending *pending)
{
    const lad_core_job *job = LAD_OWNER(pending, lad_job_request, pending)->job;
    bool lasting = false;
    for (int o = 0; o < LAD_MAX_OUTPUTS; o++)
        lasting |= job->kept[o] && job->kept[o]->lasting;
    for (int i = 0; lasting && i < job->task.plan.input_count; i++)
        lad_future_mark_lasting(job->sources[i].future);
    return lasting;
}

lad_status lad_job_request_new(lad_message *message, const lad_job_spec *spec, int input_count, lad_text name,
                               lad_job_request **request)
{
    static const lad_job_hooks hooks = {answer, send_slice};
    lad_core_job *job;
    LAD_TRY(lad_core_job_new(message->payer, spec, input_count, &job, &message->why));
    lad_job_request *made = malloc(sizeof *made + name.size);
    if (!made) {
        lad_core_job_discard(job);
        return LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
    }
    *made =
        (lad_job_request){.job = job, .reply = reply_to_run, .spill_above = SIZE_MAX, .name_size = name.size};
    memcpy(made->name, name.data, name.size);
    job->hooks = &hooks;
    job->owner = *request = made;
    return LAD_OK;
}

void lad_job_request_discard(lad_job_request *request)
{
    lad_core_job_discard(request->job);
    free(request);
}

void lad_job_request_submit(lad_job_request *request, lad_message *message,
                            const lad_text keep[LAD_MAX_OUTPUTS], int64_t timeout_ms)
{
    static const lad_pending_kind kind = {.abort = abort_request, .is_lasting = is_lasting};
    lad_session *session = message->session;
    lad_core_job *job = request->job;
    bool bound = true;
    job->backpressure = &session->backpressure;
    for (int o = 0; o < LAD_MAX_OUTPUTS; o++) {
        if (keep[o].data) {
            bound &= lad_bind_pending(session, keep[o], &job->kept[o], &message->why) == LAD_OK;
            /* Others may be waiting for a kept output, so it does not wait for this client to read. */
            job->backpressure = NULL;
        }
    }
    lad_pending_begin(&request->pending, &kind, session, message, timeout_ms);
    /* The message is spent. Once it lets go of its payloads, the job may overwrite them. */
    lad_frame_store_release_payloads(message->frame.store);
    if (bound)
        lad_core_job_submit(job);
    else
        lad_core_job_abort(job, &message->why.error);
}
