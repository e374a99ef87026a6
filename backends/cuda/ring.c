#include "backends/cuda/ring.h"

#include "protocol/least.h"

#include <omp.h>
#include <string.h>

#define PIECE_ALIGNMENT 256

lad_status lad_ring_open(lad_ring *ring, cudaStream_t stream, lad_error *err)
{
    void *h_pinned;
    LAD_TRY(lad_cuda_check(cudaMallocHost(&h_pinned, LAD_RING_SLOTS * LAD_RING_SLOT_BYTES),
                           "pinning host memory", err));
    ring->stream = stream;
    ring->h_pinned = h_pinned;
    for (size_t i = 0; i < LAD_RING_SLOTS; i++)
        LAD_TRY(lad_cuda_event_create(&ring->slots[i].copied, false, err));
    return LAD_OK;
}

void lad_ring_close(lad_ring *ring)
{
    for (size_t i = 0; i < LAD_RING_SLOTS; i++)
        lad_cuda_event_destroy(ring->slots[i].copied);
    if (ring->h_pinned)
        cudaFreeHost(ring->h_pinned);
}

/* `whole_bytes` is the size of the transfer that this piece belongs to. */
static void copy_piece(char *h_to, const char *h_from, size_t bytes, size_t whole_bytes)
{
    if (whole_bytes < LAD_RING_SHARED_BYTES) {
        memcpy(h_to, h_from, bytes);
        return;
    }
    const int cores = omp_get_num_procs();
    const size_t threads = cores < LAD_RING_THREADS ? (size_t)cores : LAD_RING_THREADS;
#pragma omp parallel for num_threads(threads) schedule(static)
    for (size_t i = 0; i < threads; i++) {
        const size_t first = bytes * i / threads;
        memcpy(h_to + first, h_from + first, bytes * (i + 1) / threads - first);
    }
}

static void empty_slot(lad_ring_slot *slot, bool deliver)
{
    for (size_t i = 0; deliver && i < slot->delivery_count; i++) {
        const lad_ring_delivery *piece = &slot->deliveries[i];
        copy_piece(piece->h_to, piece->h_from, piece->bytes, piece->whole_bytes);
    }
    slot->sealed = false;
    slot->used = slot->delivery_count = 0;
}

static lad_status reclaim_slot(lad_ring_slot *slot, lad_error *err)
{
    if (slot->sealed) {
        LAD_TRY(lad_cuda_event_wait(slot->copied, err));
        empty_slot(slot, true);
    }
    return LAD_OK;
}

static lad_status advance(lad_ring *ring, lad_error *err)
{
    lad_ring_slot *full = &ring->slots[ring->current];
    const size_t next = (ring->current + 1) % LAD_RING_SLOTS;
    LAD_TRY(lad_cuda_event_record(full->copied, ring->stream, err));
    LAD_TRY(reclaim_slot(&ring->slots[next], err));
    full->sealed = true;
    ring->current = next;
    return LAD_OK;
}

/* Finds room for a piece of at most a slot's size. It lies in the slot that is current afterwards. */
static lad_status reserve(lad_ring *ring, size_t bytes, char **h_piece, lad_error *err)
{
    lad_ring_slot *slot = &ring->slots[ring->current];
    if (bytes > LAD_RING_SLOT_BYTES - slot->used || slot->delivery_count == LAD_RING_SLOT_DELIVERIES) {
        LAD_TRY(advance(ring, err));
        slot = &ring->slots[ring->current];
    }
    *h_piece = ring->h_pinned + ring->current * LAD_RING_SLOT_BYTES + slot->used;
    slot->used += (bytes + PIECE_ALIGNMENT - 1) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    return LAD_OK;
}

lad_status lad_ring_upload(lad_ring *ring, void *d_to, const void *h_from, size_t bytes, lad_error *err)
{
    for (size_t at = 0; at < bytes; at += LAD_RING_SLOT_BYTES) {
        const size_t piece = lad_least_size(bytes - at, LAD_RING_SLOT_BYTES);
        char *h_piece;
        LAD_TRY(reserve(ring, piece, &h_piece, err));
        copy_piece(h_piece, (const char *)h_from + at, piece, bytes);
        LAD_TRY(lad_cuda_check(
            cudaMemcpyAsync((char *)d_to + at, h_piece, piece, cudaMemcpyHostToDevice, ring->stream),
            "copying to the GPU", err));
    }
    return LAD_OK;
}

lad_status lad_ring_download(lad_ring *ring, void *h_to, const void *d_from, size_t bytes, lad_error *err)
{
    for (size_t at = 0; at < bytes; at += LAD_RING_SLOT_BYTES) {
        const size_t piece = lad_least_size(bytes - at, LAD_RING_SLOT_BYTES);
        char *h_piece;
        LAD_TRY(reserve(ring, piece, &h_piece, err));
        LAD_TRY(lad_cuda_check(
            cudaMemcpyAsync(h_piece, (const char *)d_from + at, piece, cudaMemcpyDeviceToHost, ring->stream),
            "copying from the GPU", err));
        lad_ring_slot *slot = &ring->slots[ring->current];
        slot->deliveries[slot->delivery_count++] =
            (lad_ring_delivery){(char *)h_to + at, h_piece, piece, bytes};
    }
    return LAD_OK;
}

lad_status lad_ring_deliver_sealed(lad_ring *ring, lad_error *err)
{
    for (size_t age = 1; age < LAD_RING_SLOTS; age++) {
        lad_ring_slot *slot = &ring->slots[(ring->current + age) % LAD_RING_SLOTS];
        if (slot->delivery_count > 0)
            LAD_TRY(reclaim_slot(slot, err));
    }
    return LAD_OK;
}

void lad_ring_reset(lad_ring *ring, bool deliver)
{
    for (size_t i = 0; i < LAD_RING_SLOTS; i++)
        empty_slot(&ring->slots[i], deliver);
    ring->current = 0;
}
