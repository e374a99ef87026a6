/* The event loop, with a ready list and timers. Everything here is for the loop's thread only.
 *
 * Whatever one event sets off is put on the ready list rather than called, so nothing recurses on the length
 * of a client's chain, and the replies of one turn leave in one write. */
#ifndef LAD_DAEMON_BASE_LOOP_H
#define LAD_DAEMON_BASE_LOOP_H

#include "daemon/base/heap.h"
#include "protocol/list.h"

#include <uv.h>

/* Something to do later. It is in at most one list: the ready list, or that of what it waits for. */
typedef struct lad_deferred {
    lad_list link;
    void (*run)(struct lad_deferred *deferred);
} lad_deferred;

/* All zero but `expire` is a timer that is not set. */
typedef struct lad_timer {
    lad_heap_node node;
    bool is_set;
    void (*expire)(struct lad_timer *timer);
} lad_timer;

typedef struct lad_loop {
    uv_loop_t uv;
    uv_prepare_t before_sleep;
    uv_timer_t uv_timer;
    lad_list ready_list;
    lad_heap timers;
    uint64_t timer_ms; /* when the timer is due, or 0 */
    /* Called when the ready list is empty and the loop is about to sleep. */
    void (*end_of_turn)(void);
} lad_loop;

int lad_loop_init(lad_loop *loop, void (*end_of_turn)(void));
/* Waits for handles that are closing and for work in libuv's pool. Accepts a loop that was never made. */
void lad_loop_destroy(lad_loop *loop);

static inline void lad_deferred_init(lad_deferred *deferred, void (*run)(lad_deferred *deferred))
{
    lad_list_init(&deferred->link);
    deferred->run = run;
}

/* Moves the deferred call to the end of `waiters`, which are later woken together. */
static inline void lad_deferred_wait(lad_deferred *deferred, lad_list *waiters)
{
    lad_list_remove(&deferred->link);
    lad_list_append(waiters, &deferred->link);
}

static inline void lad_deferred_cancel(lad_deferred *deferred)
{
    lad_list_remove(&deferred->link);
}

static inline void lad_loop_post(lad_loop *loop, lad_deferred *deferred)
{
    lad_deferred_wait(deferred, &loop->ready_list);
}

static inline void lad_loop_wake(lad_loop *loop, lad_list *waiters)
{
    lad_list_splice(&loop->ready_list, waiters);
}

void lad_timer_set(lad_loop *loop, lad_timer *timer, uint64_t after_ms);
void lad_timer_cancel(lad_loop *loop, lad_timer *timer);

#endif
