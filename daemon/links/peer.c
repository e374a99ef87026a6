#include "daemon/links/overhead.h"
#include "daemon/links/peer_private.h"
#include "daemon/session/methods/methods.h"

#include <stdlib.h>

#define MOST_PIECES 64
/* One write moves at most this much, so that a big reply does not hold up the others. */
#define WRITE_BYTES ((size_t)2 << 20)
/* Small replies lie in the outbox itself, where no quota counts them. */
#define MOST_PACKED_BYTES ((size_t)4 << 20)
#define LINGER_MS 5000
#define STOPPING_LINGER_MS 100

static void return_loan(void *buffer)
{
    lad_buffer_unpin(buffer, NULL);
    lad_buffer_release(buffer);
}

static void set_sending(lad_peer *peer, bool sending)
{
    if (peer->user && peer->sending != sending) {
        peer->sending = sending;
        lad_shortage_count_sending(&peer->user->client, sending);
    }
}

lad_peer *lad_peer_retain(lad_peer *peer)
{
    peer->references++;
    return peer;
}

void lad_peer_release(lad_peer *peer)
{
    if (--peer->references > 0)
        return;
    lad_deferred_cancel(&peer->tend);
    lad_outbox_destroy(&peer->outbox);
    set_sending(peer, false);
    lad_list_remove(&peer->link);
    free(peer);
}

void lad_peer_touch(lad_peer *peer)
{
    lad_loop_post(&peer->server->loop, &peer->tend);
}

/* Opening the gate wakes every job at it, so once closed it stays so until half of the backlog has left. */
static bool is_backed_up(const lad_peer *peer)
{
    const size_t packed = peer->outbox.tail - peer->outbox.head, scale = peer->backpressure.closed ? 2 : 1;
    return lad_outbox_pending(&peer->outbox) * scale > peer->server->settings.reply_backlog ||
           packed * scale > MOST_PACKED_BYTES || lad_overhead_check(peer, packed, NULL) != LAD_OK;
}

lad_outbox *lad_peer_outbox(lad_peer *peer)
{
    set_sending(peer, true);
    peer->backpressure.closed = !peer->write_closed && is_backed_up(peer);
    lad_peer_touch(peer);
    return &peer->outbox;
}

lad_outbox *lad_peer_reply(lad_peer *peer, uint32_t id)
{
    lad_pack_result(lad_peer_outbox(peer), id);
    return &peer->outbox;
}

void lad_peer_refuse(lad_peer *peer, uint32_t id, const lad_error *err)
{
    lad_pack_error_reply(lad_peer_outbox(peer), id, err);
}

void lad_peer_conclude(lad_peer *peer, uint32_t id, const lad_error *err)
{
    if (err)
        lad_peer_refuse(peer, id, err);
    else
        lad_pack_nil(lad_peer_reply(peer, id));
}

size_t lad_peer_reply_room(const lad_peer *peer)
{
    return peer->server->settings.max_message - LAD_REPLY_OVERHEAD_BYTES;
}

static void limit_pieces(struct iovec *pieces, int *count)
{
    size_t total = 0;
    for (int i = 0; i < *count; i++) {
        if (pieces[i].iov_len >= WRITE_BYTES - total) {
            pieces[i].iov_len = WRITE_BYTES - total;
            *count = i + 1;
        }
        total += pieces[i].iov_len;
    }
}

/* Only these give memory back to the user when they have left. */
static size_t count_loans(const lad_peer *peer)
{
    return peer->outbox.attachment_end - peer->outbox.first_attachment;
}

static void write_some(lad_peer *peer)
{
    struct iovec pieces[MOST_PIECES];
    int count = lad_outbox_gather(&peer->outbox, pieces, MOST_PIECES);
    limit_pieces(pieces, &count);
    size_t written;
    if (lad_socket_write(&peer->socket, pieces, count, &written) == LAD_IO_BROKEN) {
        peer->write_closed = true;
        return;
    }
    const size_t loans = count_loans(peer);
    lad_outbox_advance(&peer->outbox, written);
    peer->write_blocked = lad_outbox_pending(&peer->outbox) > 0;
    if (!peer->user)
        return;
    if (count_loans(peer) < loans)
        lad_shortage_relieve(&peer->user->client);
    if (!peer->write_blocked)
        lad_timer_cancel(&peer->server->loop, &peer->timer);
    else if (written > 0 || !peer->timer.is_set)
        lad_timer_set(&peer->server->loop, &peer->timer, peer->server->settings.send_timeout_ms);
}

/* See saved/notes.h. */
static bool waits_for_notes(lad_peer *peer)
{
    const bool waits = peer->user && peer->user->reply_hold.timer.is_set;
    if (waits)
        lad_deferred_wait(&peer->tend, &peer->user->reply_hold.waiters);
    return waits;
}

static void flush(lad_peer *peer)
{
    if (peer->outbox.failed)
        lad_peer_close(peer);
    if (!peer->write_closed && !peer->write_blocked && lad_outbox_pending(&peer->outbox) > 0 &&
        !waits_for_notes(peer))
        write_some(peer);
    if (peer->write_closed)
        lad_outbox_destroy(&peer->outbox);
    set_sending(peer, count_loans(peer) > 0);
    lad_overhead_count(peer);

    peer->backpressure.closed = is_backed_up(peer);
    if (!peer->backpressure.closed) {
        lad_loop_wake(&peer->server->loop, &peer->backpressure.waiters);
        if (peer->stalled)
            lad_peer_touch(peer);
        peer->stalled = false;
    }
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    lad_peer *peer = LAD_OWNER(poll, lad_peer, poll);
    if (status < 0) {
        /* libuv has stopped watching. What the client sent before it went can still be read. */
        peer->watched = 0;
        peer->write_closed = true;
    } else if (events & UV_PRIORITIZED && lad_socket_is_hung_up(&peer->socket)) {
        peer->write_closed = true;
    }
    if (events & UV_WRITABLE)
        peer->write_blocked = false;
    if ((status < 0 || events & UV_READABLE) && lad_intake_wants_input(peer))
        lad_intake_hear(peer);
    lad_peer_touch(peer);
}

static void watch(lad_peer *peer)
{
    int wanted = lad_intake_wants_input(peer) ? UV_READABLE : 0;
    /* With nothing else to wait for, UV_PRIORITIZED is how libuv reports a hang-up. */
    if (!peer->write_closed)
        wanted |= peer->write_blocked || lad_socket_flush(&peer->socket) ? UV_WRITABLE
                  : wanted                                               ? 0
                                                                         : UV_PRIORITIZED;
    if (wanted != peer->watched)
        uv_poll_start(&peer->poll, wanted, on_events);
    peer->watched = wanted;
}

/* Closing with input unread would make TCP drop the replies that are still on their way. */
static void close_when_done(lad_peer *peer)
{
    const bool answered = lad_list_is_empty(&peer->pendings) && lad_outbox_pending(&peer->outbox) == 0;
    if (peer->input_ended && (peer->write_closed || (answered && peer->saw_end))) {
        lad_peer_close(peer);
    } else if (answered && !peer->lingering && (peer->input_ended || peer->server->stopping)) {
        lad_peer_end_input(peer);
        lad_socket_end_output(&peer->socket);
        peer->lingering = true;
        lad_timer_set(&peer->server->loop, &peer->timer,
                      peer->server->stopping ? STOPPING_LINGER_MS : LINGER_MS);
    }
}

static void tend(lad_deferred *deferred)
{
    lad_peer *peer = LAD_OWNER(deferred, lad_peer, tend);
    if (!peer->closed)
        lad_intake_resume(peer);
    while (lad_socket_has_buffered(&peer->socket) && lad_intake_wants_input(peer))
        lad_intake_read(peer);
    /* Before the flush, which may be what it waits for. */
    if (peer->short_of_memory && !peer->closed && lad_list_is_empty(&deferred->link))
        lad_deferred_wait(deferred, &peer->server->scheduler.memory_waiters);
    flush(peer);
    if (!peer->closed)
        close_when_done(peer);
    if (!peer->closed)
        watch(peer);
}

static void time_out(lad_timer *timer)
{
    lad_peer *peer = LAD_OWNER(timer, lad_peer, timer);
    if (!peer->lingering)
        lad_incident_cut(peer, peer->user ? "it left its replies unread for longer than send_timeout"
                                          : "it did not log in within login_timeout");
    lad_peer_close(peer);
}

/* Unauthenticated clients give way, oldest first, so that a crowd of them cannot lock users out. */
static bool make_room(lad_server *server, int fd)
{
    const lad_settings *settings = &server->settings;
    if (server->peer_count < settings->connections &&
        server->unauthenticated_count < settings->unauthenticated_connections)
        return true;
    if (lad_list_is_empty(&server->unauthenticated)) {
        lad_incident_turned_away(server, fd, "the daemon has as many connections as it may");
        return false;
    }
    lad_peer *oldest = LAD_OWNER(server->unauthenticated.next, lad_peer, link);
    lad_incident_cut(oldest, "it had not logged in, and a newer connection needed its place");
    lad_peer_close(oldest);
    return true;
}

void lad_peer_open(lad_server *server, int fd, lad_transport transport)
{
    lad_peer *peer = make_room(server, fd) ? calloc(1, sizeof *peer) : NULL;
    if (!peer || uv_poll_init(&server->loop.uv, &peer->poll, fd) != 0) {
        free(peer);
        lad_socket_close(&(lad_socket){.fd = fd, .is_local = transport == LAD_TRANSPORT_UNIX});
        return;
    }
    peer->server = server;
    peer->references = 1;
    peer->socket = (lad_socket){.fd = fd, .is_local = transport == LAD_TRANSPORT_UNIX};
    peer->timer.expire = time_out;
    lad_deferred_init(&peer->tend, tend);
    lad_list_init(&peer->pendings);
    lad_list_init(&peer->unheard);
    lad_list_init(&peer->backpressure.waiters);
    lad_outbox_init(&peer->outbox, return_loan);
    peer->outbox.spare = &server->spare_outbox;
    lad_list_append(&server->unauthenticated, &peer->link);
    server->peer_count++;
    server->unauthenticated_count++;
    if (transport == LAD_TRANSPORT_TLS && server->tls)
        peer->socket.tls = lad_tls_new(server->tls, fd);
    if (!lad_intake_open(peer) || (transport == LAD_TRANSPORT_TLS && !peer->socket.tls)) {
        lad_peer_close(peer);
        return;
    }
    lad_timer_set(&server->loop, &peer->timer, server->settings.login_timeout_ms);
    if (peer->socket.is_local)
        lad_login_by_account(peer);
    lad_peer_touch(peer);
}

void lad_peer_drain(lad_peer *peer)
{
    LAD_LIST_EACH (link, &peer->pendings) {
        lad_pending *pending = LAD_OWNER(link, lad_pending, link);
        if (pending->kind->input_ended)
            pending->kind->input_ended(pending);
    }
    lad_peer_touch(peer);
}

void lad_peer_end_input(lad_peer *peer)
{
    if (!peer->input_ended) {
        peer->input_ended = true;
        lad_peer_drain(peer);
    }
}

/* Newest first, so that what a lasting request needs is marked before its own turn comes. */
static void abort_pendings(lad_peer *peer, const lad_error *err, bool spare_lasting)
{
    for (lad_list *link = peer->pendings.previous, *earlier; link != &peer->pendings; link = earlier) {
        earlier = link->previous;
        lad_pending *pending = LAD_OWNER(link, lad_pending, link);
        if (!spare_lasting || !pending->kind->is_lasting || !pending->kind->is_lasting(pending))
            lad_pending_abort(pending, err);
    }
}

void lad_peer_abort_all(lad_peer *peer, const lad_error *err)
{
    lad_peer_retain(peer);
    abort_pendings(peer, err, false);
    lad_peer_release(peer);
}

void lad_peer_expel(lad_peer *peer, const lad_error *why)
{
    if (!peer->closed)
        lad_incident_cut(peer, why->message);
    lad_peer_retain(peer);
    abort_pendings(peer, why, false);
    flush(peer);
    lad_peer_close(peer);
    lad_peer_release(peer);
}

static void forget_socket(uv_handle_t *poll)
{
    lad_peer *peer = LAD_OWNER(poll, lad_peer, poll);
    lad_intake_close(peer);
    lad_methods_forget(peer);
    if (peer->user)
        lad_shortage_relieve(&peer->user->client);
    lad_peer_release(peer);
}

void lad_peer_close(lad_peer *peer)
{
    if (peer->closed)
        return;
    static const lad_error gone = {LAD_CANCELLED, "the connection that asked for it has closed"};
    lad_server *server = peer->server;
    peer->closed = peer->write_closed = true;
    lad_overhead_count(peer);
    lad_peer_end_input(peer);
    abort_pendings(peer, &gone, true);
    lad_timer_cancel(&server->loop, &peer->timer);
    /* The rest waits for libuv, and so outlasts the handler that may have called this. */
    uv_close((uv_handle_t *)&peer->poll, forget_socket);
    lad_socket_close(&peer->socket);
    lad_list_remove(&peer->unheard);
    server->peer_count--;
    --*(peer->user ? &peer->user->connections : &server->unauthenticated_count);
    lad_list_remove(&peer->link);
    lad_list_append(&server->peers, &peer->link);
    lad_peer_touch(peer);
}
