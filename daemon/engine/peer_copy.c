#include "daemon/engine/peer_copy.h"

#include <string.h>

#define TRIAL_WORDS 16384
_Static_assert(TRIAL_WORDS * sizeof(uint32_t) <= LAD_SPARE_SCRATCH_BYTES,
               "the trial's copy lands in spare scratch");

static lad_status put_on_source(lad_device *source, const void *h_from, size_t bytes, void **d_memory,
                                lad_error *err)
{
    const lad_backend *backend = source->backend;
    pthread_mutex_lock(&source->transfer_lock);
    lad_status status = backend->allocate(source->transfer_context, bytes, d_memory, err);
    if (status == LAD_OK)
        status = backend->upload(source->transfer_context, *d_memory, h_from, bytes, err);
    status = lad_device_finish(source, source->transfer_context, status, err);
    pthread_mutex_unlock(&source->transfer_lock);
    return status;
}

static void free_on_source(lad_device *source, void *d_memory)
{
    pthread_mutex_lock(&source->transfer_lock);
    source->backend->free(source->transfer_context, d_memory);
    lad_device_finish(source, source->transfer_context, LAD_OK, NULL);
    pthread_mutex_unlock(&source->transfer_lock);
}

/* Where an IOMMU or a PCI switch is set up wrongly, such copies can succeed and yet deliver other bytes. */
static lad_status try_known_bytes(lad_worker_context *worker_context, lad_device *source, bool *verified,
                                  lad_error *err)
{
    const lad_backend *backend = source->backend;
    lad_backend_context *context = worker_context->dispatcher.context;
    uint32_t h_sent[TRIAL_WORDS], h_arrived[TRIAL_WORDS];
    for (uint32_t i = 0; i < TRIAL_WORDS; i++)
        h_sent[i] = (i + 1) * 2654435761U + (uint32_t)source->index;
    void *d_sent = NULL;
    lad_status status = put_on_source(source, h_sent, sizeof h_sent, &d_sent, err);
    if (status == LAD_OK)
        status = backend->copy_peer(context, worker_context->spare_scratch, source->handle, d_sent,
                                    sizeof h_sent, err);
    if (status == LAD_OK)
        status = backend->download(context, h_arrived, worker_context->spare_scratch, sizeof h_arrived, err);
    status = lad_device_finish(worker_context->device, context, status, err);
    free_on_source(source, d_sent);
    *verified = status == LAD_OK && memcmp(h_sent, h_arrived, sizeof h_sent) == 0;
    return status;
}

lad_status lad_peer_copy(lad_worker_context *worker_context, void *d_to, lad_device *source,
                         const void *d_from, size_t bytes, lad_error *err)
{
    lad_device *device = worker_context->device;
    const unsigned bit = 1U << source->index;
    if (source->backend == device->backend && !(device->peers_tried & bit)) {
        bool verified;
        LAD_TRY(try_known_bytes(worker_context, source, &verified, err));
        device->peers_verified |= verified ? bit : 0;
        device->peers_tried |= bit;
    }
    if (!(device->peers_verified & bit))
        return LAD_FAIL(err, LAD_UNAVAILABLE, "%s cannot copy from %s", device->name, source->name);
    const lad_status status = device->backend->copy_peer(worker_context->dispatcher.context, d_to,
                                                         source->handle, d_from, bytes, err);
    LAD_TRY(lad_device_finish(device, worker_context->dispatcher.context, status, err));
    source->bytes_out += bytes;
    device->bytes_in += bytes;
    return LAD_OK;
}
