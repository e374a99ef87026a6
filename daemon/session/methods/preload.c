#include "daemon/session/methods/preload.h"

/* A step is worth a hand-over, and yet holds the GPU's transfer stream only briefly. */
#define STEP_MIN_BYTES ((size_t)1 << 20)
#define STEP_MAX_BYTES ((size_t)16 << 20)

static void take_step(uv_work_t *work)
{
    lad_preload *self = LAD_OWNER(work, lad_preload, work);
    self->succeeded = lad_buffer_preload(self->buffer, self->device, self->uploaded, self->goal);
}

static void end_step(uv_work_t *work, int status)
{
    lad_preload *self = LAD_OWNER(work, lad_preload, work);
    self->working = false;
    self->stopped |= status != 0 || !self->succeeded;
    self->uploaded = self->goal;
    lad_loop_post(self->loop, self->stepped);
}

void lad_preload_advance(lad_preload *preload, size_t arrived)
{
    const size_t bytes = arrived - preload->uploaded;
    if (!preload->device || preload->working || preload->stopped || bytes < STEP_MIN_BYTES)
        return;
    preload->working = true;
    preload->goal = preload->uploaded + (bytes < STEP_MAX_BYTES ? bytes : STEP_MAX_BYTES);
    uv_queue_work(&preload->loop->uv, &preload->work, take_step, end_step);
}

void lad_preload_stop(lad_preload *preload)
{
    if (preload->working && !preload->stopped)
        uv_cancel((uv_req_t *)&preload->work);
    preload->stopped = true;
}
