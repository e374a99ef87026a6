/* Opening a connection, with its settings and its hello, and closing it. */
#include "client/lib/channel.h"
#include "client/lib/pieces.h"
#include "client/lib/transfer.h"

#include "protocol/least.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Until hello is answered the peer may be anything, so it gets little room. */
static const lad_frame_limits hello_limits = {
    .max_bytes = 1 << 20, .max_inline_bytes = 1 << 20, .max_elements = 1 << 16};

/* Enough for the list of a million kept tensors, however small max_message is. */
enum { MOST_INLINE_BYTES = 256 << 20, MOST_ELEMENTS = 16 << 20 };

/* Up to the first goes in one message, and more in pieces of the second, between which other requests get
 * their turn. */
enum { MOST_WHOLE_BYTES = 32 << 20, MOST_PIECE_BYTES = 4 << 20 };

/* A region counts against the user's quota, whether or not it is full. */
enum { COMMON_REGION_BYTES = 16 << 20 };

enum { HAND_OVER_TIMEOUT_MS = 5000 };

typedef struct choices {
    const char *token, *client;
    int64_t connect_timeout_ms, timeout_ms;
    lad_tls_files tls;
} choices;

/* An empty variable counts as unset, and a set-uid program reads none. */
static const char *from_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static lad_status read_milliseconds(const char *key, const char *text, int64_t *out, lad_error *err)
{
    if (!text)
        return LAD_OK;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s must be a whole number, not '%s'", key, text);
    return LAD_OK;
}

static lad_status read_settings(const char *const *settings, choices *chosen, lad_error *err)
{
    *chosen = (choices){from_environment("LINALGD_TOKEN"),
                        "liblinalgd " LAD_VERSION,
                        10000,
                        -1,
                        {from_environment("LINALGD_CERTIFICATE"), from_environment("LINALGD_KEY"),
                         from_environment("LINALGD_CA")}};
    for (; settings && settings[0]; settings += 2) {
        const char *key = settings[0], *value = settings[1];
        if (strcmp(key, "token") == 0)
            chosen->token = value ? value : chosen->token;
        else if (strcmp(key, "ca") == 0)
            chosen->tls.authorities = value ? value : chosen->tls.authorities;
        else if (strcmp(key, "certificate") == 0)
            chosen->tls.certificate = value ? value : chosen->tls.certificate;
        else if (strcmp(key, "key") == 0)
            chosen->tls.key = value ? value : chosen->tls.key;
        else if (strcmp(key, "client") == 0)
            chosen->client = value ? value : chosen->client;
        else if (strcmp(key, "connect_timeout_ms") == 0)
            LAD_TRY(read_milliseconds(key, value, &chosen->connect_timeout_ms, err));
        else if (strcmp(key, "timeout_ms") == 0)
            LAD_TRY(read_milliseconds(key, value, &chosen->timeout_ms, err));
        else
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                            "unknown setting '%s'; there are token, ca, certificate, key, client, "
                            "connect_timeout_ms and timeout_ms",
                            key);
    }
    return LAD_OK;
}

static bool has_feature(const lad_value *hello, const char *name)
{
    const lad_value *features = lad_value_find(hello, "features");
    for (size_t i = 0; i < lad_value_count(features); i++) {
        const lad_value *feature = lad_value_at(features, i);
        if (lad_value_type_of(feature) == LAD_VALUE_STRING && strcmp(lad_value_string(feature), name) == 0)
            return true;
    }
    return false;
}

static lad_status adopt_hello(lad_conn *conn, lad_error *err)
{
    const lad_value *hello = lad_conn_hello(conn), *limits = lad_value_find(hello, "limits");
    const int64_t version = lad_value_int(lad_value_find(hello, "version"));
    const int64_t max_message = lad_value_int(lad_value_find(limits, "max_message"));
    if (version != LAD_PROTOCOL_VERSION)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "%s speaks protocol version %" PRId64 ", and this library %d",
                        conn->address.text, version, LAD_PROTOCOL_VERSION);
    if (max_message / 2 <= LAD_ENVELOPE_BYTES)
        return LAD_FAIL(err, LAD_INTERNAL, "the hello of %s gives no usable max_message", conn->address.text);
    conn->max_message = (uint64_t)max_message < SIZE_MAX ? (size_t)max_message : SIZE_MAX;
    const size_t max_bytes = conn->max_message > MOST_INLINE_BYTES ? conn->max_message : MOST_INLINE_BYTES;
    conn->limits = (lad_frame_limits){max_bytes, MOST_INLINE_BYTES, MOST_ELEMENTS};
    lad_frame_reader_set_limits(conn->reader, conn->limits);
    const int64_t quota = lad_value_int(lad_value_find(limits, "memory"));
    conn->quota = quota > 0 && (uint64_t)quota < SIZE_MAX ? (size_t)quota : SIZE_MAX;
    conn->regions.may_attach &= lad_value_int(lad_value_find(limits, "regions")) > 0;
    conn->regions.common_bytes = lad_least_size(conn->quota / 16, COMMON_REGION_BYTES);
    conn->whole_bytes = lad_least_size(conn->max_message - LAD_ENVELOPE_BYTES, MOST_WHOLE_BYTES);
    conn->piece_bytes = lad_least_size(conn->whole_bytes, MOST_PIECE_BYTES);
    conn->may_poll = !conn->tls && has_feature(hello, "busy_poll");
    return LAD_OK;
}

/* Destroys the request. The caller frees *job, after a failure too. */
static lad_status ask(lad_conn *conn, lad_request *request, lad_deadline deadline, lad_job **job,
                      lad_error *err)
{
    const lad_status submitted = lad_submit(conn, request, job, err);
    lad_request_destroy(request);
    LAD_TRY(submitted);
    return lad_job_wait(*job, lad_deadline_left_ms(deadline), err);
}

/* A tcp: address may be a mistake for tls:, or name some other service. */
static lad_status require_plain_port(lad_conn *conn, lad_deadline deadline, lad_error *err)
{
    lad_request request;
    lad_request_init(&request, LAD_METHOD_HELLO);
    lad_request_argument_bool(&request, "probe", true);
    /* A service that reads lines, as HTTP does, would otherwise stay silent until the time-out. */
    lad_request_argument_string(&request, "client", "\r\n\r\n");
    lad_job *job;
    lad_error cause;
    lad_status status = ask(conn, &request, deadline, &job, &cause);
    const char *port = lad_value_string(lad_value_find(lad_job_value(job), "port"));
    if (status == LAD_OK && (!port || strcmp(port, "linalgd tcp") != 0))
        status = LAD_FAIL(&cause, LAD_DISCONNECTED, "another service answers there");
    lad_job_free(job);
    if (status == LAD_OK)
        return LAD_OK;
    return LAD_FAIL(err, status, "no token was sent, since %s did not answer as a plain linalgd port: %s",
                    conn->address.text, cause.message);
}

static lad_status open_connection(lad_conn *conn, const char *address, const choices *chosen, lad_error *err)
{
    const lad_deadline deadline = lad_deadline_after(chosen->connect_timeout_ms);
    lad_address reached;
    int fd;
    LAD_TRY(lad_dial(address, deadline, &reached, &fd, err));
    conn->fd = fd;
    conn->address = lad_address_format(&reached);
    conn->regions.may_attach = reached.transport == LAD_TRANSPORT_UNIX;
    if (reached.transport == LAD_TRANSPORT_TLS)
        LAD_TRY(lad_secure(fd, &reached, &chosen->tls, deadline, &conn->tls, err));
    if (reached.transport == LAD_TRANSPORT_TCP && chosen->token)
        LAD_TRY(require_plain_port(conn, deadline, err));

    lad_request request;
    lad_request_init(&request, LAD_METHOD_HELLO);
    lad_request_argument_int(&request, "version", LAD_PROTOCOL_VERSION);
    lad_request_argument_string(&request, "client", chosen->client);
    /* On a Unix socket the kernel says who we are, and a token meant for another box stays unsent. */
    if (chosen->token && reached.transport != LAD_TRANSPORT_UNIX)
        lad_request_argument_string(&request, "token", chosen->token);
    lad_request_argument_bool(&request, "error_details", true);
    const uint64_t start_ns = lad_clock_ns();
    const lad_status status = ask(conn, &request, deadline, &conn->hello, err);
    conn->round_trip_ns = lad_clock_ns() - start_ns;
    /* The daemons that refuse this last key are the ones that lack `consume` and `window` too. */
    if (status == LAD_INVALID_ARGUMENT)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "the daemon at %s is older than this library, %s: upgrade it",
                        conn->address.text, LAD_VERSION);
    LAD_TRY(status);
    return adopt_hello(conn, err);
}

static lad_conn *new_conn(int64_t timeout_ms)
{
    lad_conn *conn = malloc(sizeof *conn);
    if (!conn)
        return NULL;
    /* The buffer's pages stay untouched until replies fill them. */
    memset(conn, 0, offsetof(lad_conn, received));
    conn->reader =
        lad_frame_reader_new(hello_limits, (lad_frame_hooks){.land = lad_conn_land, .context = conn});
    if (!conn->reader) {
        free(conn);
        return NULL;
    }
    lad_list_init(&conn->unreported);
    lad_list_init(&conn->pieces);
    lad_list_init(&conn->channels);
    conn->fd = -1;
    conn->opener = getpid();
    conn->timeout_ms = timeout_ms;
    conn->max_message = hello_limits.max_bytes;
    conn->recycler = lad_recycler_new();
    lad_outbox_init(&conn->outbox, lad_block_free);
    conn->outbox.spare = &conn->spare;
    return conn;
}

lad_status lad_connect(const char *address, const char *const *settings, lad_conn **conn, lad_error *err)
{
    if (!conn)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the place for the connection is NULL");
    *conn = NULL;
    choices chosen;
    LAD_TRY(read_settings(settings, &chosen, err));
    lad_conn *opened = new_conn(chosen.timeout_ms);
    if (!opened)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate a connection");
    const lad_status status =
        open_connection(opened, address ? address : from_environment("LINALGD_ADDRESS"), &chosen, err);
    if (status == LAD_OK)
        *conn = opened;
    else
        lad_conn_close(opened);
    return status;
}

static bool has_lasting_job(const lad_conn *conn)
{
    for (size_t i = 0; i < conn->unanswered.capacity; i++)
        if (conn->unanswered.slots[i] && conn->unanswered.slots[i]->lasting)
            return true;
    return false;
}

/* Requests are read in order, so once an empty one is answered the daemon has all that came before. */
static void hand_over(lad_conn *conn)
{
    lad_uploads_make_way(conn, NULL);
    lad_request request;
    lad_request_init(&request, LAD_METHOD_FREE);
    lad_job *last;
    if (lad_conn_queue(conn, &request, NULL, &last, NULL) != LAD_OK)
        return;
    uint64_t sent;
    do
        sent = conn->outbox.sent;
    while (lad_job_wait(last, HAND_OVER_TIMEOUT_MS, NULL) == LAD_TIMED_OUT && conn->outbox.sent != sent);
    lad_job_free(last);
}

static void take_leave(lad_conn *conn)
{
    if (has_lasting_job(conn))
        hand_over(conn);
    /* Over TCP the daemon would take an orderly close for a client that still waits for its replies. */
    if (conn->unanswered.count > 0 || conn->loss.status != LAD_OK)
        setsockopt(conn->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

void lad_conn_close(lad_conn *conn)
{
    if (!conn)
        return;
    if (conn->fd >= 0 && conn->opener == getpid())
        take_leave(conn);
    /* Closed before it counts as lost, since a shutdown would end it for a forked relative too. */
    if (conn->fd >= 0)
        close(conn->fd);
    conn->fd = -1;
    lad_conn_lose(conn, "this program closed it");
    LAD_LIST_EACH (link, &conn->unreported)
        lad_job_mark_reported(lad_job_at(link));
    lad_channels_orphan(conn);
    while (conn->passages)
        lad_conn_drop_passage(conn);
    for (lad_mapping *region; (region = conn->regions.first); lad_mapping_destroy(region))
        conn->regions.first = region->next;
    lad_tls_free(conn->tls);
    lad_job_free(conn->hello);
    free(conn->unanswered.slots);
    lad_frame_reader_free(conn->reader);
    lad_block_free(conn->landing.blocks);
    free(conn->spare.bytes);
    lad_recycler_close(conn->recycler);
    free(conn);
}

const char *lad_conn_address(const lad_conn *conn)
{
    return conn ? conn->address.text : NULL;
}

const lad_value *lad_conn_hello(const lad_conn *conn)
{
    return conn ? lad_job_value(conn->hello) : NULL;
}
