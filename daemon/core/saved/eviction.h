/* Making room in memory at the cost of idle @ tensors, least recently used first. Loop thread only.
 *
 * A tensor that a file has already is dropped. For the host's sake any other is first written as its name's
 * shutdown copy. Such an evicted copy counts against its user's memory, as the tensor did, and not against
 * their disk. So an eviction changes nothing in what its user may hold or save. */
#ifndef LAD_DAEMON_CORE_SAVED_EVICTION_H
#define LAD_DAEMON_CORE_SAVED_EVICTION_H

#include "daemon/core/jobs/scheduler.h"
#include "daemon/core/saved/usage.h"

typedef struct lad_eviction {
    lad_usage_lists lists;
    size_t writes;        /* under way */
    size_t still_lacking; /* of the host's memory, beyond what they will free */
    /* After a write has failed only smaller ones are tried, until a newer payer than this one is short. */
    uint64_t newest_payer;
    size_t most_bytes;
    uint64_t evictions, loads;
} lad_eviction;

struct lad_core;

void lad_eviction_init(lad_eviction *eviction);
/* The scheduler's `make_room`, with the core as its context. */
bool lad_eviction_make_room(void *context, const lad_waiter *waiter);
/* For a refusal that has only just happened. True only if some memory has come free already. */
bool lad_eviction_make_room_now(struct lad_core *core, lad_user_jobs *user, const lad_payer *payer,
                                const lad_refusal *why);

#endif
