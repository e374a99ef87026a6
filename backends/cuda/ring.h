/* A fixed ring of pinned buffers between pageable memory and one stream.
 *
 * A large transfer goes slot by slot, so that the host's copy of one overlaps the bus's copy of another.
 * Small transfers share a slot, and wait for nothing. */
#ifndef LAD_BACKENDS_CUDA_RING_H
#define LAD_BACKENDS_CUDA_RING_H

#include "backends/cuda/event.h"
#include "backends/cuda/tuning.h"

#define LAD_RING_SLOT_DELIVERIES 32

/* The host's half of a download, which is due once the bus has done its half. */
typedef struct lad_ring_delivery {
    void *h_to;
    const void *h_from;
    size_t bytes, whole_bytes;
} lad_ring_delivery;

typedef struct lad_ring_slot {
    cudaEvent_t copied;
    bool sealed; /* `copied` has been recorded behind the slot's last transfer */
    size_t used, delivery_count;
    lad_ring_delivery deliveries[LAD_RING_SLOT_DELIVERIES];
} lad_ring_slot;

typedef struct lad_ring {
    cudaStream_t stream;
    char *h_pinned;
    size_t current;
    lad_ring_slot slots[LAD_RING_SLOTS];
} lad_ring;

/* *ring starts zeroed, and must be closed after a failure too. Close it once the stream has drained. */
lad_status lad_ring_open(lad_ring *ring, cudaStream_t stream, lad_error *err);
void lad_ring_close(lad_ring *ring);

lad_status lad_ring_upload(lad_ring *ring, void *d_to, const void *h_from, size_t bytes, lad_error *err);
lad_status lad_ring_download(lad_ring *ring, void *h_to, const void *d_from, size_t bytes, lad_error *err);

/* Completes the downloads in sealed slots as each arrives, while the bus works on the later ones. */
lad_status lad_ring_deliver_sealed(lad_ring *ring, lad_error *err);
/* Empties the ring once the stream has drained. The remaining downloads are completed, or else dropped. */
void lad_ring_reset(lad_ring *ring, bool deliver);

#endif
