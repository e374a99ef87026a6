/* OpenSSL writes its records to a buffer of ours, which always takes them. So it never has a write to
 * retry or a read that waits to write, and several records leave in one system call. */
#include "protocol/tls/stream.h"

#include "protocol/tls/context.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH,
    BATCH_BYTES = 6 * RECORD_BYTES,
    /* A batch, and room to spare. A peer that provokes more alerts than that, and reads none, is cut off. */
    UNSENT_CAPACITY = 120 << 10,
    READ_AHEAD_BYTES = 96 << 10,
    /* Bounds one call, even on a flood of records that hold no data. */
    READS_PER_CALL = 24
};

struct lad_tls {
    SSL *ssl;
    int fd;
    int reads_left; /* in this call */
    bool buffered, input_ended;
    int fault; /* an errno, for good */
    const char *failure;

    char *unsent; /* only while in use, so that an idle connection is small */
    size_t unsent_at, unsent_end;
    size_t sealed; /* of the caller's bytes: encrypted, but not yet counted as sent */
};

static int read_socket(BIO *bio, char *place, size_t capacity, size_t *size)
{
    lad_tls *tls = BIO_get_data(bio);
    BIO_set_retry_read(bio);
    *size = 0;
    if (tls->reads_left == 0)
        return 0;
    const ssize_t got = recv(tls->fd, place, capacity, MSG_DONTWAIT);
    /* A short read has emptied the socket. */
    tls->reads_left = got == (ssize_t)capacity ? tls->reads_left - 1 : 0;
    tls->input_ended = got == 0;
    if (got < 0 && errno != EAGAIN && errno != EINTR)
        tls->fault = errno;
    if (got <= 0)
        return 0;
    BIO_clear_retry_flags(bio);
    *size = (size_t)got;
    return 1;
}

static int queue_records(BIO *bio, const char *bytes, size_t size, size_t *taken)
{
    lad_tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (!tls->unsent)
        tls->unsent = malloc(UNSENT_CAPACITY);
    if (!tls->unsent || size > UNSENT_CAPACITY - tls->unsent_end) {
        tls->fault = tls->unsent ? ENOBUFS : ENOMEM;
        return 0;
    }
    memcpy(tls->unsent + tls->unsent_end, bytes, size);
    tls->unsent_end += size;
    *taken = size;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *socket_method;

static void make_socket_method(void)
{
    socket_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "linalgd");
    if (!socket_method)
        return;
    BIO_meth_set_read_ex(socket_method, read_socket);
    BIO_meth_set_write_ex(socket_method, queue_records);
    BIO_meth_set_ctrl(socket_method, control);
}

lad_tls *lad_tls_new(SSL_CTX *context, int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_socket_method);
    lad_tls *tls = socket_method ? calloc(1, sizeof *tls) : NULL;
    if (!tls)
        return NULL;
    tls->fd = fd;
    tls->ssl = SSL_new(context);
    BIO *bio = tls->ssl ? BIO_new(socket_method) : NULL;
    if (!bio) {
        lad_tls_free(tls);
        return NULL;
    }
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_mode(tls->ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(tls->ssl, 1);
    SSL_set_default_read_buffer_len(tls->ssl, READ_AHEAD_BYTES);
    if (SSL_is_server(tls->ssl))
        SSL_set_accept_state(tls->ssl);
    else
        SSL_set_connect_state(tls->ssl);
    return tls;
}

void lad_tls_free(lad_tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    free(tls->unsent);
    free(tls);
}

SSL *lad_tls_session(const lad_tls *tls)
{
    return tls->ssl;
}

const char *lad_tls_failure(const lad_tls *tls)
{
    return tls->failure;
}

bool lad_tls_has_buffered(const lad_tls *tls)
{
    return tls->buffered;
}

bool lad_tls_has_unsent(const lad_tls *tls)
{
    return tls->unsent != NULL;
}

int lad_tls_flush(lad_tls *tls)
{
    if (!tls->unsent)
        return 0;
    const ssize_t sent = send(tls->fd, tls->unsent + tls->unsent_at, tls->unsent_end - tls->unsent_at,
                              MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EINTR ? EAGAIN : errno;
    tls->unsent_at += (size_t)sent;
    if (tls->unsent_at < tls->unsent_end)
        return EAGAIN;
    free(tls->unsent);
    tls->unsent = NULL;
    tls->unsent_at = tls->unsent_end = 0;
    return 0;
}

/* After a call of OpenSSL's that gave `result` and did not succeed. */
static void note_stop(lad_tls *tls, int result)
{
    const int error = SSL_get_error(tls->ssl, result);
    tls->input_ended |= error == SSL_ERROR_ZERO_RETURN;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN)
        return;
    const long verdict = SSL_get_verify_result(tls->ssl);
    const char *reason = lad_tls_take_error();
    if (tls->fault)
        return;
    tls->failure = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : reason;
    tls->fault = EPROTO;
}

static ssize_t fail(int error)
{
    errno = error;
    return -1;
}

/* Why a call has nothing to give. */
static ssize_t report_stop(const lad_tls *tls)
{
    return tls->fault ? fail(tls->fault) : tls->input_ended ? 0 : fail(EAGAIN);
}

ssize_t lad_tls_handshake(lad_tls *tls)
{
    ERR_clear_error();
    tls->reads_left = READS_PER_CALL;
    const int result = SSL_do_handshake(tls->ssl);
    if (result != 1)
        note_stop(tls, result);
    tls->buffered = result == 1 && SSL_has_pending(tls->ssl);
    lad_tls_flush(tls);
    return result == 1 ? 1 : report_stop(tls);
}

ssize_t lad_tls_receive(lad_tls *tls, void *place, size_t capacity)
{
    ERR_clear_error();
    tls->reads_left = tls->buffered ? 0 : READS_PER_CALL;
    size_t total = 0;
    for (size_t size; total < capacity && !tls->fault && !tls->input_ended; total += size) {
        if (!SSL_read_ex(tls->ssl, (char *)place + total, capacity - total, &size)) {
            note_stop(tls, 0);
            break;
        }
    }
    /* An end that came behind data is for the next call to report. */
    tls->buffered =
        total > 0 && (tls->fault || tls->input_ended || (total == capacity && SSL_has_pending(tls->ssl)));
    if (tls->sealed == 0)
        lad_tls_flush(tls);
    return total > 0 ? (ssize_t)total : report_stop(tls);
}

/* A place among the caller's pieces. */
typedef struct piece_cursor {
    const struct iovec *piece, *end;
    size_t offset;
} piece_cursor;

static void advance(piece_cursor *at, size_t bytes)
{
    for (at->offset += bytes; at->piece < at->end && at->offset >= at->piece->iov_len; at->piece++)
        at->offset -= at->piece->iov_len;
}

/* Encrypts one record: from where it lies, or from a copy that joins short pieces. */
static bool seal_record(lad_tls *tls, piece_cursor *at)
{
    char joined[RECORD_BYTES];
    const char *record = joined;
    size_t size = 0;
    while (size < RECORD_BYTES && at->piece < at->end) {
        const char *from = (const char *)at->piece->iov_base + at->offset;
        const size_t left = at->piece->iov_len - at->offset;
        const size_t step = left < RECORD_BYTES - size ? left : RECORD_BYTES - size;
        advance(at, step);
        if (size == 0 && (step == RECORD_BYTES || at->piece == at->end))
            record = from;
        else
            memcpy(joined + size, from, step);
        size += step;
    }
    tls->sealed += size;
    if (SSL_write_ex(tls->ssl, record, size, &size))
        return true;
    tls->failure = lad_tls_take_error();
    tls->fault = EPROTO;
    return false;
}

ssize_t lad_tls_send(lad_tls *tls, const struct iovec *pieces, int count)
{
    if (tls->fault)
        return fail(tls->fault);
    ERR_clear_error();
    piece_cursor at = {pieces, pieces + count, 0};
    advance(&at, tls->sealed);
    size_t total = 0;
    int error;
    while ((error = lad_tls_flush(tls)) == 0) {
        total += tls->sealed;
        tls->sealed = 0;
        if (at.piece == at.end)
            break;
        while (tls->sealed < BATCH_BYTES && at.piece < at.end)
            if (!seal_record(tls, &at))
                return fail(tls->fault);
    }
    return total > 0 || !error ? (ssize_t)total : fail(error);
}

void lad_tls_end_output(lad_tls *tls)
{
    if (tls->fault || !SSL_is_init_finished(tls->ssl) || SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN)
        return;
    SSL_shutdown(tls->ssl);
    ERR_clear_error();
    lad_tls_flush(tls);
}
