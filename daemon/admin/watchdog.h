/* Notices a worker that will never come back, and tells systemd by falling silent. Loop thread only.
 *
 * A library call cannot be interrupted or asked how far it is, and one that hangs may well keep a core
 * busy. So time is the only sign: a worker is stuck once it has held one slice of a job for `stuck_after`
 * plus `stuck_slowdown` times that slice's estimate. */
#ifndef LAD_DAEMON_ADMIN_WATCHDOG_H
#define LAD_DAEMON_ADMIN_WATCHDOG_H

#include "daemon/core/core.h"

typedef struct lad_watchdog {
    lad_core *core;
    lad_timer tick;
    uint64_t period_ms;
    bool silent;
} lad_watchdog;

/* A stuck worker, which `err` then describes, or NULL. It needs no systemd. */
const lad_worker *lad_watchdog_find_stuck(const lad_core *core, lad_error *err);
/* Does nothing unless systemd has asked for pings. */
void lad_watchdog_start(lad_watchdog *watchdog, lad_core *core);

#endif
