/* A connection's input, and the back pressure on it. Reading pauses only for what clears without
 * further input from this client, so nothing is ever stuck behind what waits for it. */
#include "daemon/links/overhead.h"
#include "daemon/links/peer_private.h"
#include "daemon/session/methods/methods.h"
#include "protocol/clock.h"

#include <stdlib.h>

#define UNAUTHENTICATED_MESSAGE_BYTES 4096
/* What all unauthenticated clients together may take of one turn of the loop. One TLS handshake can take as
 * much. */
#define UNAUTHENTICATED_BUDGET_NS LAD_NS_PER_MS
#define MAX_INLINE_BYTES ((size_t)8 << 20)
#define READ_BYTES ((size_t)64 << 10)
/* One read moves at most this much, so that a big upload does not hold up the others. */
#define LANDING_BYTES ((size_t)2 << 20)
/* How far a client may get ahead of its replies. */
#define MOST_PENDING 16384
#define MOST_PENDING_BYTES ((size_t)1 << 30)

/* While it has an upload open, its requests may be waiting for its next `write`. Once it has vanished, its
 * work is cancelled only at the end of its input. */
static bool drains_by_itself(const lad_peer *peer)
{
    return peer->uploads.count == 0 && !peer->write_closed;
}

static bool is_too_far_ahead(const lad_peer *peer, size_t more_bytes)
{
    const size_t share = peer->user->quota.memory.limit / 4;
    return peer->pending_bytes > 0 && !peer->message_is_infeed && drains_by_itself(peer) &&
           peer->pending_bytes + more_bytes > (share < MOST_PENDING_BYTES ? share : MOST_PENDING_BYTES);
}

static void end_memory_wait(lad_timer *timer)
{
    lad_peer *peer = LAD_OWNER(timer, lad_peer, memory_timer);
    peer->memory_timed_out = true;
    lad_peer_touch(peer);
}

bool lad_peer_retry_later(lad_peer *peer, const lad_refusal *why)
{
    if (peer->memory_timed_out || !lad_shortage_may_clear(&peer->user->client, why))
        return false;
    if (!peer->memory_timer.is_set)
        lad_timer_set(&peer->server->loop, &peer->memory_timer, peer->server->settings.memory_wait_ms);
    peer->short_of_memory = true;
    return true;
}

static void land(void *context, const lad_frame_reader *reader, lad_payload *payload)
{
    lad_peer *peer = context;
    if (!peer->user || peer->landing.error.status != LAD_OK)
        return;
    lad_text method;
    if (lad_frame_reader_method(reader, &method)) {
        peer->message_is_infeed = lad_text_is(method, "infeed");
        if (lad_text_is(method, "write") && lad_upload_land(peer, reader, payload))
            return;
    }
    if (is_too_far_ahead(peer, payload->size)) {
        payload->postponed = peer->short_of_memory = true;
        return;
    }
    lad_buffer *buffer;
    lad_refusal why;
    if (lad_buffer_new(&peer->server->memory, &peer->user->quota, NULL, payload->size, &buffer,
                       &payload->data, &why) == LAD_OK) {
        lad_buffer_unpin(buffer, NULL);
        payload->owner = buffer;
        peer->message_bytes += payload->size;
    } else if (lad_peer_retry_later(peer, &why)) {
        payload->postponed = true;
    } else {
        peer->landing.error = why.error;
    }
}

static void release_payload(void *buffer)
{
    lad_buffer_release(buffer);
}

bool lad_intake_open(lad_peer *peer)
{
    const lad_frame_limits limits = {UNAUTHENTICATED_MESSAGE_BYTES, UNAUTHENTICATED_MESSAGE_BYTES,
                                     UNAUTHENTICATED_MESSAGE_BYTES / 32};
    peer->reader = lad_frame_reader_new(limits, (lad_frame_hooks){land, release_payload, peer});
    peer->memory_timer.expire = end_memory_wait;
    return peer->reader != NULL;
}

void lad_intake_admit(lad_peer *peer)
{
    lad_frame_reader_set_limits(peer->reader, (lad_frame_limits){peer->server->settings.max_message,
                                                                 MAX_INLINE_BYTES, LAD_MAX_MESSAGE_ELEMENTS});
}

static void drop_stash(lad_peer *peer)
{
    free(peer->stash);
    peer->stash = NULL;
}

void lad_intake_close(lad_peer *peer)
{
    lad_timer_cancel(&peer->server->loop, &peer->memory_timer);
    lad_frame_reader_free(peer->reader);
    peer->reader = NULL;
    drop_stash(peer);
}

static bool may_go_on(const lad_peer *peer)
{
    if (peer->input_ended || peer->held || peer->short_of_memory)
        return false;
    if (lad_frame_reader_is_midway(peer->reader))
        return true;
    const bool too_many =
        peer->pending_count - peer->channels.count >= MOST_PENDING || peer->channels_over_window > 0;
    return !peer->stalled && !(too_many && drains_by_itself(peer));
}

static void handle_frame(lad_peer *peer)
{
    const uint64_t queued = peer->outbox.queued;
    const bool was_backed_up = peer->backpressure.closed;
    lad_methods_dispatch(peer, &peer->frame);
    peer->has_frame = peer->short_of_memory;
    if (peer->has_frame)
        return;
    /* What a channel's window promises to take, and what adds no reply, is still read. */
    if (peer->backpressure.closed && was_backed_up &&
        (peer->frame.type == LAD_FRAME_REQUEST || peer->outbox.queued != queued))
        peer->stalled = true;
    /* Only now are the inputs the job's alone, and free to be overwritten. */
    lad_frame_reader_release(peer->reader);
    lad_timer_cancel(&peer->server->loop, &peer->memory_timer);
    peer->landing.error.status = LAD_OK;
    peer->message_bytes = 0;
    peer->message_is_infeed = peer->memory_timed_out = false;
}

static void handle(lad_peer *peer, lad_frame_state state, lad_error *err)
{
    uint32_t id;
    if (state == LAD_FRAME_COMPLETE)
        handle_frame(peer);
    if (state == LAD_FRAME_INCOMPLETE &&
        lad_overhead_check(peer, lad_frame_reader_inline_bytes(peer->reader), err) != LAD_OK)
        state = LAD_FRAME_BROKEN;
    if (state != LAD_FRAME_BROKEN)
        return;
    if (!peer->user && err->status == LAD_TOO_LARGE)
        lad_error_format(err, LAD_UNAUTHENTICATED,
                         "send `hello` with a token first; until then a message may have %d bytes",
                         UNAUTHENTICATED_MESSAGE_BYTES);
    if (lad_frame_reader_id(peer->reader, LAD_FRAME_REQUEST, &id))
        lad_peer_refuse(peer, id, err);
    lad_incident_cut(peer, err->message);
    lad_peer_end_input(peer);
}

/* Gives how many bytes were taken. */
static size_t feed(lad_peer *peer, const char *bytes, size_t size)
{
    size_t taken = 0;
    while (taken < size && may_go_on(peer)) {
        size_t used;
        lad_error err;
        const lad_frame_state state =
            lad_frame_reader_feed(peer->reader, bytes + taken, size - taken, &used, &peer->frame, &err);
        peer->ahead = (lad_text){bytes + taken + used, size - taken - used};
        handle(peer, state, &err);
        taken = size - peer->ahead.size;
    }
    peer->ahead = (lad_text){NULL, 0};
    return peer->input_ended ? size : taken;
}

void lad_intake_resume(lad_peer *peer)
{
    if (peer->short_of_memory) {
        peer->short_of_memory = false;
        if (peer->has_frame)
            handle_frame(peer);
        else if (!peer->input_ended)
            lad_frame_reader_land_again(peer->reader);
    }
    if (peer->stash) {
        peer->stash_at += feed(peer, peer->stash + peer->stash_at, peer->stash_size - peer->stash_at);
        if (peer->stash_at == peer->stash_size)
            drop_stash(peer);
    }
}

bool lad_intake_wants_input(lad_peer *peer)
{
    return !peer->saw_end && lad_list_is_empty(&peer->unheard) &&
           (peer->input_ended || (!peer->stash && may_go_on(peer)));
}

static void stash(lad_peer *peer, const char *bytes, size_t size)
{
    peer->stash = malloc(size);
    if (!peer->stash) {
        lad_peer_close(peer);
        return;
    }
    memcpy(peer->stash, bytes, size);
    peer->stash_at = 0;
    peer->stash_size = size;
}

static void report_tls_failure(const lad_peer *peer)
{
    const char *failure = peer->socket.tls ? lad_tls_failure(peer->socket.tls) : NULL;
    if (!failure)
        return;
    lad_error err;
    lad_error_format(&err, LAD_INTERNAL, "TLS failed: %s", failure);
    lad_incident_cut(peer, err.message);
}

void lad_intake_read(lad_peer *peer)
{
    char bytes[READ_BYTES];
    void *place = bytes;
    const size_t window = peer->input_ended ? 0 : lad_frame_reader_window(peer->reader, &place);
    const size_t room = window                            ? (window < LANDING_BYTES ? window : LANDING_BYTES)
                        : peer->user || peer->input_ended ? sizeof bytes
                                                          : UNAUTHENTICATED_MESSAGE_BYTES;
    size_t size;
    const lad_io outcome = lad_socket_read(&peer->socket, place, room, &size);
    peer->heard_ms = uv_now(&peer->server->loop.uv);
    if (outcome == LAD_IO_ENDED || outcome == LAD_IO_BROKEN) {
        report_tls_failure(peer);
        peer->saw_end = true;
        peer->write_closed |= outcome == LAD_IO_BROKEN;
        lad_peer_end_input(peer);
    } else if (outcome == LAD_IO_DONE && window) {
        lad_error err;
        handle(peer, lad_frame_reader_landed(peer->reader, size, &peer->frame, &err), &err);
    } else if (outcome == LAD_IO_DONE) {
        const size_t taken = feed(peer, bytes, size);
        if (taken < size)
            stash(peer, bytes + taken, size - taken);
    }
}

static void hear_unauthenticated(lad_timer *hearing)
{
    lad_server *server = LAD_OWNER(hearing, lad_server, hearing);
    for (lad_list *link;
         server->unauthenticated_ns < UNAUTHENTICATED_BUDGET_NS && (link = lad_list_pop(&server->unheard));) {
        lad_peer *peer = LAD_OWNER(link, lad_peer, unheard);
        const uint64_t start_ns = lad_clock_ns();
        if (lad_intake_wants_input(peer))
            lad_intake_read(peer);
        lad_peer_touch(peer);
        server->unauthenticated_ns += lad_clock_ns() - start_ns;
    }
    if (!lad_list_is_empty(&server->unheard) && !hearing->is_set) {
        hearing->expire = hear_unauthenticated;
        lad_timer_set(&server->loop, hearing, 0);
    }
}

void lad_intake_hear(lad_peer *peer)
{
    if (peer->user) {
        lad_intake_read(peer);
        return;
    }
    lad_list_append(&peer->server->unheard, &peer->unheard);
    hear_unauthenticated(&peer->server->hearing);
}
