#include "daemon/engine/slots.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define GROUP_BYTES ((size_t)64 << 20)

struct lad_slot_group {
    lad_list link; /* in `with_room`, while it has some */
    char *start;
    int bits;
    size_t free_count;
    uint16_t free[]; /* a stack of slots' numbers */
};

void lad_slots_init(lad_slots *slots)
{
    *slots = (lad_slots){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (int bits = 0; bits <= LAD_MOST_SLOT_BITS; bits++)
        lad_list_init(&slots->with_room[bits]);
}

static lad_slot_group *new_group(int bits)
{
    const size_t count = GROUP_BYTES >> bits;
    lad_slot_group *group = malloc(sizeof *group + count * sizeof *group->free);
    char *start = group ? mmap(NULL, GROUP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                        : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(group);
        return NULL;
    }
    /* A huge page would make the free slots beside a used one resident. */
    madvise(start, GROUP_BYTES, MADV_NOHUGEPAGE);
    *group = (lad_slot_group){.start = start, .bits = bits, .free_count = count};
    for (size_t i = 0; i < count; i++)
        group->free[i] = (uint16_t)(count - 1 - i);
    return group;
}

void *lad_slots_take(lad_slots *slots, size_t bytes, lad_slot_group **group)
{
    const int bits = 64 - __builtin_clzll(bytes - 1);
    lad_list *groups = &slots->with_room[bits];
    pthread_mutex_lock(&slots->lock);
    lad_slot_group *own = NULL;
    if (!lad_list_is_empty(groups))
        own = LAD_OWNER(groups->next, lad_slot_group, link);
    else if ((own = new_group(bits)))
        lad_list_append(groups, &own->link);
    char *data = own ? own->start + ((size_t)own->free[--own->free_count] << bits) : NULL;
    if (own && own->free_count == 0)
        lad_list_remove(&own->link);
    pthread_mutex_unlock(&slots->lock);
    *group = own;
    return data;
}

void lad_slots_release(lad_slots *slots, lad_slot_group *group, void *data, size_t bytes)
{
    madvise(data, bytes, MADV_DONTNEED);
    pthread_mutex_lock(&slots->lock);
    if (group->free_count == 0)
        lad_list_append(&slots->with_room[group->bits], &group->link);
    group->free[group->free_count++] = (uint16_t)(((char *)data - group->start) >> group->bits);
    const bool is_unused = group->free_count == GROUP_BYTES >> group->bits;
    if (is_unused)
        lad_list_remove(&group->link);
    pthread_mutex_unlock(&slots->lock);
    if (is_unused) {
        munmap(group->start, GROUP_BYTES);
        free(group);
    }
}
