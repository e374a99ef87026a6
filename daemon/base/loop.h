/* The event loop, with a ready list and timers. Everything here is for the loop's thread only.
 *
 * Whatever one event sets off is put on the ready list rather than called, so nothing recurses on the length
 * of a client's chain, and the replies of one turn leave in one write.
 *
 * A turn has four phases: events, timers, the ready list, and the background list, where long work goes on.
 * Each has a budget of time, and leaves the rest for the next turn. So what is new never queues behind what
 * is long. */
#ifndef LAD_DAEMON_BASE_LOOP_H
#define LAD_DAEMON_BASE_LOOP_H

#include "daemon/base/heap.h"
#include "protocol/list.h"

#include <uv.h>

/* Something to do later. It is in at most one list: one of the loop's, or that of what it waits for. */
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
    uv_idle_t awake; /* active while a list is not empty */
    lad_list ready_list, last_list, background_list;
    lad_list woken;          /* waiters that join the ready list a few at a time */
    lad_deferred post_woken; /* on the ready list while there are any */
    lad_heap timers;
    uint64_t timer_ms;  /* when the timer is due, or 0 */
    uint64_t budget_ns; /* of each phase */
    struct lad_phase {
        size_t steps;    /* since the clock was last read */
        uint64_t end_ns; /* 0 until it first is */
        bool is_over;
    } phase;
    /* Called after the background list, before the loop looks for events. */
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

/* For a call that judges the outcome of all others. It runs after the ready list, which is then empty unless
 * the turn was too short for it. */
static inline void lad_loop_post_last(lad_loop *loop, lad_deferred *deferred)
{
    lad_deferred_wait(deferred, &loop->last_list);
}

/* For the rest of some long work, which takes turns with all other such. */
static inline void lad_loop_postpone(lad_loop *loop, lad_deferred *deferred)
{
    lad_deferred_wait(deferred, &loop->background_list);
}

static inline bool lad_loop_has_long_work(const lad_loop *loop)
{
    return !lad_list_is_empty(&loop->background_list);
}

/* Whether a socket or another thread waits for the next turn. A system call. */
bool lad_loop_has_events(const lad_loop *loop);

/* These two are for the functions below. */
void lad_loop_wake_some(lad_loop *loop, lad_list *waiters);
void lad_loop_read_clock(lad_loop *loop);

/* Posts the waiters in their order. A long list is posted a few at a time, so that others get in between, and
 * the ready list is not empty until the last has run. */
static inline void lad_loop_wake(lad_loop *loop, lad_list *waiters)
{
    if (!lad_list_is_empty(waiters))
        lad_loop_wake_some(loop, waiters);
}

/* A step is some microseconds of work. The clock is read only once in so many, and so never in a quiet turn.
 */
#define LAD_STEPS_PER_CLOCK 16

/* For work that was worth more than one step. */
static inline void lad_loop_count(lad_loop *loop, size_t steps)
{
    loop->phase.steps += steps;
}

/* Counts a step, and says whether this phase has time for more. */
static inline bool lad_loop_has_time(lad_loop *loop)
{
    if (++loop->phase.steps >= LAD_STEPS_PER_CLOCK)
        lad_loop_read_clock(loop);
    return !loop->phase.is_over;
}

void lad_timer_set(lad_loop *loop, lad_timer *timer, uint64_t after_ms);
void lad_timer_cancel(lad_loop *loop, lad_timer *timer);

#endif
