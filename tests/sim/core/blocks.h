/* Allocations of device and pinned memory: each a mapping of its own between guard pages. */
#ifndef LAD_TESTS_SIM_CORE_BLOCKS_H
#define LAD_TESTS_SIM_CORE_BLOCKS_H

#include "tests/sim/core/queue.h"

#define SIM_PINNED (-1) /* in place of a device */

typedef struct sim_block {
    char *mapping, *pages, *data; /* the guards included; the accessible part; the caller's bytes */
    size_t mapping_bytes, page_bytes, bytes;
    int device, size_class;
    /* The calls make it `owned`; the stream, later, makes it `open`. */
    bool owned, open, resident;
    bool shared;   /* registered memory that another process may change at any time */
    uint64_t pool; /* an object's id, or 0 */
    sim_mark birth, uses[16];
    int downloads_pending;
    struct sim_block *next_spare;
} sim_block;

/* An owned block that is not open yet, or NULL. */
sim_block *sim_block_reserve(int device, size_t bytes);
void sim_block_disown(sim_block *block);
/* These two need sim_protection_enter. Opening fills with garbage; closing checks for overruns. */
void sim_block_open(sim_block *block);
void sim_block_close(sim_block *block);

/* The block whose mapping holds the address, or NULL for pageable memory. */
sim_block *sim_block_at(const void *address);
/* Every block that there has been, by address; NULL past the last. */
sim_block *sim_block_numbered(size_t index);

/* Checks that the queue's next work may use these bytes of an owned block, and notes that it does. */
int sim_block_use(sim_block *block, sim_queue *queue, const char *what, const void *address, size_t bytes);
/* The same for what must be memory of the queue's device. */
int sim_use_device_memory(sim_queue *queue, const char *what, const void *address, size_t bytes);
/* And for what must be memory of `device`. Gives its block. */
int sim_use_memory_of(int device, sim_queue *queue, const char *what, const void *address, size_t bytes,
                      sim_block **block);
int sim_require_host_pointer(const char *name, const void *address);
/* The check for an address that running work has just read from device memory. */
int sim_require_open(int device, const char *what, const void *address, size_t bytes);
/* Checks that no work which uses the block can run after the queue's next. `queue` is NULL for the host. */
int sim_block_require_idle(const sim_block *block, const sim_queue *queue);

#endif
