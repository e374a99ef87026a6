#include "bench/contenders/bare_link.h"

#include "bench/child.h"
#include "bench/support.h"
#include "protocol/tls/context.h"

#include <openssl/ssl.h>

/* Left to itself, OpenSSL makes a system call to send each record of 16 KiB, and two to receive it.
 * After each record it moves the rest of its read buffer to the front, so a larger one costs more. */
#define WRITE_BUFFER_BYTES (256 << 10)
#define READ_BUFFER_BYTES (64 << 10)

bench_bare_link bench_bare_link_open(int socket, bool is_server, const char *credentials)
{
    if (!credentials)
        return (bench_bare_link){.socket = socket};
    const lad_tls_files files =
        is_server ? (lad_tls_files){.certificate = credentials} : (lad_tls_files){.authorities = credentials};
    SSL_CTX *context;
    lad_error err;
    bench_require(lad_tls_context_new(is_server, &files, &context, &err), &err);
    SSL *tls = SSL_new(context);
    SSL_CTX_free(context);
    BIO *in = BIO_new_socket(socket, BIO_NOCLOSE), *out = BIO_new_socket(socket, BIO_NOCLOSE);
    BIO *buffer = BIO_new(BIO_f_buffer());
    if (!tls || !in || !out || !buffer || BIO_set_write_buffer_size(buffer, WRITE_BUFFER_BYTES) != 1)
        bench_fail("cannot start TLS: %s", lad_tls_take_error());
    SSL_set_bio(tls, in, BIO_push(buffer, out));
    SSL_set_read_ahead(tls, 1);
    SSL_set_default_read_buffer_len(tls, READ_BUFFER_BYTES);
    if ((is_server ? SSL_accept(tls) : SSL_connect(tls)) != 1)
        bench_fail("the TLS handshake failed: %s", lad_tls_take_error());
    return (bench_bare_link){socket, tls};
}

bool bench_bare_link_send(const bench_bare_link *link, const void *data, size_t bytes)
{
    if (!link->tls)
        return bench_send(link->socket, data, bytes);
    return SSL_write_ex(link->tls, data, bytes, &bytes) == 1 && BIO_flush(SSL_get_wbio(link->tls)) == 1;
}

bool bench_bare_link_receive(const bench_bare_link *link, void *data, size_t bytes)
{
    if (!link->tls)
        return bench_receive(link->socket, data, bytes);
    for (size_t at = 0, moved; at < bytes; at += moved)
        if (SSL_read_ex(link->tls, (char *)data + at, bytes - at, &moved) != 1)
            return false;
    return true;
}

void bench_bare_link_close(const bench_bare_link *link)
{
    SSL_free(link->tls);
}
