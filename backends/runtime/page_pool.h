/* Large blocks of host memory, on huge pages where the kernel has them. Fresh pages cost more than
 * filling them, so freed blocks are cached; and unmapping is slow, so only `trim` does it. Any thread. */
#ifndef LAD_BACKENDS_RUNTIME_PAGE_POOL_H
#define LAD_BACKENDS_RUNTIME_PAGE_POOL_H

#include "backends/runtime/list.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct lad_block {
    lad_link link;
    void *data;
    size_t capacity;
    /* For registration.h, under the pool's lock. */
    bool registrable;
    const struct lad_device *registrar; /* set once a device has asked for it */
    size_t registered_bytes;            /* its first so many */
    lad_link in_wanted;
} lad_block;

typedef struct lad_page_pool {
    pthread_mutex_t lock;
    lad_link cached;  /* oldest first */
    lad_link foreign; /* mappings that only wait to be unmapped */
    atomic_size_t cached_bytes;
    lad_link wanted;  /* blocks that wait to be registered */
    lad_link retired; /* blocks that wait to be unregistered, and then unmapped */
    atomic_size_t registered_bytes, registered_limit;
} lad_page_pool;

void lad_page_pool_init(lad_page_pool *pool);
void lad_page_pool_destroy(lad_page_pool *pool);

/* A block that holds garbage, perhaps another user's; NULL if the kernel refuses. */
lad_block *lad_page_pool_take(lad_page_pool *pool, size_t bytes);
void lad_page_pool_give(lad_page_pool *pool, lad_block *block);
/* A block for a mapping of some file, which the pool must not hand out; NULL if the kernel refuses. */
lad_block *lad_block_map(int fd, size_t bytes, bool registrable);
void lad_block_unmap(lad_block *block);
/* Takes over a block, only to unmap it. */
void lad_page_pool_discard(lad_page_pool *pool, lad_block *block);
/* Unmaps the discarded mappings, and cached blocks until at most `keep_bytes` remain. Those that may be
 * registered are only retired; true if any waits so. */
bool lad_page_pool_trim(lad_page_pool *pool, size_t keep_bytes);

#endif
