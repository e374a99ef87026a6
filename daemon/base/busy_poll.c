#include "daemon/base/busy_poll.h"

#include "protocol/clock.h"

#define BUSY_POLL_NS (50 * LAD_NS_PER_US)
#define LONGEST_PAUSE 255

/* While an idle handle is active, libuv polls without sleeping. */
static void stay_awake(uv_idle_t *awake)
{
    (void)awake;
}

void lad_busy_poll_open(lad_busy_poll *busy_poll, uv_loop_t *loop)
{
    *busy_poll = (lad_busy_poll){0};
    uv_idle_init(loop, &busy_poll->awake);
}

void lad_busy_poll_close(lad_busy_poll *busy_poll)
{
    uv_close((uv_handle_t *)&busy_poll->awake, NULL);
}

void lad_busy_poll_update(lad_busy_poll *busy_poll, bool is_occasion)
{
    if (is_occasion && (busy_poll->until_ns || busy_poll->paused++ >= busy_poll->pause)) {
        if (busy_poll->until_ns)
            busy_poll->pause /= 2;
        busy_poll->until_ns = lad_clock_ns() + BUSY_POLL_NS;
        uv_idle_start(&busy_poll->awake, stay_awake);
    } else if (busy_poll->until_ns && lad_clock_ns() > busy_poll->until_ns) {
        busy_poll->until_ns = busy_poll->paused = 0;
        busy_poll->pause = busy_poll->pause < LONGEST_PAUSE ? 2 * busy_poll->pause + 1 : LONGEST_PAUSE;
        uv_idle_stop(&busy_poll->awake);
    }
}
