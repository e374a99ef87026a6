/* Which of a page pool's blocks are registered with the GPUs, which then copy from and to them without
 * staging.
 *
 * Registering and unregistering are slow, and may wait for a whole GPU. So a job only asks, and is staged
 * meanwhile; the one thread that sweeps memory does the rest. */
#ifndef LAD_DAEMON_ENGINE_REGISTRATION_H
#define LAD_DAEMON_ENGINE_REGISTRATION_H

#include "daemon/engine/device.h"
#include "daemon/engine/page_pool.h"

/* A block that the caller holds is being copied to or from `device`. True if a sweep is now due. Any thread.
 */
bool lad_registration_ask(lad_page_pool *pool, lad_pages *block, const lad_device *device);
/* Unregisters and unmaps what lad_page_pool_trim has left, and registers some of what was asked for. True if
 * more is left to do. One thread at a time.
 *
 * Unregistering may wait for every kernel that has begun, and hold up later ones meanwhile. So while a long
 * slice is on a GPU, up to `spare_bytes` stay registered. */
bool lad_registration_sweep(lad_page_pool *pool, size_t spare_bytes);

#endif
