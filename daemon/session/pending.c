#include "daemon/session/pending.h"

#include "daemon/session/replies.h"

#include <inttypes.h>
#include <search.h>

const lad_pending_kind lad_pending_unstoppable = {.abort = NULL};

void lad_pending_abort(lad_pending *pending, const lad_error *err)
{
    pending->is_aborted = true;
    if (pending->kind->abort)
        pending->kind->abort(pending, err);
}

static void miss_deadline(lad_timer *timer)
{
    lad_pending *pending = LAD_OWNER(timer, lad_pending, deadline);
    lad_error err;
    lad_error_format(&err, LAD_DEADLINE_EXCEEDED, "not done within timeout_ms = %" PRId64,
                     pending->timeout_ms);
    lad_pending_abort(pending, &err);
}

void lad_pending_begin(lad_pending *pending, const lad_pending_kind *kind, lad_session *session,
                       const lad_message *request, int64_t timeout_ms)
{
    *pending = (lad_pending){.kind = kind,
                             .session = lad_session_retain(session),
                             .has_id = request != NULL,
                             .id = request ? request->id : 0,
                             .bytes = request ? request->payload_bytes : 0,
                             .deadline.expire = miss_deadline,
                             .timeout_ms = timeout_ms};
    lad_list_append(&session->pendings, &pending->link);
    session->pending_count++;
    session->pending_bytes += pending->bytes;
    if (timeout_ms >= 0)
        lad_timer_set(&session->core->loop, &pending->deadline, (uint64_t)timeout_ms);
}

static int compare_ids(const void *left, const void *right)
{
    const lad_pending *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* A client may use one id for several requests at once. */
static int compare_pendings(const void *left, const void *right)
{
    const int order = compare_ids(left, right);
    return order ? order : ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

void lad_pending_take_id(lad_pending *pending, uint32_t id)
{
    pending->has_id = true;
    pending->is_indexed = false;
    pending->id = id;
    lad_list_remove(&pending->link);
    lad_list_append(&pending->session->pendings, &pending->link);
}

void lad_pending_end(lad_pending *pending)
{
    lad_session *session = pending->session;
    lad_timer_cancel(&session->core->loop, &pending->deadline);
    if (pending->is_indexed && pending->has_id)
        tdelete(pending, &session->pendings_by_id, compare_pendings);
    lad_list_remove(&pending->link);
    session->pending_count--;
    session->pending_bytes -= pending->bytes;
    lad_session_touch(session);
    lad_session_release(session);
}

/* The index is brought up to date only here, so a client that never cancels never pays for it. Those in it
 * are always the oldest; any that it has no memory for are searched one by one. */
lad_pending *lad_pending_find(lad_session *session, uint32_t id)
{
    lad_list *link = &session->pendings;
    while (link->previous != &session->pendings && !LAD_OWNER(link->previous, lad_pending, link)->is_indexed)
        link = link->previous;
    for (bool has_room = true; link != &session->pendings; link = link->next) {
        lad_pending *pending = LAD_OWNER(link, lad_pending, link);
        has_room =
            has_room && (!pending->has_id || tsearch(pending, &session->pendings_by_id, compare_pendings));
        pending->is_indexed = has_room;
        if (!has_room && pending->has_id && pending->id == id)
            return pending;
    }
    lad_pending **found = tfind(&(lad_pending){.id = id}, &session->pendings_by_id, compare_ids);
    return found ? *found : NULL;
}

void lad_session_drain(lad_session *session)
{
    LAD_LIST_EACH (link, &session->pendings) {
        lad_pending *pending = LAD_OWNER(link, lad_pending, link);
        if (pending->kind->input_ended)
            pending->kind->input_ended(pending);
    }
    lad_session_touch(session);
}

void lad_session_end_input(lad_session *session)
{
    if (session->state == LAD_SESSION_OPEN) {
        session->state = LAD_SESSION_DRAINING;
        lad_session_drain(session);
    }
}

/* Newest first, so that what a lasting request needs is marked before its own turn comes. */
static void abort_pendings(lad_session *session, const lad_error *err, bool spare_lasting)
{
    lad_session_retain(session);
    for (lad_list *link = session->pendings.previous, *earlier; link != &session->pendings; link = earlier) {
        earlier = link->previous;
        lad_pending *pending = LAD_OWNER(link, lad_pending, link);
        if (!spare_lasting || !pending->kind->is_lasting || !pending->kind->is_lasting(pending))
            lad_pending_abort(pending, err);
    }
    lad_session_release(session);
}

void lad_session_abort_all(lad_session *session, const lad_error *err)
{
    abort_pendings(session, err, false);
}

void lad_session_close(lad_session *session)
{
    static const lad_error gone = {LAD_CANCELLED, "the connection that asked for it has closed"};
    if (session->state == LAD_SESSION_CLOSED)
        return;
    const bool was_open = session->state == LAD_SESSION_OPEN;
    session->state = LAD_SESSION_CLOSED;
    session->user->connections--;
    lad_session_drop_replies(session);
    lad_session_count_overhead(session);
    if (was_open)
        lad_session_drain(session);
    abort_pendings(session, &gone, true);
}
