/* Address space for many small blocks in few mappings, since the kernel allows a process only so many. A
 * slot's size is a power of two, but only the pages that are touched take memory. Any thread. */
#ifndef LAD_DAEMON_ENGINE_SLOTS_H
#define LAD_DAEMON_ENGINE_SLOTS_H

#include "protocol/list.h"

#include <pthread.h>

#define LAD_MOST_SLOT_BITS 24
#define LAD_MOST_SLOT_BYTES ((size_t)1 << LAD_MOST_SLOT_BITS)

/* One mapping, cut into slots of one size. */
typedef struct lad_slot_group lad_slot_group;

typedef struct lad_slots {
    pthread_mutex_t lock;
    lad_list with_room[LAD_MOST_SLOT_BITS + 1]; /* groups, by the logarithm of their slots' size */
} lad_slots;

void lad_slots_init(lad_slots *slots);
/* Untouched pages; NULL if the kernel refuses. `bytes` is a whole number of pages. */
void *lad_slots_take(lad_slots *slots, size_t bytes, lad_slot_group **group);
/* Returns the pages to the kernel. May block. */
void lad_slots_release(lad_slots *slots, lad_slot_group *group, void *data, size_t bytes);

#endif
