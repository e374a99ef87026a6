#include "client/lib/conn.h"

/* Enough to keep the socket busy until the next turn. */
enum { LOW_WATER_BYTES = 256 << 10 };

void lad_series_begin(lad_series *series, const lad_series_kind *kind, lad_job *job)
{
    series->kind = kind;
    series->conn = job->conn;
    series->job = job;
    job->series = series;
    lad_series **link = &job->conn->first_series;
    while (*link && (*link)->kind->rank <= kind->rank)
        link = &(*link)->next;
    series->next = *link;
    *link = series;
}

lad_status lad_series_add(lad_series *series, const lad_request *request, bool may_cut, lad_error *err)
{
    lad_conn *conn = series->conn;
    const lad_packing packing = {.regions = series->job->by_reference ? &conn->regions : NULL};
    lad_job *part;
    LAD_TRY(may_cut ? lad_conn_queue_or_cut(conn, request, packing.regions, &part, err)
                    : lad_conn_queue(conn, request, &packing, &part, err));
    part->inner = true;
    part->whole = series;
    lad_job_queue_push(&series->parts, part);
    return LAD_OK;
}

static void add_progress(lad_progress *sum, const lad_job *part)
{
    const lad_progress own = lad_job_progress(part);
    sum->bytes_sent += own.bytes_sent;
    sum->bytes_received += own.bytes_received;
    sum->matrices_done += own.matrices_done;
    if (sum->bytes_to_receive < own.bytes_to_receive)
        sum->bytes_to_receive = own.bytes_to_receive;
}

/* The part of the job's own message that is still in the outbox, and of the payload now arriving. */
static void subtract_what_is_under_way(lad_progress *progress, const lad_job *job)
{
    const lad_conn *conn = job->conn;
    const int64_t unsent = (int64_t)(job->queued_to - conn->outbox.sent);
    if (unsent > 0)
        progress->bytes_sent = unsent < progress->bytes_sent ? progress->bytes_sent - unsent : 0;
    uint32_t id;
    void *place;
    if (lad_frame_reader_id(conn->reader, LAD_FRAME_REPLY, &id) && id == job->id)
        progress->bytes_received -= (int64_t)lad_frame_reader_window(conn->reader, &place);
}

lad_progress lad_job_progress(const lad_job *job)
{
    if (!job)
        return (lad_progress){0};
    lad_progress progress = job->progress;
    if (progress.bytes_to_receive < progress.bytes_received)
        progress.bytes_to_receive = progress.bytes_received;
    if (job->series)
        for (const lad_job *part = job->series->parts.first; part; part = part->next)
            add_progress(&progress, part);
    else if (!job->done)
        subtract_what_is_under_way(&progress, job);
    return progress;
}

static void drop_first_part(lad_series *series)
{
    lad_job *part = lad_job_queue_pop(&series->parts);
    add_progress(&series->job->progress, part);
    part->whole = NULL;
    lad_job_free(part);
}

static void cancel_parts(lad_series *series)
{
    const bool was_busy = series->busy;
    series->busy = true;
    for (lad_job *part = series->parts.first; part; part = part->next)
        if (part->series || part->method == LAD_METHOD_RUN)
            lad_job_cancel(part, NULL);
    series->busy = was_busy;
}

static void note_failure(lad_series *series, const lad_error *failure)
{
    if (series->failure.status != LAD_OK)
        return;
    series->failure = *failure;
    cancel_parts(series);
    if (!series->all_sent && series->kind->stop)
        series->kind->stop(series);
    series->all_sent = true;
}

void lad_series_advance(lad_series *series)
{
    if (series->busy)
        return;
    series->busy = true;
    while (lad_job_done(series->parts.first)) {
        lad_error failure;
        if (series->failure.status == LAD_OK &&
            series->kind->take(series, series->parts.first, &failure) != LAD_OK)
            note_failure(series, &failure);
        drop_first_part(series);
    }
    series->busy = false;
    if (series->parts.first || !series->all_sent)
        return;
    const lad_error outcome = series->failure;
    if (outcome.status == LAD_OK) {
        series->job->answer = series->answer;
        series->answer = NULL;
    }
    lad_conn_settle(series->conn, series->job, outcome.status == LAD_OK ? NULL : &outcome);
}

/* The series may be gone afterwards. */
static void fail_series(lad_series *series, const lad_error *failure)
{
    note_failure(series, failure);
    lad_series_advance(series);
}

void lad_series_cancel(lad_series *series)
{
    /* Once an upload is on its way whole, only the daemon can tell whether its names will be bound. */
    if (series->kind->rank == LAD_RANK_UPLOAD && series->all_sent) {
        cancel_parts(series);
        lad_series_advance(series);
    } else {
        fail_series(series, &lad_cancellation);
    }
}

void lad_series_end(lad_series *series)
{
    lad_series **link = &series->conn->first_series;
    while (*link != series)
        link = &(*link)->next;
    *link = series->next;
    series->busy = true;
    /* Only an upload leaves anything behind, so the parts of the others are of use to nobody now. */
    if (series->kind->rank != LAD_RANK_UPLOAD)
        cancel_parts(series);
    series->kind->end(series);
    while (series->parts.first)
        drop_first_part(series);
    lad_answer_free(series->answer);
    lad_block_free(series->blocks);
    series->job->series = NULL;
    free(series);
}

static lad_series *first_ready(const lad_conn *conn)
{
    lad_series *series = conn->first_series;
    while (series && (series->all_sent || (series->kind->may_send && !series->kind->may_send(series))))
        series = series->next;
    return series;
}

bool lad_conn_has_parts_to_send(const lad_conn *conn)
{
    return first_ready(conn) != NULL;
}

bool lad_conn_refill(lad_conn *conn)
{
    lad_series *series;
    while (!conn->outbox.failed && lad_outbox_pending(&conn->outbox) < LOW_WATER_BYTES &&
           (series = first_ready(conn))) {
        lad_error failure;
        if (series->kind->send(series, &failure) != LAD_OK) {
            fail_series(series, &failure);
            return false;
        }
    }
    return true;
}
