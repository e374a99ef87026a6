#include "daemon/base/busy_poll.h"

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

void lad_busy_poll_update(lad_busy_poll *busy_poll, uint64_t answered, bool has_busy_worker)
{
    lad_polling *polling = &busy_poll->polling;
    const bool has_answered = answered != busy_poll->answered;
    busy_poll->answered = answered;
    if (polling->until_ns && (has_answered || has_busy_worker))
        lad_polling_succeed(polling);
    if (has_answered && !has_busy_worker)
        lad_polling_begin(polling, LAD_POLLING_NS);
    if (polling->until_ns && lad_polling_goes_on(polling))
        uv_idle_start(&busy_poll->awake, stay_awake);
    else
        uv_idle_stop(&busy_poll->awake);
}
