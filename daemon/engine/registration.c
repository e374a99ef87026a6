#include "daemon/engine/registration.h"

/* The driver may hold up other threads' calls while it registers, so it gets this much at a time. */
#define RANGE_BYTES ((size_t)32 << 20)
/* A huge region takes several sweeps, so that memory is freed in between. */
#define RANGES_PER_SWEEP 16
/* The kernel allows a process only so many mappings. */
#define MOST_POSTPONED_BLOCKS 1024

/* Of the block's next range; 0 if there is none, or no room for it. */
static size_t next_range_bytes(const lad_page_pool *pool, const lad_pages *block)
{
    const size_t left = block->capacity - block->registered_bytes;
    const size_t bytes = left < RANGE_BYTES ? left : RANGE_BYTES;
    return block->registrable && pool->registered_bytes + bytes <= pool->registered_limit ? bytes : 0;
}

bool lad_registration_ask(lad_page_pool *pool, lad_pages *block, const lad_device *device)
{
    pthread_mutex_lock(&pool->lock);
    const bool newly_wanted = lad_list_is_empty(&block->in_wanted) && next_range_bytes(pool, block) > 0;
    if (newly_wanted) {
        lad_list_append(&pool->wanted, &block->in_wanted);
        if (!block->registered_by)
            block->registered_by = device;
    }
    pthread_mutex_unlock(&pool->lock);
    return newly_wanted;
}

/* False if nothing is wanted. Only this thread unmaps a block that has a registered_by. */
static bool register_next_range(lad_page_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    lad_pages *block =
        lad_list_is_empty(&pool->wanted) ? NULL : LAD_OWNER(pool->wanted.next, lad_pages, in_wanted);
    const size_t bytes = block ? next_range_bytes(pool, block) : 0;
    pthread_mutex_unlock(&pool->lock);
    if (!block)
        return false;
    const lad_device *device = block->registered_by;
    char *start = (char *)block->data + block->registered_bytes;
    const bool refused =
        bytes > 0 && device->backend->register_host(device->handle, start, bytes, NULL) != LAD_OK;

    pthread_mutex_lock(&pool->lock);
    if (refused) {
        block->registrable = false;
    } else {
        block->registered_bytes += bytes;
        pool->registered_bytes += bytes;
    }
    lad_list_remove(&block->in_wanted);
    if (next_range_bytes(pool, block) > 0)
        lad_list_append(&pool->wanted, &block->in_wanted);
    pthread_mutex_unlock(&pool->lock);
    return true;
}

/* False if some of it is still registered. A lost device copies nothing any more. */
static bool unregister(lad_page_pool *pool, lad_pages *block)
{
    const lad_device *device = block->registered_by;
    while (block->registered_bytes > 0) {
        const size_t last = (block->registered_bytes - 1) / RANGE_BYTES * RANGE_BYTES;
        const lad_status status =
            device->backend->unregister_host(device->handle, (char *)block->data + last, NULL);
        if (status != LAD_OK && status != LAD_DEVICE_LOST)
            return false;
        pool->registered_bytes -= block->registered_bytes - last;
        block->registered_bytes = last;
    }
    return true;
}

/* True if some blocks have been left for a later sweep. */
static bool release_retired(lad_page_pool *pool, size_t spare_bytes)
{
    lad_list retired;
    lad_list_init(&retired);
    pthread_mutex_lock(&pool->lock);
    lad_list_splice(&retired, &pool->retired);
    LAD_LIST_EACH (link, &retired)
        lad_list_remove(&LAD_OWNER(link, lad_pages, link)->in_wanted);
    pthread_mutex_unlock(&pool->lock);
    int postponed = 0;
    for (lad_list *link; (link = lad_list_pop(&retired));) {
        lad_pages *block = LAD_OWNER(link, lad_pages, link);
        if (pool->long_slices > 0 && block->registered_bytes > 0 && block->capacity <= spare_bytes &&
            postponed < MOST_POSTPONED_BLOCKS) {
            spare_bytes -= block->capacity;
            postponed++;
            lad_page_pool_discard(pool, block);
            continue;
        }
        /* Whatever was mapped at a registered address next would be mistaken for the old pages. So after a
         * failure the block stays, for the next sweep. */
        bool released = false;
        for (int tries = 0; tries < 2 && !released; tries++)
            released = unregister(pool, block);
        if (released)
            lad_pages_unmap(block);
        else
            lad_page_pool_discard(pool, block);
    }
    return postponed > 0;
}

bool lad_registration_sweep(lad_page_pool *pool, size_t spare_bytes)
{
    const bool postponed = release_retired(pool, spare_bytes);
    for (int i = 0; i < RANGES_PER_SWEEP; i++)
        if (!register_next_range(pool))
            return postponed;
    return true;
}
