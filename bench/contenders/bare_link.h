/* A blocking socket with nothing on it but the caller's bytes: in the clear, or through OpenSSL. */
#ifndef LAD_BENCH_CONTENDERS_BARE_LINK_H
#define LAD_BENCH_CONTENDERS_BARE_LINK_H

#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct bench_bare_link {
    int socket;
    SSL *tls;
} bench_bare_link;

/* With `credentials`, which may be NULL, it shakes hands for the protocol and cipher that the daemon uses. */
bench_bare_link bench_bare_link_open(int socket, bool is_server, const char *credentials);
/* Each moves all the bytes. False if the other side has gone. */
bool bench_bare_link_send(const bench_bare_link *link, const void *data, size_t bytes);
bool bench_bare_link_receive(const bench_bare_link *link, void *data, size_t bytes);
/* Leaves the socket open. */
void bench_bare_link_close(const bench_bare_link *link);

#endif
