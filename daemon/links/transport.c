#include "daemon/links/transport.h"

#include "daemon/base/descriptors.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* How a request starts, and no TLS record does. */
#define ARRAY_OF_FOUR 0x94

/* The kernel's own limit. Those that found no room would be closed within the read. */
#define MOST_PASSED_AT_ONCE 253

static lad_io outcome_of(ssize_t result, size_t *size)
{
    *size = result > 0 ? (size_t)result : 0;
    if (result >= 0)
        return result > 0 ? LAD_IO_DONE : LAD_IO_ENDED;
    return errno == EAGAIN || errno == EINTR ? LAD_IO_AGAIN : LAD_IO_BROKEN;
}

static void keep_descriptor(lad_socket *socket, int fd)
{
    if (socket->passed_count < LAD_MAX_WAITING_DESCRIPTORS)
        socket->passed[socket->passed_count++] = fd;
    else
        lad_descriptor_discard(fd);
}

static lad_io read_tls(lad_socket *socket, void *place, size_t capacity, size_t *size)
{
    if (!socket->first_byte_seen) {
        unsigned char first;
        const ssize_t peeked = recv(socket->fd, &first, 1, MSG_PEEK);
        if (peeked <= 0)
            return outcome_of(peeked, size);
        socket->first_byte_seen = true;
        socket->is_misdirected = first == ARRAY_OF_FOUR;
    }
    if (socket->is_misdirected) {
        lad_tls_free(socket->tls);
        socket->tls = NULL;
        return outcome_of(recv(socket->fd, place, capacity, 0), size);
    }
    return outcome_of(lad_tls_receive(socket->tls, place, capacity), size);
}

lad_io lad_socket_read(lad_socket *socket, void *place, size_t capacity, size_t *size)
{
    if (!socket->is_local && !socket->proxy.is_behind) {
        const lad_io outcome = outcome_of(lad_proxy_header_read(&socket->proxy, socket->fd), size);
        if (outcome != LAD_IO_DONE)
            return outcome;
    }
    if (socket->tls && !socket->output_ended)
        return read_tls(socket, place, capacity, size);
    if (!socket->is_local)
        return outcome_of(recv(socket->fd, place, capacity, 0), size);

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_PASSED_AT_ONCE * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){place, capacity},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    const lad_io outcome = outcome_of(recvmsg(socket->fd, &message, MSG_CMSG_CLOEXEC), size);
    if (outcome != LAD_IO_DONE)
        return outcome;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
            keep_descriptor(socket, fd);
        }
    }
    if (message.msg_flags & MSG_CTRUNC)
        keep_descriptor(socket, -1);
    return outcome;
}

/* TLS can fail while the socket is sound, and then neither side would hear of it. */
static lad_io write_tls(lad_socket *socket, const struct iovec *pieces, int count, size_t *size)
{
    const lad_io outcome = outcome_of(lad_tls_send(socket->tls, pieces, count), size);
    if (outcome == LAD_IO_BROKEN)
        shutdown(socket->fd, SHUT_RDWR);
    return outcome;
}

lad_io lad_socket_write(lad_socket *socket, struct iovec *pieces, int count, size_t *size)
{
    if (socket->tls)
        return write_tls(socket, pieces, count, size);
    if (count == 1)
        return outcome_of(send(socket->fd, pieces->iov_base, pieces->iov_len, MSG_NOSIGNAL), size);
    return outcome_of(
        sendmsg(socket->fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = (size_t)count}, MSG_NOSIGNAL),
        size);
}

bool lad_socket_is_hung_up(const lad_socket *socket)
{
    struct pollfd watch = {.fd = socket->fd, .events = POLLPRI};
    return poll(&watch, 1, 0) > 0;
}

bool lad_socket_flush(lad_socket *socket)
{
    if (!socket->tls || !lad_tls_has_unsent(socket->tls))
        return false;
    const int error = lad_tls_flush(socket->tls);
    if (!error && socket->output_ended)
        shutdown(socket->fd, SHUT_WR);
    return error == EAGAIN;
}

void lad_socket_end_output(lad_socket *socket)
{
    socket->output_ended = true;
    if (socket->tls)
        lad_tls_end_output(socket->tls);
    if (!socket->tls || !lad_tls_has_unsent(socket->tls))
        shutdown(socket->fd, SHUT_WR);
}

int lad_socket_claim_descriptor(lad_socket *socket)
{
    const int fd = socket->passed[0];
    memmove(socket->passed, socket->passed + 1, (size_t)--socket->passed_count * sizeof fd);
    return fd;
}

void lad_socket_close(lad_socket *socket)
{
    for (int i = 0; i < socket->passed_count; i++)
        lad_descriptor_discard(socket->passed[i]);
    socket->passed_count = 0;
    if (socket->tls)
        lad_tls_end_output(socket->tls);
    lad_tls_free(socket->tls);
    socket->tls = NULL;
    if (socket->is_local)
        lad_descriptor_close_local(socket->fd);
    else
        close(socket->fd);
}
