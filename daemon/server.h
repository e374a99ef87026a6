/* The daemon as a whole: what it owns, and its start and end. Loop thread only. */
#ifndef LAD_DAEMON_SERVER_H
#define LAD_DAEMON_SERVER_H

#include "daemon/admin/http.h"
#include "daemon/admin/reload.h"
#include "daemon/admin/watchdog.h"
#include "daemon/base/busy_poll.h"
#include "daemon/core/housekeeping.h"
#include "daemon/core/saved/shutdown.h"
#include "daemon/core/users.h"
#include "daemon/engine/calibration/calibration.h"
#include "daemon/links/certificates.h"
#include "daemon/links/incidents.h"
#include "protocol/wire/outbox.h"

typedef struct lad_server {
    lad_settings settings;
    char instance[33];
    lad_loop loop;
    lad_busy_poll busy_poll;
    lad_memory memory;
    lad_devices devices;
    lad_calibration calibration;
    lad_scheduler scheduler;
    lad_housekeeping housekeeping;
    lad_table users;
    lad_monitor monitor;
    lad_archive archive;
    lad_shutdown shutdown;

    SSL_CTX *tls; /* NULL without a certificate */
    lad_list listeners;
    lad_list unauthenticated;                 /* connections that have no user yet, oldest first */
    lad_list peers;                           /* all others, and closed ones that something still refers to */
    size_t peer_count, unauthenticated_count; /* of open connections */
    lad_list unheard; /* unauthenticated clients whose input waits for `hearing`, oldest first */
    lad_timer hearing;
    uint64_t unauthenticated_ns; /* spent on their input in this turn of the loop */

    lad_spare_bytes spare_outbox;

    lad_incident_tally incidents[LAD_INCIDENT_KINDS];
    lad_reload reload;
    lad_watchdog watchdog;

    uv_signal_t stop_signals[2];
    bool stopping, failed, out_of_time;
    lad_timer drain;
} lad_server;

/* Serves until it is told to stop, and gives the exit status. The server takes over the settings, and
 * borrows what they were loaded from. */
int lad_server_run(lad_settings settings, const lad_overrides *overrides);
/* Closed ones too. `visit` may close the peer that it is given. */
void lad_server_each_peer(lad_server *server, void (*visit)(struct lad_peer *peer));

#endif
