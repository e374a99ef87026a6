/* The life of a job on its connection: finished, reported, freed. */
#include "client/lib/conn.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>

static void list_unreported(lad_conn *conn, lad_job *job)
{
    job->unreported = true;
    job->previous = conn->last_unreported;
    job->next = NULL;
    *(job->previous ? &job->previous->next : &conn->first_unreported) = job;
    conn->last_unreported = job;
}

static void mark_reported(lad_job *job)
{
    if (!job->unreported)
        return;
    *(job->previous ? &job->previous->next : &job->conn->first_unreported) = job->next;
    *(job->next ? &job->next->previous : &job->conn->last_unreported) = job->previous;
    job->unreported = false;
    if (!job->unanswered)
        job->conn = NULL;
}

void lad_conn_forget_finished(lad_conn *conn)
{
    while (conn->first_unreported)
        mark_reported(conn->first_unreported);
}

/* The first unsent attachment that stands after packed byte `at`. */
static size_t attachment_after(const lad_outbox *outbox, uint64_t at)
{
    size_t low = outbox->first_attachment, high = outbox->attachment_end;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (outbox->attachments[middle].at > at)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* A message cannot be taken back half sent, and later requests may count on a whole one, so the outbox
 * gets its own copy of what is left. If memory is short, it fails and writes no more. */
static void copy_unsent_inputs(lad_outbox *outbox, const lad_job *job)
{
    for (size_t i = attachment_after(outbox, job->packed_from);
         !outbox->failed && i < outbox->attachment_end && outbox->attachments[i].at <= job->packed_to; i++) {
        lad_attachment *attachment = &outbox->attachments[i];
        lad_block *copy = lad_block_new(attachment->size);
        if (!copy) {
            outbox->failed = true;
            return;
        }
        attachment->data = memcpy(copy->data, attachment->data, attachment->size);
        attachment->owner = copy;
    }
}

void lad_conn_finish(lad_conn *conn, lad_job *job, const lad_error *failure)
{
    if (job->series)
        lad_series_end(job->series);
    if (conn->loss.status == LAD_OK)
        copy_unsent_inputs(&conn->outbox, job);
    if (conn->landing.borrower == job) {
        lad_frame_reader_drop_payload(conn->reader);
        conn->landing.borrower = NULL;
    }
    job->done = true;
    if (failure) {
        job->status = failure->status;
        job->message = strdup(failure->message);
    }
    if (job->held && !job->inner)
        list_unreported(conn, job);
}

/* Takes a job that is done out of the table, and destroys it if the caller has let go. */
static void retire(lad_conn *conn, lad_job *job)
{
    lad_job_table_remove(&conn->unanswered, job);
    job->unanswered = false;
    while (job->pin_count > 0)
        lad_regions_unpin(conn, job->pins[--job->pin_count]);
    if (!job->held)
        lad_job_destroy(job);
    else if (!job->unreported)
        job->conn = NULL;
}

void lad_conn_settle(lad_conn *conn, lad_job *job, const lad_error *failure)
{
    lad_series *whole = job->whole;
    if (!job->done)
        lad_conn_finish(conn, job, failure);
    retire(conn, job);
    if (whole)
        lad_series_advance(whole);
}

void lad_conn_lose(lad_conn *conn, const char *format, ...)
{
    if (conn->loss.status != LAD_OK)
        return;
    va_list args;
    va_start(args, format);
    lad_error_vformat(&conn->loss, LAD_DISCONNECTED, format, args);
    va_end(args);
    lad_error_prefix(&conn->loss, "lost the connection to %s", conn->address.text);
    lad_outbox_destroy(&conn->outbox);
    /* The descriptor stays open, since the caller's event loop may be watching it. */
    if (conn->fd >= 0)
        shutdown(conn->fd, SHUT_RDWR);
    for (size_t i = 0; i < conn->unanswered.capacity; i++) {
        lad_job *job = conn->unanswered.slots[i];
        if (!job)
            continue;
        if (!job->done)
            lad_conn_finish(conn, job, &conn->loss);
        retire(conn, job);
    }
}

lad_status lad_conn_check_alive(const lad_conn *conn, lad_error *err)
{
    if (!conn)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the connection is NULL");
    if (conn->loss.status != LAD_OK)
        return LAD_FAIL(err, LAD_DISCONNECTED, "%s", conn->loss.message);
    return LAD_OK;
}

static lad_status check_may_receive(const lad_conn *conn, lad_error *err)
{
    if (!conn)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the connection is NULL");
    if (conn->in_callback)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a stream's callback may not wait or step");
    return LAD_OK;
}

void lad_job_free(lad_job *job)
{
    if (!job)
        return;
    job->held = false;
    if (job->series) {
        lad_conn_settle(job->conn, job, NULL);
        return;
    }
    if (!job->done)
        lad_conn_finish(job->conn, job, NULL);
    mark_reported(job);
    if (!job->unanswered)
        lad_job_destroy(job);
}

lad_status lad_conn_step(lad_conn *conn, lad_error *err)
{
    LAD_TRY(check_may_receive(conn, err));
    lad_conn_transfer(conn, 0);
    return lad_conn_check_alive(conn, err);
}

bool lad_conn_job_is_done(const lad_conn *conn, const void *job)
{
    (void)conn;
    return lad_job_done(job);
}

static bool has_news(const lad_conn *conn, const void *nothing)
{
    (void)nothing;
    return conn->first_unreported || conn->unanswered.count == 0;
}

lad_status lad_conn_await(lad_conn *conn, lad_condition *holds, const void *subject, int64_t timeout_ms,
                          lad_error *err)
{
    LAD_TRY(check_may_receive(conn, err));
    const lad_deadline deadline = lad_deadline_after(timeout_ms);
    for (int left_ms = -1; !holds(conn, subject);) {
        if (left_ms == 0)
            return LAD_FAIL(err, LAD_TIMED_OUT, "no answer from %s within %" PRId64 " ms", conn->address.text,
                            timeout_ms);
        left_ms = lad_deadline_left_ms(deadline);
        lad_conn_transfer(conn, left_ms);
    }
    return LAD_OK;
}

lad_status lad_job_wait(lad_job *job, int64_t timeout_ms, lad_error *err)
{
    if (!job)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the job is NULL");
    if (!job->done)
        LAD_TRY(lad_conn_await(job->conn, lad_conn_job_is_done, job, timeout_ms, err));
    mark_reported(job);
    return lad_job_outcome(job, err);
}

lad_status lad_conn_wait_any(lad_conn *conn, int64_t timeout_ms, lad_job **job, lad_error *err)
{
    if (!job)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the place for the job is NULL");
    *job = NULL;
    LAD_TRY(lad_conn_await(conn, has_news, NULL, timeout_ms, err));
    if (!conn->first_unreported) {
        LAD_TRY(lad_conn_check_alive(conn, err));
        return LAD_FAIL(err, LAD_NOT_FOUND, "no job is left to wait for");
    }
    *job = conn->first_unreported;
    mark_reported(*job);
    return LAD_OK;
}

lad_status lad_run(lad_conn *conn, const lad_request *request, lad_job **job, lad_error *err)
{
    if (job)
        *job = NULL;
    lad_job *running;
    LAD_TRY(check_may_receive(conn, err));
    LAD_TRY(lad_submit(conn, request, &running, err));
    const lad_status status = lad_job_wait(running, conn->timeout_ms, err);
    if (status == LAD_TIMED_OUT)
        lad_job_cancel(running, NULL);
    if (job && status == LAD_OK)
        *job = running;
    else
        lad_job_free(running);
    return status;
}
