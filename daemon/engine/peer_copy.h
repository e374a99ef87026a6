/* Copies from one GPU to another that do not pass through the daemon's host memory. */
#ifndef LAD_DAEMON_ENGINE_PEER_COPY_H
#define LAD_DAEMON_ENGINE_PEER_COPY_H

#include "daemon/engine/device.h"

/* Copies to the context's device and waits. Uses the context's spare scratch. After any failure but
 * LAD_DEVICE_LOST the bytes can still go by way of the host. */
lad_status lad_peer_copy(lad_worker_context *worker_context, void *d_to, lad_device *source,
                         const void *d_from, size_t bytes, lad_error *err);

#endif
