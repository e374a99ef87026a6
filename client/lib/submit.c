/* A request's way into the outbox: in one message, or as a series. */
#include "client/lib/conn.h"

#include "protocol/tensor.h"

#include <inttypes.h>
#include <stdio.h>

/* Pipelined requests leave together once they come to this much, which fits one read of the daemon's. */
enum { SEND_BATCH_BYTES = 60 << 10 };

const lad_error lad_cancellation = {LAD_CANCELLED, "the client cancelled the request"};

lad_temporary lad_conn_temporary(lad_conn *conn)
{
    lad_temporary name;
    snprintf(name.text, sizeof name.text, "~%" PRIx64, ++conn->temporaries);
    return name;
}

lad_status lad_conn_enrol(lad_conn *conn, const lad_request *request, const lad_regions *regions,
                          lad_job **job, lad_error *err)
{
    LAD_TRY(lad_conn_check_alive(conn, err));
    const lad_status mistake = request->error.status;
    if (mistake != LAD_OK)
        return LAD_FAIL(err, mistake, "%s", request->error.message);
    uint32_t id;
    if (!lad_job_table_reserve(&conn->unanswered, &id))
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot make room for more than %zu jobs",
                        conn->unanswered.count);
    lad_job *made = lad_job_new(conn->recycler, request, conn->regions.first ? request->item_count : 0);
    if (!made)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate a job");
    made->conn = conn;
    made->id = id;
    made->unanswered = true;
    made->by_reference = regions != NULL;
    made->lasting = lad_request_binds(request, (lad_text){0});
    made->progress.bytes_to_send = (int64_t)lad_request_sent_bytes(request, regions);
    for (size_t i = 0; i < made->pin_count; i++)
        made->pins[i] = request->items[i].kind == LAD_ITEM_TENSOR
                            ? lad_regions_pin(&conn->regions, request->items[i].tensor.data)
                            : NULL;
    lad_job_table_insert(&conn->unanswered, made);
    *job = made;
    return LAD_OK;
}

static lad_packing complete_packing(const lad_conn *conn, const lad_request *request,
                                    const lad_packing *given)
{
    lad_packing packing = given ? *given : (lad_packing){0};
    const bool has_results = request->method == LAD_METHOD_RUN || request->method == LAD_METHOD_GET;
    packing.id = conn->unanswered.next_id;
    packing.spill = conn->cuts && has_results && !request->stream ? conn->whole_bytes : 0;
    if (has_results && request->has_buffers && packing.regions && packing.regions->first)
        lad_packing_place_outputs(&packing, request);
    return packing;
}

lad_status lad_conn_check_size(const lad_conn *conn, const lad_request *request, const lad_packing *given,
                               lad_error *err)
{
    lad_packing packing = complete_packing(conn, request, given);
    /* The id that it gets may be a later one, which takes more bytes. */
    if (conn->unanswered.count > 0)
        packing.id = UINT32_MAX;
    return lad_request_check_size(request, &packing, conn->max_message, err);
}

lad_status lad_conn_queue(lad_conn *conn, const lad_request *request, const lad_packing *given, lad_job **job,
                          lad_error *err)
{
    lad_packing packing = complete_packing(conn, request, given);
    LAD_TRY(lad_conn_enrol(conn, request, packing.regions, job, err));
    lad_job *queued = *job;
    for (size_t i = 0; i < queued->destination_count; i++) {
        lad_destination *destination = &queued->destinations[i];
        destination->by_reference = i < packing.into_count && packing.into[i].region;
        if (destination->kind == LAD_TO_BUFFER && !destination->by_reference)
            queued->progress.bytes_to_receive += (int64_t)lad_tensor_size(&destination->buffer);
    }
    queued->progress.bytes_sent = queued->progress.bytes_to_send;
    packing.id = queued->id;
    queued->packed_from = lad_outbox_packed_end(&conn->outbox);
    lad_request_pack(request, &packing, &conn->outbox);
    queued->packed_to = lad_outbox_packed_end(&conn->outbox);
    queued->queued_to = conn->outbox.queued;
    return LAD_OK;
}

lad_status lad_conn_queue_or_cut(lad_conn *conn, const lad_request *request, const lad_regions *regions,
                                 lad_job **job, lad_error *err)
{
    const lad_packing packing = {.regions = regions};
    const size_t bytes = lad_request_sent_bytes(request, regions);
    const bool can_cut = conn->cuts && bytes > 0;
    if (can_cut &&
        (bytes > conn->whole_bytes || lad_conn_check_size(conn, request, &packing, NULL) != LAD_OK))
        return lad_upload_start(conn, request, regions, job, err);
    if (!can_cut)
        LAD_TRY(lad_conn_check_size(conn, request, &packing, err));
    return lad_conn_queue(conn, request, &packing, job, err);
}

void lad_conn_tell(lad_conn *conn, const lad_request *request)
{
    lad_job *job;
    const lad_status status = lad_conn_queue(conn, request, NULL, &job, NULL);
    if (status == LAD_OK)
        lad_job_free(job);
    else if (status != LAD_DISCONNECTED)
        conn->outbox.failed = true;
}

void lad_conn_fail_names(lad_conn *conn, const lad_request *request, lad_item_role role,
                         const lad_error *failure)
{
    char text[sizeof failure->message + 32];
    snprintf(text, sizeof text, "%s: %s", lad_status_code(failure->status), failure->message);
    LAD_EACH_ITEM (item, request) {
        /* No tensor has a longer name. Each goes by itself, so that any number of them fit. */
        if (item->role != role || !lad_item_is_binding(request, item) || item->stored.size > UINT8_MAX)
            continue;
        lad_request fail;
        lad_request_init(&fail, LAD_METHOD_FAIL);
        lad_request_argument_string(&fail, "error", text);
        lad_request_add_text(&fail, LAD_ROLE_NAME, NULL, LAD_ITEM_STRING,
                             lad_request_text(request, item->stored));
        lad_conn_tell(conn, &fail);
        lad_request_destroy(&fail);
    }
}

void lad_conn_send_if_due(lad_conn *conn)
{
    /* A failure to send recurs in the next wait or step, which first reads what the daemon last said. */
    if (conn->unanswered.count == 1 || conn->outbox.queued - conn->queued_at_last_send >= SEND_BATCH_BYTES)
        lad_conn_send(conn);
}

/* A job that nobody holds borrows nothing, so its inputs are copied even from shared memory. */
static lad_status start(lad_conn *conn, const lad_request *request, bool is_held, lad_job **job,
                        lad_error *err)
{
    LAD_TRY(lad_request_validate(request, err));
    if (request->method == LAD_METHOD_OPEN || request->method == LAD_METHOD_INFEED)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "this request is for lad_channel_%s",
                        request->method == LAD_METHOD_OPEN ? "open" : "feed");
    *job = NULL;
    if (conn->cuts && is_held)
        LAD_TRY(lad_slices_start(conn, request, job, err));
    return *job ? LAD_OK : lad_conn_queue_or_cut(conn, request, is_held ? &conn->regions : NULL, job, err);
}

lad_status lad_submit(lad_conn *conn, const lad_request *request, lad_job **job, lad_error *err)
{
    if (job)
        *job = NULL;
    LAD_TRY(lad_conn_check_alive(conn, err));
    if (!request)
        return lad_request_validate(request, err);
    lad_uploads_make_way(conn, request);
    lad_job *started;
    lad_error refusal;
    if (start(conn, request, job != NULL, &started, &refusal) != LAD_OK) {
        if (conn->cuts) {
            lad_conn_fail_names(conn, request,
                                request->method == LAD_METHOD_PUT ? LAD_ROLE_ARGUMENT : LAD_ROLE_OUTPUT,
                                &refusal);
            lad_conn_send(conn);
        }
        return LAD_FAIL(err, refusal.status, "%s", refusal.message);
    }
    lad_conn_send_if_due(conn);
    if (job)
        *job = started;
    else
        lad_job_free(started);
    return LAD_OK;
}

lad_status lad_job_cancel(lad_job *job, lad_error *err)
{
    if (!job)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the job is NULL");
    if (job->done || job->cancelled)
        return LAD_OK;
    lad_conn *conn = job->conn;
    LAD_TRY(lad_conn_check_alive(conn, err));
    job->cancelled = true;
    if (job->series) {
        lad_series_cancel(job->series);
    } else {
        lad_request request;
        lad_request_init(&request, LAD_METHOD_CANCEL);
        lad_request_argument_int(&request, "id", job->id);
        lad_conn_tell(conn, &request);
    }
    lad_conn_send(conn);
    return LAD_OK;
}
