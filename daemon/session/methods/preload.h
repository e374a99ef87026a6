/* Uploads a tensor to a GPU while it arrives in pieces, for a job that waits for it. It only saves time:
 * after any failure it stops, and the job uploads what is missing. Loop thread only. */
#ifndef LAD_DAEMON_SESSION_METHODS_PRELOAD_H
#define LAD_DAEMON_SESSION_METHODS_PRELOAD_H

#include "daemon/base/loop.h"
#include "daemon/engine/buffer.h"

/* A smaller tensor is on the GPU about as soon as a step could be handed over. */
#define LAD_PRELOAD_MIN_BYTES ((size_t)4 << 20)

typedef struct lad_preload {
    /* The owner sets these and zeroes the rest. It keeps the buffer pinned on the host. */
    lad_loop *loop;
    lad_buffer *buffer;
    lad_device *device;    /* nothing happens while it is NULL */
    lad_deferred *stepped; /* posted when `working` ends, after which the owner may free the preload */

    bool working, stopped, succeeded;
    size_t uploaded, goal;
    uv_work_t work;
} lad_preload;

/* The buffer's first `arrived` bytes will not change any more. */
void lad_preload_advance(lad_preload *preload, size_t arrived);
/* Begins no more steps. If `working` is set, `stepped` still follows. */
void lad_preload_stop(lad_preload *preload);

#endif
