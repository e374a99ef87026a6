/* The listening sockets that systemd passes. They are shared with systemd, which queues clients on them
 * while the daemon is down: so they may be closed, but never unlinked or shut down. */
#ifndef LAD_DAEMON_LINKS_ACTIVATION_H
#define LAD_DAEMON_LINKS_ACTIVATION_H

#include "protocol/address.h"

#include <sys/socket.h>

typedef struct lad_inherited {
    int fd;
    lad_address address; /* a network socket is TLS if its descriptor is named "tls" */
    struct sockaddr_storage place;
} lad_inherited;

/* Hands each socket to `adopt`, which takes over its descriptor. Anything but a listening stream socket,
 * with a path or on TCP, is an error. */
lad_status lad_activation_take(lad_status (*adopt)(void *context, const lad_inherited *socket,
                                                   lad_error *err),
                               void *context, lad_error *err);
/* Whether the socket takes the connections that binding `place` would. */
bool lad_inherited_covers(const lad_inherited *socket, const struct sockaddr *place);

#endif
