#include "daemon/links/output.h"

#define MOST_PIECES 64
/* One write moves at most this much, so that a big reply does not hold up the others. */
#define WRITE_BYTES ((size_t)2 << 20)

static size_t write_some(lad_socket *socket, const lad_outbox *outbox)
{
    struct iovec pieces[MOST_PIECES];
    int count = lad_outbox_gather(outbox, pieces, MOST_PIECES);
    size_t total = 0, written;
    for (int i = 0; i < count; i++) {
        if (pieces[i].iov_len >= WRITE_BYTES - total) {
            pieces[i].iov_len = WRITE_BYTES - total;
            count = i + 1;
        }
        total += pieces[i].iov_len;
    }
    socket->write_closed = lad_socket_write(socket, pieces, count, &written) == LAD_IO_BROKEN;
    return written;
}

static bool may_write(const lad_link *link)
{
    return !link->socket.write_closed && !link->socket.write_blocked && link->state != LAD_LINK_DELAYING;
}

void lad_link_flush(lad_link *link)
{
    lad_core *core = link->all->core;
    lad_socket *socket = &link->socket;
    lad_outbox *own = &link->login.replies;
    size_t written = 0;
    if (lad_outbox_pending(own) > 0 && !own->failed && may_write(link)) {
        lad_outbox_advance(own, write_some(socket, own));
        socket->write_blocked = lad_outbox_pending(own) > 0;
    }
    if (!link->session)
        return;
    const lad_outbox *replies = may_write(link) ? lad_session_replies(link->session) : NULL;
    if (replies)
        written = write_some(socket, replies);
    if (socket->write_closed)
        lad_session_drop_replies(link->session);
    const bool any_left = lad_session_note_sent(link->session, written);
    if (replies)
        socket->write_blocked = any_left;
    if (socket->write_blocked && (written > 0 || !link->timeout.is_set))
        lad_timer_set(&core->loop, &link->timeout, core->settings.send_timeout_ms);
    else if (replies && !any_left)
        lad_timer_cancel(&core->loop, &link->timeout);
}
