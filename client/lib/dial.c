#include "client/lib/dial.h"

#include "protocol/socket_options.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define LOCAL_SEND_BUFFER_BYTES (1 << 20)

/* Gives 0 or an errno. SO_SNDTIMEO bounds a blocking connect, which unlike a non-blocking one also waits
 * for room in a Unix socket's backlog; and after a signal, Linux resumes it where it stood. */
static int connect_before(int fd, const struct sockaddr *peer, socklen_t size, lad_deadline deadline)
{
    for (;;) {
        const int left_ms = lad_deadline_left_ms(deadline);
        if (left_ms == 0)
            return ETIMEDOUT;
        const struct timeval limit = {left_ms / 1000, left_ms % 1000 * 1000L};
        if (left_ms > 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0)
            return errno;
        if (connect(fd, peer, size) == 0 || errno == EISCONN)
            return 0;
        const bool ran_out = errno == EINPROGRESS || errno == EALREADY || errno == EAGAIN;
        if (errno != EINTR)
            return ran_out ? ETIMEDOUT : errno;
    }
}

static int open_socket(const struct sockaddr *peer, socklen_t size, lad_deadline deadline, int *fd)
{
    *fd = socket(peer->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0)
        return errno;
    const int failure = connect_before(*fd, peer, size, deadline);
    if (failure)
        close(*fd);
    else
        lad_socket_tune(*fd, peer->sa_family == AF_UNIX, LOCAL_SEND_BUFFER_BYTES);
    return failure;
}

static lad_status report(const lad_address *address, int failure, lad_error *err)
{
    if (!failure)
        return LAD_OK;
    return LAD_FAIL(err, failure == ETIMEDOUT ? LAD_TIMED_OUT : LAD_DISCONNECTED, "cannot connect to %s: %s",
                    lad_address_format(address).text, strerror(failure));
}

static lad_status dial_unix(const lad_address *address, lad_deadline deadline, int *fd, lad_error *err)
{
    struct sockaddr_un peer = {.sun_family = AF_UNIX};
    memcpy(peer.sun_path, address->place, strnlen(address->place, sizeof peer.sun_path - 1));
    return report(address, open_socket((struct sockaddr *)&peer, sizeof peer, deadline, fd), err);
}

static lad_status dial_tcp(const lad_address *address, lad_deadline deadline, int *fd, lad_error *err)
{
    struct addrinfo *peers;
    const int unresolved = lad_address_resolve(address, &peers);
    if (unresolved)
        return LAD_FAIL(err, LAD_DISCONNECTED, "cannot look up the host of %s: %s",
                        lad_address_format(address).text, gai_strerror(unresolved));
    int failure = EHOSTUNREACH;
    for (const struct addrinfo *peer = peers; peer && failure; peer = peer->ai_next) {
        /* A host's silent IPv6 address must leave time for its IPv4 one. */
        const int left_ms = lad_deadline_left_ms(deadline);
        const lad_deadline share = peer->ai_next && left_ms > 0 ? lad_deadline_after(left_ms / 2) : deadline;
        failure = open_socket(peer->ai_addr, peer->ai_addrlen, share, fd);
    }
    freeaddrinfo(peers);
    return report(address, failure, err);
}

static lad_status dial_default(lad_deadline deadline, lad_address *reached, int *fd, lad_error *err)
{
    lad_error own_failure, system_failure;
    const bool has_own = lad_address_of_own_daemon(reached);
    if (has_own && dial_unix(reached, deadline, fd, &own_failure) == LAD_OK)
        return LAD_OK;
    LAD_TRY(lad_address_parse(LAD_SYSTEM_ADDRESS, reached, err));
    const lad_status status = dial_unix(reached, deadline, fd, &system_failure);
    if (status == LAD_OK)
        return LAD_OK;
    return LAD_FAIL(err, status, "%s%s%s (LINALGD_ADDRESS names a daemon elsewhere)",
                    has_own ? own_failure.message : "", has_own ? "; " : "", system_failure.message);
}

lad_status lad_dial(const char *text, lad_deadline deadline, lad_address *reached, int *fd, lad_error *err)
{
    if (!text)
        return dial_default(deadline, reached, fd, err);
    LAD_TRY(lad_address_parse(text, reached, err));
    return reached->transport == LAD_TRANSPORT_UNIX ? dial_unix(reached, deadline, fd, err)
                                                    : dial_tcp(reached, deadline, fd, err);
}

static bool expect_host(SSL *session, const char *host)
{
    struct in6_addr number;
    if (inet_pton(AF_INET, host, &number) == 1 || inet_pton(AF_INET6, host, &number) == 1)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) == 1;
    /* A common name is a user's, so a certificate for a user never passes for a host of that name. */
    SSL_set_hostflags(session, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(session, host) == 1 && SSL_set_tlsext_host_name(session, host) == 1;
}

/* Gives 0 or an errno. */
static int shake_hands(lad_tls *tls, int fd, lad_deadline deadline)
{
    for (;;) {
        const ssize_t result = lad_tls_handshake(tls);
        if (result >= 0 || errno != EAGAIN)
            return result > 0 ? 0 : result == 0 ? ECONNRESET : errno;
        struct pollfd watch = {.fd = fd, .events = lad_tls_has_unsent(tls) ? POLLIN | POLLOUT : POLLIN};
        const int left_ms = lad_deadline_left_ms(deadline);
        if (left_ms == 0)
            return ETIMEDOUT;
        if (poll(&watch, 1, left_ms) < 0 && errno != EINTR)
            return errno;
    }
}

static lad_status explain(const lad_tls *tls, int failure, bool has_own_authorities, lad_error *err)
{
    const long verdict = SSL_get_verify_result(lad_tls_session(tls));
    const bool unknown_authority = verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                                   verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
                                   verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
    if (verdict != X509_V_OK)
        return LAD_FAIL(err, LAD_DISCONNECTED, "its certificate is not accepted: %s%s", lad_tls_failure(tls),
                        unknown_authority && !has_own_authorities ? " (LINALGD_CA names whom to trust)" : "");
    if (failure == ECONNRESET)
        return LAD_FAIL(err, LAD_DISCONNECTED, "it hung up on the TLS handshake, as a tcp: port does");
    return LAD_FAIL(err, failure == ETIMEDOUT ? LAD_TIMED_OUT : LAD_DISCONNECTED,
                    "the TLS handshake failed: %s",
                    lad_tls_failure(tls) ? lad_tls_failure(tls) : strerror(failure));
}

lad_status lad_secure(int fd, const lad_address *address, const lad_tls_files *files, lad_deadline deadline,
                      lad_tls **tls, lad_error *err)
{
    if (files->key && !files->certificate)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the key in %s comes without a certificate", files->key);
    SSL_CTX *context;
    LAD_TRY(lad_tls_context_new(false, files, &context, err));
    *tls = lad_tls_new(context, fd);
    SSL_CTX_free(context);
    if (!*tls || !expect_host(lad_tls_session(*tls), address->place))
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot start TLS: %s", lad_tls_take_error());
    const int failure = shake_hands(*tls, fd, deadline);
    if (!failure)
        return LAD_OK;
    lad_error cause;
    const lad_status status = explain(*tls, failure, files->authorities != NULL, &cause);
    return LAD_FAIL(err, status, "cannot connect to %s: %s", lad_address_format(address).text, cause.message);
}
