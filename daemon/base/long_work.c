#include "daemon/base/long_work.h"

static void do_part(lad_long_work *work, bool whole)
{
    lad_loop *loop = work->loop;
    int steps = 0;
    do {
        if (!work->step(work))
            return;
    } while ((lad_loop_has_time(loop) && ++steps < LAD_PART_STEPS) || whole);
    lad_loop_postpone(loop, &work->deferred);
}

static void go_on(lad_deferred *deferred)
{
    do_part(LAD_OWNER(deferred, lad_long_work, deferred), false);
}

void lad_long_work_start_counted(lad_long_work *work, lad_loop *loop, lad_long_work_step *step, size_t steps)
{
    *work = (lad_long_work){.loop = loop, .step = step};
    lad_deferred_init(&work->deferred, go_on);
    do_part(work, steps <= LAD_PART_STEPS);
}

void lad_long_work_start(lad_long_work *work, lad_loop *loop, lad_long_work_step *step)
{
    lad_long_work_start_counted(work, loop, step, SIZE_MAX);
}
