#include "daemon/admin/http.h"

#include "daemon/admin/prometheus.h"
#include "daemon/admin/watchdog.h"
#include "daemon/base/log.h"
#include "daemon/base/settings/values.h"
#include "daemon/links/listener.h"
#include "protocol/text_stream.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

/* Past this the oldest gives way, so that idle connections cannot make the daemon look dead. */
#define MOST_CLIENTS 32
#define PAUSE_MS 100
#define REQUEST_BYTES ((size_t)16 << 10)

/* A connection, for one request. The library's own time-out is on silence, which a trickle evades. */
typedef struct http_client {
    lad_list link;
    lad_monitor *monitor;
    int fd;
    lad_timer deadline;
} http_client;

static void unlist(http_client *self)
{
    self->monitor->client_count -= !lad_list_is_empty(&self->link);
    lad_list_remove(&self->link);
    lad_timer_cancel(&self->monitor->core->loop, &self->deadline);
}

/* The library then finds the socket ended, and closes it. */
static void disconnect(lad_timer *deadline)
{
    http_client *self = LAD_OWNER(deadline, http_client, deadline);
    shutdown(self->fd, SHUT_RDWR);
    unlist(self);
}

static http_client *admit(lad_monitor *monitor, int fd)
{
    lad_core *core = monitor->core;
    http_client *self = malloc(sizeof *self);
    if (!self) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    *self = (http_client){.monitor = monitor, .fd = fd, .deadline.expire = disconnect};
    lad_timer_set(&core->loop, &self->deadline, core->settings.login_timeout_ms);
    lad_list_append(&monitor->clients, &self->link);
    if (++monitor->client_count > MOST_CLIENTS)
        disconnect(&LAD_OWNER(monitor->clients.next, http_client, link)->deadline);
    return self;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event)
{
    lad_monitor *monitor = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = admit(monitor,
                     MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
        return;
    }
    if (*own)
        unlist(*own);
    free(*own);
    /* At its own limit the library stops listening, and starts again only in a later turn. */
    lad_timer_set(&monitor->core->loop, &monitor->turn, 0);
}

/* Takes over `body`, which is NULL if memory was short. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *type, char *body)
{
    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer_with_free_callback(strlen(body), body, free) : NULL;
    if (!response) {
        free(body);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    const enum MHD_Result queued = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result respond_with_line(struct MHD_Connection *connection, unsigned code, const char *line)
{
    char *body;
    return respond(connection, code, "text/plain; charset=utf-8",
                   asprintf(&body, "%s\n", line) < 0 ? NULL : body);
}

static char *format_metrics(lad_core *core)
{
    lad_text_stream stream;
    FILE *out = lad_text_stream_open(&stream);
    return lad_text_stream_close(&stream, out && lad_prometheus_write(core, out));
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **own)
{
    (void)version;
    (void)upload;
    (void)upload_size;
    (void)own;
    lad_core *core = ((const lad_monitor *)context)->core;
    lad_error err;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return respond_with_line(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD");
    if (strcmp(path, "/metrics") == 0)
        return respond(connection, MHD_HTTP_OK, LAD_PROMETHEUS_TYPE, format_metrics(core));
    if (strcmp(path, "/health") != 0)
        return respond_with_line(connection, MHD_HTTP_NOT_FOUND, "there are /metrics and /health");
    if (core->stopping)
        return respond_with_line(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                                 core->failed ? "a device was lost" : "stopping");
    if (lad_watchdog_find_stuck(core, &err))
        return respond_with_line(connection, MHD_HTTP_SERVICE_UNAVAILABLE, err.message);
    return respond_with_line(connection, MHD_HTTP_OK, "ok");
}

static void on_events(uv_poll_t *poll, int status, int events);

static bool has_spare_descriptor(const lad_monitor *self)
{
    const int spare = dup(MHD_get_daemon_info(self->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    return spare >= 0 && close(spare) == 0;
}

static void take_turn(lad_timer *turn)
{
    lad_monitor *self = LAD_OWNER(turn, lad_monitor, turn);
    lad_core *core = self->core;
    MHD_UNSIGNED_LONG_LONG wait_ms;
    MHD_run(self->http);
    /* A connection that cannot be accepted would wake the loop again at once. */
    if (!has_spare_descriptor(self)) {
        uv_poll_stop(&self->poll);
        lad_timer_set(&core->loop, turn, PAUSE_MS);
        return;
    }
    uv_poll_start(&self->poll, UV_READABLE, on_events);
    if (!turn->is_set && MHD_get_timeout(self->http, &wait_ms) == MHD_YES)
        lad_timer_set(&core->loop, turn, wait_ms);
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    take_turn(&LAD_OWNER(poll, lad_monitor, poll)->turn);
}

/* On the first of the host's addresses that binds. Puts the port that was bound into *address. */
static lad_status open_socket(lad_address *address, int *fd, lad_error *err)
{
    struct addrinfo *found;
    const int error = lad_address_resolve(address, &found);
    if (error)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "metrics: %s: %s", address->place, gai_strerror(error));
    *fd = -1;
    for (const struct addrinfo *one = found; one && *fd < 0; one = one->ai_next) {
        *fd = socket(one->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (*fd >= 0 && (!lad_tcp_bind(*fd, one, address) || listen(*fd, SOMAXCONN) != 0)) {
            close(*fd);
            *fd = -1;
        }
    }
    const int cause = errno;
    freeaddrinfo(found);
    if (*fd < 0)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "metrics: cannot listen on %s: %s",
                        lad_address_format(address).text, strerror(cause));
    return LAD_OK;
}

lad_status lad_monitor_open(lad_monitor *self, lad_core *core, lad_error *err)
{
    lad_address address;
    int fd;
    if (!core->settings.metrics)
        return LAD_OK;
    LAD_TRY(lad_endpoint_parse(core->settings.metrics, &address, err));
    LAD_TRY(open_socket(&address, &fd, err));
    self->core = core;
    self->turn.expire = take_turn;
    lad_list_init(&self->clients);
    struct MHD_Daemon *http =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, self, MHD_OPTION_LISTEN_SOCKET, fd,
                         MHD_OPTION_CONNECTION_LIMIT, 2U * MOST_CLIENTS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                         REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION, on_connection, self, MHD_OPTION_END);
    if (!http || uv_poll_init(&core->loop.uv, &self->poll,
                              MHD_get_daemon_info(http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        MHD_stop_daemon(http);
        return LAD_FAIL(err, LAD_INTERNAL, "metrics: cannot start the HTTP server");
    }
    self->http = http;
    uv_poll_start(&self->poll, UV_READABLE, on_events);
    lad_log(LAD_LOG_INFO, "metrics at http://%s/metrics", lad_address_format(&address).text + strlen("tcp:"));
    return LAD_OK;
}

void lad_monitor_close(lad_monitor *self)
{
    if (!self->http)
        return;
    uv_close((uv_handle_t *)&self->poll, NULL);
    MHD_stop_daemon(self->http);
    self->http = NULL;
    lad_timer_cancel(&self->core->loop, &self->turn);
}
