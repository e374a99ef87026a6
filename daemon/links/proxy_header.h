/* The header of HAProxy's PROXY protocol, version 2, which a load balancer sends before the client's bytes.
 * It only marks the connection as balanced. Its addresses are skipped, so a forged one gains nothing. */
#ifndef LAD_DAEMON_LINKS_PROXY_HEADER_H
#define LAD_DAEMON_LINKS_PROXY_HEADER_H

#include <stdbool.h>
#include <sys/types.h>

/* All zero is one of which nothing has been read. */
typedef struct lad_proxy_header {
    bool is_behind;         /* it has been read, or there is none */
    size_t size;            /* of what has been read */
    unsigned char head[16]; /* the signature, two bytes of kinds, and the length of the rest */
} lad_proxy_header;

/* Takes the header, if the connection starts with one, and no byte more. Gives a positive number once that is
 * done, and until then what recv() gave. */
ssize_t lad_proxy_header_read(lad_proxy_header *header, int fd);

#endif
