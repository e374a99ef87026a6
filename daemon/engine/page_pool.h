/* Large blocks of host memory, on huge pages where the kernel has them. Fresh pages cost more than
 * filling them, so freed blocks are cached; and unmapping is slow, so only `trim` does it. Any thread. */
#ifndef LAD_DAEMON_ENGINE_PAGE_POOL_H
#define LAD_DAEMON_ENGINE_PAGE_POOL_H

#include "protocol/list.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct lad_pages {
    lad_list link;
    void *data;
    size_t capacity;
    /* For registration.h, under the pool's lock. */
    bool registrable;
    const struct lad_device *registered_by; /* set once a device has asked for it */
    size_t registered_bytes;                /* its first so many */
    lad_list in_wanted;
} lad_pages;

typedef struct lad_page_pool {
    pthread_mutex_t lock;
    lad_list cached;    /* oldest first */
    lad_list discarded; /* mappings that only wait to be unmapped */
    atomic_size_t cached_bytes;
    lad_list wanted;  /* blocks that wait to be registered */
    lad_list retired; /* blocks that wait to be unregistered, and then unmapped */
    atomic_size_t registered_bytes, registered_limit;
    atomic_int long_slices; /* on the GPUs now; the scheduler counts them */
} lad_page_pool;

void lad_page_pool_init(lad_page_pool *pool);
void lad_page_pool_destroy(lad_page_pool *pool);

/* A block that holds garbage, perhaps another user's; NULL if the kernel refuses. */
lad_pages *lad_page_pool_take(lad_page_pool *pool, size_t bytes);
void lad_page_pool_give(lad_page_pool *pool, lad_pages *block);
/* A block for a mapping of some file, which the pool must not hand out; NULL if the kernel refuses. */
lad_pages *lad_pages_map(int fd, size_t bytes, bool registrable);
void lad_pages_unmap(lad_pages *block);
/* Takes over a block, only to unmap it. */
void lad_page_pool_discard(lad_page_pool *pool, lad_pages *block);
/* Unmaps the discarded mappings, and cached blocks until at most `keep_bytes` remain. Those that may be
 * registered are only retired; true if any waits so. */
bool lad_page_pool_trim(lad_page_pool *pool, size_t keep_bytes);

#endif
