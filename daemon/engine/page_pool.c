#include "daemon/engine/page_pool.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define GRAIN_BYTES ((size_t)64 << 10)
/* Bounds the time that the event loop spends looking for a block. */
#define MOST_CANDIDATES 256

void lad_page_pool_init(lad_page_pool *pool)
{
    *pool = (lad_page_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    lad_list_init(&pool->cached);
    lad_list_init(&pool->discarded);
    lad_list_init(&pool->wanted);
    lad_list_init(&pool->retired);
}

void lad_page_pool_destroy(lad_page_pool *pool)
{
    lad_page_pool_trim(pool, 0);
    pthread_mutex_destroy(&pool->lock);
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

void lad_pages_unmap(lad_pages *block)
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
        lad_pages_unmap(LAD_OWNER(link, lad_pages, link));
    return any_retired;
}
