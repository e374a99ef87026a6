/* Copies from one GPU to another that do not pass through the daemon's host memory. */
#ifndef LAD_BACKENDS_RUNTIME_PEER_COPY_H
#define LAD_BACKENDS_RUNTIME_PEER_COPY_H

#include "backends/runtime/device.h"

/* Copies to the seat's device and waits. Uses the seat's spare scratch. After any failure but LAD_DEVICE_LOST
 * the bytes can still go by way of the host. */
lad_status lad_peer_copy(lad_seat *seat, void *d_to, lad_device *source, const void *d_from, size_t bytes,
                         lad_error *err);

#endif
