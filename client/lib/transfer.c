#include "client/lib/transfer.h"

#include "client/lib/pieces.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    READS_PER_TURN = 16, /* so that a flood of replies cannot hold a step, or hide a time-out */
    LAST_READS = 1024
};

typedef enum receipt { NOTHING, SOME, FULL /* so more may be waiting */ } receipt;

int lad_conn_fd(const lad_conn *conn)
{
    return conn ? conn->fd : -1;
}

static bool wants_to_send(const lad_conn *conn)
{
    return lad_outbox_pending(&conn->outbox) > 0 || conn->outbox.failed || lad_conn_has_parts_to_send(conn);
}

short lad_conn_events(const lad_conn *conn)
{
    return conn && wants_to_send(conn) ? POLLIN | POLLOUT : POLLIN;
}

static void act_on(lad_conn *conn, lad_frame_state state, const lad_frame *frame, const lad_error *fault)
{
    if (state == LAD_FRAME_COMPLETE)
        lad_conn_deliver(conn, frame);
    else if (state == LAD_FRAME_BROKEN)
        lad_conn_lose(conn, "its bytes cannot be read: %s", fault->message);
}

/* One read, straight into place in the middle of a payload. On TLS it never blocks. */
static receipt receive(lad_conn *conn, bool blocking)
{
    void *place = NULL;
    size_t room = lad_frame_reader_window(conn->reader, &place);
    const bool direct = room > 0;
    if (!direct) {
        place = conn->received;
        room = sizeof conn->received;
    }
    const int flags = !blocking ? MSG_DONTWAIT : direct ? MSG_WAITALL : 0;
    const ssize_t size =
        conn->tls ? lad_tls_receive(conn->tls, place, room) : recv(conn->fd, place, room, flags);
    if (size == 0)
        lad_conn_lose(conn, "the daemon closed it");
    else if (size < 0 && conn->tls && lad_tls_failure(conn->tls))
        lad_conn_lose(conn, "TLS failed: %s", lad_tls_failure(conn->tls));
    else if (size < 0 && errno != EAGAIN && errno != EINTR)
        lad_conn_lose(conn, "%s", strerror(errno));
    if (size <= 0)
        return NOTHING;

    lad_frame frame;
    lad_error fault;
    if (direct)
        act_on(conn, lad_frame_reader_landed(conn->reader, (size_t)size, &frame, &fault), &frame, &fault);
    for (size_t at = 0, used; !direct && at < (size_t)size && conn->loss.status == LAD_OK; at += used) {
        const lad_frame_state state = lad_frame_reader_feed(conn->reader, conn->received + at,
                                                            (size_t)size - at, &used, &frame, &fault);
        act_on(conn, state, &frame, &fault);
    }
    return (size_t)size == room ? FULL : SOME;
}

static bool has_buffered(const lad_conn *conn)
{
    return conn->tls && conn->loss.status == LAD_OK && lad_tls_has_buffered(conn->tls);
}

/* Reads without blocking while each read gives at least `enough`, and leaves nothing where a poll would
 * miss it. */
static void drain(lad_conn *conn, receipt enough, int most_reads)
{
    for (int i = 0; i < most_reads && conn->loss.status == LAD_OK; i++)
        if (receive(conn, false) < enough)
            break;
    while (has_buffered(conn))
        receive(conn, false);
}

/* True if something came. Only a lone answer is polled for: many, or a long one, are better read in bulk. */
static bool poll_briefly(lad_conn *conn)
{
    if (!conn->may_poll || conn->unanswered.count != 1 || wants_to_send(conn) ||
        lad_frame_reader_is_midway(conn->reader) || !lad_polling_begin(&conn->polling, LAD_POLLING_NS))
        return false;
    while (lad_polling_goes_on(&conn->polling)) {
        if (receive(conn, false) != NOTHING || conn->loss.status != LAD_OK) {
            lad_polling_succeed(&conn->polling);
            return true;
        }
    }
    return false;
}

static void exchange(lad_conn *conn, int timeout_ms)
{
    const int failure = lad_conn_send(conn);
    if (failure) {
        /* A daemon that closes a connection says why first. */
        drain(conn, SOME, LAST_READS);
        lad_conn_lose(conn, "cannot send: %s", strerror(failure));
        return;
    }
    if (timeout_ms != 0 && poll_briefly(conn))
        return;
    /* One system call both waits and reads. */
    if (timeout_ms < 0 && !conn->tls && !wants_to_send(conn) && receive(conn, true) != NOTHING)
        return;
    if (timeout_ms != 0 && !has_buffered(conn)) {
        /* A connection that was lost just now is shut down, so this returns at once. */
        struct pollfd watch = {.fd = conn->fd, .events = lad_conn_events(conn)};
        if (poll(&watch, 1, timeout_ms) < 0 && errno != EINTR)
            lad_conn_lose(conn, "cannot poll: %s", strerror(errno));
        if ((watch.revents & ~POLLOUT) == 0)
            return;
    }
    drain(conn, FULL, READS_PER_TURN);
}

/* Sends and receives, blocking for at most `timeout_ms` until there is some progress. */
static void transfer(lad_conn *conn, int timeout_ms)
{
    if (conn->loss.status != LAD_OK)
        return;
    exchange(conn, lad_conn_refill(conn) ? timeout_ms : 0);
    /* What the answers gave rise to, such as a `free`, does not wait for the caller's next call. */
    if (conn->loss.status == LAD_OK && conn->outbox.queued != conn->queued_at_last_send)
        lad_conn_send(conn);
}

lad_status lad_conn_check_may_receive(const lad_conn *conn, lad_error *err)
{
    if (!conn)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the connection is NULL");
    if (conn->in_callback)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a stream's callback may not wait or step");
    return LAD_OK;
}

lad_status lad_conn_step(lad_conn *conn, lad_error *err)
{
    LAD_TRY(lad_conn_check_may_receive(conn, err));
    transfer(conn, 0);
    return lad_conn_check_alive(conn, err);
}

bool lad_conn_job_is_done(const void *job)
{
    return lad_job_done(job);
}

static bool has_news(const void *subject)
{
    const lad_conn *conn = subject;
    return !lad_list_is_empty(&conn->unreported) || conn->unanswered.count == 0;
}

lad_status lad_conn_await(lad_conn *conn, lad_condition *holds, const void *subject, int64_t timeout_ms,
                          lad_error *err)
{
    LAD_TRY(lad_conn_check_may_receive(conn, err));
    const lad_deadline deadline = lad_deadline_after(timeout_ms);
    for (int left_ms = -1; !holds(subject);) {
        if (left_ms == 0)
            return LAD_FAIL(err, LAD_TIMED_OUT, "no answer from %s within %" PRId64 " ms", conn->address.text,
                            timeout_ms);
        left_ms = lad_deadline_left_ms(deadline);
        transfer(conn, left_ms);
    }
    return LAD_OK;
}

lad_status lad_job_wait(lad_job *job, int64_t timeout_ms, lad_error *err)
{
    if (!job)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the job is NULL");
    if (!job->done)
        LAD_TRY(lad_conn_await(job->conn, lad_conn_job_is_done, job, timeout_ms, err));
    lad_job_mark_reported(job);
    return lad_job_outcome(job, err);
}

lad_status lad_conn_wait_any(lad_conn *conn, int64_t timeout_ms, lad_job **job, lad_error *err)
{
    if (!job)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the place for the job is NULL");
    *job = NULL;
    LAD_TRY(lad_conn_await(conn, has_news, conn, timeout_ms, err));
    if (lad_list_is_empty(&conn->unreported)) {
        LAD_TRY(lad_conn_check_alive(conn, err));
        return LAD_FAIL(err, LAD_NOT_FOUND, "no job is left to wait for");
    }
    *job = lad_job_at(conn->unreported.next);
    lad_job_mark_reported(*job);
    return LAD_OK;
}
