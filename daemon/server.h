/* The daemon as a whole: what it owns, and its start and end. Loop thread only. */
#ifndef LAD_DAEMON_SERVER_H
#define LAD_DAEMON_SERVER_H

#include "daemon/base/vigil.h"
#include "daemon/calibration/calibration.h"
#include "daemon/housekeeping.h"
#include "daemon/monitor/http.h"
#include "daemon/net/certificates.h"
#include "daemon/net/incidents.h"
#include "daemon/saved/shutdown.h"
#include "daemon/service/reload.h"
#include "daemon/service/watchdog.h"
#include "daemon/users.h"
#include "protocol/wire/outbox.h"

typedef struct lad_server {
    lad_settings settings;
    char instance[33];
    lad_loop loop;
    lad_vigil vigil;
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
    lad_link listeners;
    lad_link strangers;                /* connections that have no user yet, oldest first */
    lad_link peers;                    /* all others, and closed ones that something still refers to */
    size_t peer_count, stranger_count; /* of open connections */
    lad_link unheard;                  /* strangers whose input waits for `hearing`, oldest first */
    lad_alarm hearing;
    uint64_t strangers_ns; /* spent on their input in this turn of the loop */

    lad_spare_bytes spare_outbox;

    lad_incident_tally incidents[LAD_INCIDENT_KINDS];
    lad_reload reload;
    lad_watchdog watchdog;

    uv_signal_t stop_signals[2];
    bool stopping, failed, out_of_time;
    lad_alarm drain;
} lad_server;

/* Serves until it is told to stop, and gives the exit status. The server takes over the settings, and
 * borrows what they were loaded from. */
int lad_server_run(lad_settings settings, const lad_overrides *overrides);
/* Closed ones too. `visit` may close the peer that it is given. */
void lad_server_each_peer(lad_server *server, void (*visit)(struct lad_peer *peer));

#endif
