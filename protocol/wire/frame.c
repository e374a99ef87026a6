#include "protocol/wire/frame.h"

#include <stdlib.h>

#define KEPT_INLINE_BYTES 16384
#define ZONE_CHUNK_BYTES 2048

void lad_frame_store_release_payloads(lad_frame_store *store)
{
    for (size_t i = 0; i < store->payload_count; i++)
        if (store->payloads[i].owner)
            store->release(store->payloads[i].owner);
    store->payload_count = store->last_found = 0;
}

void lad_frame_store_empty(lad_frame_store *store)
{
    lad_frame_store_release_payloads(store);
    if (store->capacity > KEPT_INLINE_BYTES) {
        free(store->bytes);
        store->bytes = NULL;
        store->capacity = 0;
    }
    msgpack_zone_clear(&store->zone);
    store->size = 0;
}

void lad_frame_store_free(lad_frame_store *store)
{
    if (!store)
        return;
    lad_frame_store_release_payloads(store);
    msgpack_zone_destroy(&store->zone);
    free(store->payloads);
    free(store->bytes);
    free(store);
}

lad_frame_store *lad_frame_store_new(void (*release)(void *owner))
{
    lad_frame_store *store = calloc(1, sizeof *store);
    if (!store || !msgpack_zone_init(&store->zone, ZONE_CHUNK_BYTES)) {
        free(store);
        return NULL;
    }
    store->release = release;
    return store;
}

void *lad_frame_owner(const lad_frame *frame, const void *data)
{
    lad_frame_store *store = frame->store;
    /* Callers ask in the message's order, so the search starts where the last one ended. */
    for (size_t tried = 0; tried < store->payload_count; tried++) {
        const size_t i = (store->last_found + tried) % store->payload_count;
        if (store->payloads[i].data == data) {
            store->last_found = i;
            return store->payloads[i].owner;
        }
    }
    return NULL;
}
