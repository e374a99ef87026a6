/* Shared by buffer.c, which never calls a backend, and the files above it that do: residence.c, which makes
 * and moves copies, and preload.c. */
#ifndef LAD_DAEMON_ENGINE_BUFFER_PRIVATE_H
#define LAD_DAEMON_ENGINE_BUFFER_PRIVATE_H

#include "daemon/engine/buffer.h"

typedef struct lad_copy {
    struct lad_copy *next;
    lad_list link; /* in the device's idle or abandoned list */
    lad_buffer *buffer;
    lad_device *device;
    void *data;
    int pins;
    size_t missing_bytes; /* at its end. While there are any it has no pins, and the host has a copy */
} lad_copy;

struct lad_buffer {
    atomic_int references;
    lad_memory *memory;
    lad_quota *quota;
    size_t bytes, charged;
    lad_receipt receipt;
    pthread_mutex_t moving; /* held while a copy is being made */

    void *host; /* NULL while the host has no copy */
    int host_pins;
    lad_pages *block; /* where `host` lies, unless the bytes follow this struct */
    lad_copy *copies;
    /* It has no block and has never been on a device. Pins guard only blocks and copies, so it needs no lock.
     */
    atomic_bool host_only;

    bool shared;
    lad_buffer *mapping; /* of a window */
};

static inline bool lad_buffer_is_host_only(const lad_buffer *buffer)
{
    return atomic_load_explicit(&buffer->host_only, memory_order_acquire);
}

/* The user's account on that device. */
static inline lad_account *lad_buffer_device_account(const lad_buffer *buffer, const lad_device *device)
{
    return &buffer->quota->on_device[device->index];
}

lad_status lad_buffer_new_without_copy(lad_memory *memory, lad_quota *quota, size_t bytes, bool may_block,
                                       lad_buffer **buffer, lad_refusal *why);
/* Gives such a buffer its first copy, pinned. */
lad_status lad_buffer_begin_on_host(lad_buffer *buffer, bool may_block, lad_refusal *why);
/* Room on the host, which becomes the host's copy once the caller sets `host`. */
lad_status lad_buffer_host_room(lad_buffer *buffer, bool may_block, void **data, lad_refusal *why);

/* These need the memory's lock. A copy is dropped by unlinking it from its buffer and then abandoning it,
 * which refunds its memory and leaves the freeing to the next thread that may call the backend. */
void lad_buffer_drop_host(lad_buffer *buffer);
void lad_buffer_drop_copy(lad_copy *copy);
void lad_copy_unlink(const lad_copy *copy);
void lad_copy_abandon(lad_copy *copy);

/* Needs the memory's lock, or `moving`. */
lad_copy *lad_buffer_find_copy(const lad_buffer *buffer, const lad_device *device);

/* A pinned copy of garbage, which is not the buffer's yet. In residence.c. */
lad_status lad_copy_allocate(lad_buffer *buffer, lad_device *device, lad_backend_context *context,
                             lad_copy **copy, lad_refusal *why);

#endif
