#include "protocol/socket_options.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

void lad_socket_set(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

void lad_socket_tune(int fd, bool is_unix, int unix_send_bytes)
{
    if (is_unix) {
        lad_socket_set(fd, SOL_SOCKET, SO_SNDBUF, unix_send_bytes);
        return;
    }
    lad_socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A box that vanishes, or a laptop that goes to sleep, is noticed within two minutes. */
    lad_socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    lad_socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    lad_socket_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    lad_socket_set(fd, IPPROTO_TCP, TCP_KEEPCNT, 6);
}
