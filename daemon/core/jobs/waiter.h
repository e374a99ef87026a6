/* The data of shortage.h, which the scheduler and each user's jobs contain. Loop thread only. */
#ifndef LAD_DAEMON_CORE_JOBS_WAITER_H
#define LAD_DAEMON_CORE_JOBS_WAITER_H

#include "daemon/base/loop.h"
#include "daemon/engine/payers.h"

/* A job or a message that was refused memory. */
typedef struct lad_waiter {
    /* Its owner sets these before each wait. */
    lad_payer *payer;
    lad_refusal why;
    uint64_t tried_at;           /* the count of releases when the attempt began */
    const struct lad_lane *lane; /* of a job */

    struct lad_user_jobs *user;
    void *owner;
    /* Ends a wait. The owner tries again, unless it is `refused`, and then waits again or ends the waiter. */
    void (*resume)(struct lad_waiter *waiter, bool refused);

    bool is_waiting;
    bool is_last_try; /* it was resumed because nothing under way would give memory back */
    bool is_overdue;  /* memory_wait has passed */
    lad_heap *heap;   /* that `node` is in, or NULL */
    lad_heap_node node;
    lad_heap_node by_age; /* its time is when the shortage began, on the loop's clock, or 0 */
    lad_list in_payer;
    lad_timer timer;
    uint64_t counted_from_ms; /* towards memory_wait */
    bool is_behind_long_work; /* when the timer was last set */
    uint64_t hold_ms;         /* how long new requests are next held back for it */
} lad_waiter;

/* The waiters for a user's accounts, or for the daemon's. */
typedef struct lad_waiters {
    lad_heap by_need[1 + LAD_MAX_DEVICES]; /* for the quota or the host, and then for each device */
    bool any;                              /* or there were some at the last review */
    lad_deferred review;
} lad_waiters;

/* Keeps a user's oldest waiter from being passed for ever. */
typedef struct lad_precedence {
    lad_heap by_age;     /* all of the user's waiters that are short of memory */
    lad_waiter *watched; /* the quota's mark counts what has passed this one */
    lad_timer hold;      /* while it is set, the user's new requests wait in `held` */
    lad_list held;
} lad_precedence;

#endif
