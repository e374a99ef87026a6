/* /metrics and /health, served by libmicrohttpd from the daemon's own loop. Loop thread only. */
#ifndef LAD_DAEMON_ADMIN_HTTP_H
#define LAD_DAEMON_ADMIN_HTTP_H

#include "daemon/base/loop.h"
#include "protocol/status.h"

typedef struct lad_monitor {
    struct MHD_Daemon *http; /* NULL while it is off */
    uv_poll_t poll;
    lad_timer turn;
    lad_list visitors; /* oldest first */
    size_t visitor_count;
} lad_monitor;

struct lad_server;

/* Binds the address of the setting `metrics`, if there is one. Requests wait until the loop runs. */
lad_status lad_monitor_open(struct lad_server *server, lad_error *err);
/* Before the loop runs again without devices or users. */
void lad_monitor_close(struct lad_server *server);

#endif
