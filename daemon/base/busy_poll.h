/* Keeps the loop awake for a client that sends one short job after another. Loop thread only. */
#ifndef LAD_DAEMON_BASE_BUSY_POLL_H
#define LAD_DAEMON_BASE_BUSY_POLL_H

#include "protocol/polling.h"

#include <uv.h>

typedef struct lad_busy_poll {
    uv_idle_t awake;
    lad_polling polling;
    uint64_t answered;
} lad_busy_poll;

void lad_busy_poll_open(lad_busy_poll *busy_poll, uv_loop_t *loop);
void lad_busy_poll_close(lad_busy_poll *busy_poll);
/* At the end of each turn, with the count of all jobs that are done. It polls after each, while no worker is
 * busy. */
void lad_busy_poll_update(lad_busy_poll *busy_poll, uint64_t answered, bool has_busy_worker);

#endif
