#include "daemon/base/vigil.h"

#include "backends/runtime/clock.h"

#define VIGIL_NS (50 * LAD_NS_PER_US)
#define LONGEST_PAUSE 255

/* While an idle handle is active, libuv polls without sleeping. */
static void stay_awake(uv_idle_t *awake)
{
    (void)awake;
}

void lad_vigil_open(lad_vigil *vigil, uv_loop_t *loop)
{
    *vigil = (lad_vigil){0};
    uv_idle_init(loop, &vigil->awake);
}

void lad_vigil_close(lad_vigil *vigil)
{
    uv_close((uv_handle_t *)&vigil->awake, NULL);
}

void lad_vigil_tend(lad_vigil *vigil, bool is_occasion)
{
    if (is_occasion && (vigil->until_ns || vigil->paused++ >= vigil->pause)) {
        if (vigil->until_ns)
            vigil->pause /= 2;
        vigil->until_ns = lad_clock_ns() + VIGIL_NS;
        uv_idle_start(&vigil->awake, stay_awake);
    } else if (vigil->until_ns && lad_clock_ns() > vigil->until_ns) {
        vigil->until_ns = vigil->paused = 0;
        vigil->pause = vigil->pause < LONGEST_PAUSE ? 2 * vigil->pause + 1 : LONGEST_PAUSE;
        uv_idle_stop(&vigil->awake);
    }
}
