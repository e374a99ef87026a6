/* Staying awake for a client that sends one small job after another. Waking a sleeping core takes longer
 * than such a job, so after answering one the loop polls for a few tens of microseconds before it sleeps.
 * Each time that this is in vain it tries half as often. Loop thread only. */
#ifndef LAD_DAEMON_BASE_BUSY_POLL_H
#define LAD_DAEMON_BASE_BUSY_POLL_H

#include <stdbool.h>
#include <uv.h>

typedef struct lad_busy_poll {
    uv_idle_t awake;
    uint64_t until_ns;      /* 0 while it is not kept */
    unsigned pause, paused; /* occasions to let pass, and how many have */
} lad_busy_poll;

void lad_busy_poll_open(lad_busy_poll *busy_poll, uv_loop_t *loop);
void lad_busy_poll_close(lad_busy_poll *busy_poll);
/* At the end of each turn. `is_occasion` if it answered a small job and a core is to spare. */
void lad_busy_poll_update(lad_busy_poll *busy_poll, bool is_occasion);

#endif
