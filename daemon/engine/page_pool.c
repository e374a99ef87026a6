#include "daemon/engine/page_pool.h"

#include "daemon/engine/device.h"
#include "protocol/least.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define GRAIN_BYTES ((size_t)64 << 10)
/* Bounds the time that the event loop spends looking for a block. */
#define MOST_CANDIDATES 256
/* The driver may hold up other threads' calls while it registers, so it gets this much at a time. */
#define RANGE_BYTES ((size_t)32 << 20)
/* A huge region takes several sweeps, so that memory is freed in between. */
#define RANGES_PER_SWEEP 16
/* The kernel allows a process only so many mappings. */
#define MOST_POSTPONED_BLOCKS 1024

void lad_page_pool_init(lad_page_pool *pool)
{
    *pool = (lad_page_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    lad_list_init(&pool->cached);
    lad_list_init(&pool->discarded);
    lad_list_init(&pool->wanted);
    lad_list_init(&pool->retired);
}

/* The newest cached block that fits and wastes at most an eighth. */
static lad_pages *reuse(lad_page_pool *pool, size_t capacity)
{
    lad_pages *found = NULL;
    pthread_mutex_lock(&pool->lock);
    lad_list *link = pool->cached.previous;
    for (int tried = 0; !found && link != &pool->cached && tried < MOST_CANDIDATES;
         tried++, link = link->previous) {
        lad_pages *block = LAD_OWNER(link, lad_pages, link);
        if (block->capacity >= capacity && block->capacity - capacity <= capacity / 8)
            found = block;
    }
    if (found) {
        lad_list_remove(&found->link);
        pool->cached_bytes -= found->capacity;
    }
    pthread_mutex_unlock(&pool->lock);
    return found;
}

static void *map_pages(size_t capacity)
{
    const size_t slack = capacity >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *start = mmap(NULL, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (!slack)
        return start;
    const size_t lead = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (lead)
        munmap(start, lead);
    munmap(start + lead + capacity, slack - lead);
    madvise(start + lead, capacity, MADV_HUGEPAGE);
    return start + lead;
}

/* Takes over the mapping, and unmaps it if memory is short. */
static lad_pages *describe(void *data, size_t capacity, bool registrable)
{
    lad_pages *block = malloc(sizeof *block);
    if (!block) {
        munmap(data, capacity);
        return NULL;
    }
    *block = (lad_pages){.data = data, .capacity = capacity, .registrable = registrable};
    lad_list_init(&block->in_wanted);
    return block;
}

lad_pages *lad_pages_map(int fd, size_t bytes, bool registrable)
{
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return data == MAP_FAILED ? NULL : describe(data, bytes, registrable);
}

static void unmap(lad_pages *block)
{
    munmap(block->data, block->capacity);
    free(block);
}

lad_pages *lad_page_pool_take(lad_page_pool *pool, size_t bytes)
{
    const size_t capacity = (bytes + GRAIN_BYTES - 1) / GRAIN_BYTES * GRAIN_BYTES;
    lad_pages *block = reuse(pool, capacity);
    if (block)
        return block;
    void *data = map_pages(capacity);
    return data ? describe(data, capacity, true) : NULL;
}

void lad_page_pool_give(lad_page_pool *pool, lad_pages *block)
{
    pthread_mutex_lock(&pool->lock);
    lad_list_append(&pool->cached, &block->link);
    pool->cached_bytes += block->capacity;
    pthread_mutex_unlock(&pool->lock);
}

void lad_page_pool_discard(lad_page_pool *pool, lad_pages *block)
{
    pthread_mutex_lock(&pool->lock);
    lad_list_append(&pool->discarded, &block->link);
    pthread_mutex_unlock(&pool->lock);
}

bool lad_page_pool_trim(lad_page_pool *pool, size_t keep_bytes)
{
    if (pool->registered_bytes > pool->registered_limit)
        keep_bytes = 0; /* the limit has been lowered */
    lad_list to_free;
    lad_list_init(&to_free);
    pthread_mutex_lock(&pool->lock);
    lad_list_splice(&to_free, &pool->discarded);
    for (lad_list *link; pool->cached_bytes > keep_bytes && (link = lad_list_pop(&pool->cached));) {
        pool->cached_bytes -= LAD_OWNER(link, lad_pages, link)->capacity;
        lad_list_append(&to_free, link);
    }
    LAD_LIST_EACH (link, &to_free) {
        if (LAD_OWNER(link, lad_pages, link)->registered_by) {
            lad_list_remove(link);
            lad_list_append(&pool->retired, link);
        }
    }
    const bool any_retired = !lad_list_is_empty(&pool->retired);
    pthread_mutex_unlock(&pool->lock);
    LAD_LIST_EACH (link, &to_free)
        unmap(LAD_OWNER(link, lad_pages, link));
    return any_retired;
}

/* Of the block's next range; 0 if there is none, or no room for it. */
static size_t next_range_bytes(const lad_page_pool *pool, const lad_pages *block)
{
    const size_t bytes = lad_least_size(block->capacity - block->registered_bytes, RANGE_BYTES);
    return block->registrable && pool->registered_bytes + bytes <= pool->registered_limit ? bytes : 0;
}

bool lad_page_pool_ask_to_register(lad_page_pool *pool, lad_pages *block, const lad_device *device)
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
            unmap(block);
        else
            lad_page_pool_discard(pool, block);
    }
    return postponed > 0;
}

bool lad_page_pool_sweep(lad_page_pool *pool, size_t spare_bytes)
{
    const bool postponed = release_retired(pool, spare_bytes);
    for (int i = 0; i < RANGES_PER_SWEEP; i++)
        if (!register_next_range(pool))
            return postponed;
    return true;
}
