/* /metrics and /health, served by libmicrohttpd from the daemon's own loop. Loop thread only. */
#ifndef LAD_DAEMON_ADMIN_HTTP_H
#define LAD_DAEMON_ADMIN_HTTP_H

#include "daemon/core/core.h"

typedef struct lad_monitor {
    lad_core *core;
    struct MHD_Daemon *http; /* NULL while it is off */
    uv_poll_t poll;
    lad_timer turn;
    lad_list clients; /* oldest first */
    size_t client_count;
} lad_monitor;

/* Binds the address of the setting `metrics`, if there is one. Requests wait until the loop runs. */
lad_status lad_monitor_open(lad_monitor *self, lad_core *core, lad_error *err);
/* Before the loop runs again without devices or users. */
void lad_monitor_close(lad_monitor *self);

#endif
