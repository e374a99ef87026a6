#include "daemon/links/peer.h"

#include <inttypes.h>
#include <search.h>

static void let_finish(lad_pending *pending, const lad_error *err)
{
    (void)pending;
    (void)err;
}

const lad_pending_kind lad_pending_unstoppable = {.abort = let_finish, .uncancellable = true};

void lad_pending_abort(lad_pending *pending, const lad_error *err)
{
    pending->is_aborted = true;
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

void lad_pending_begin(lad_pending *pending, const lad_pending_kind *kind, lad_peer *peer, const uint32_t *id,
                       int64_t timeout_ms)
{
    *pending = (lad_pending){.kind = kind,
                             .peer = lad_peer_retain(peer),
                             .has_id = id != NULL,
                             .id = id ? *id : 0,
                             .bytes = id ? peer->message_bytes : 0,
                             .deadline.expire = miss_deadline,
                             .timeout_ms = timeout_ms};
    lad_list_append(&peer->pendings, &pending->link);
    peer->pending_count++;
    peer->pending_bytes += pending->bytes;
    if (timeout_ms >= 0)
        lad_timer_set(&peer->server->loop, &pending->deadline, (uint64_t)timeout_ms);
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
    lad_list_append(&pending->peer->pendings, &pending->link);
}

void lad_pending_end(lad_pending *pending)
{
    lad_peer *peer = pending->peer;
    lad_timer_cancel(&peer->server->loop, &pending->deadline);
    if (pending->is_indexed && pending->has_id)
        tdelete(pending, &peer->pendings_by_id, compare_pendings);
    lad_list_remove(&pending->link);
    peer->pending_count--;
    peer->pending_bytes -= pending->bytes;
    lad_peer_touch(peer);
    lad_peer_release(peer);
}

/* The index is brought up to date only here, so a client that never cancels never pays for it. Those in it
 * are always the oldest; any that it has no memory for are searched one by one. */
lad_pending *lad_pending_find(lad_peer *peer, uint32_t id)
{
    lad_list *link = &peer->pendings;
    while (link->previous != &peer->pendings && !LAD_OWNER(link->previous, lad_pending, link)->is_indexed)
        link = link->previous;
    for (bool has_room = true; link != &peer->pendings; link = link->next) {
        lad_pending *pending = LAD_OWNER(link, lad_pending, link);
        has_room =
            has_room && (!pending->has_id || tsearch(pending, &peer->pendings_by_id, compare_pendings));
        pending->is_indexed = has_room;
        if (!has_room && pending->has_id && pending->id == id)
            return pending;
    }
    lad_pending **found = tfind(&(lad_pending){.id = id}, &peer->pendings_by_id, compare_ids);
    return found ? *found : NULL;
}
