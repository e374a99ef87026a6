/* Where long work can be paused. Work that is cancelled is paused and never resumed, so at a pause point it
 * must hold no lock and no memory but its scratch, and its device must be idle. */
#ifndef LAD_BACKENDS_PAUSE_H
#define LAD_BACKENDS_PAUSE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct lad_pause {
    atomic_bool is_wanted; /* any thread may set or clear it */
    /* Returns when the work is resumed. That is on the same thread, unless the work is a GPU's. */
    void (*suspend)(struct lad_pause *pause);
    _Atomic uint64_t fetched_ns; /* when the work last waited for a value: an iteration's sign of life */
    uint64_t paused_ns;          /* in all; `suspend` adds to it */
} lad_pause;

/* For the host's routines: that of the work which this thread runs, or NULL. */
extern _Thread_local lad_pause *lad_thread_pause;

/* All of these accept NULL, for work that cannot be paused. */

static inline bool lad_pause_is_wanted(const lad_pause *pause)
{
    return pause && atomic_load_explicit(&pause->is_wanted, memory_order_relaxed);
}

static inline void lad_pause_point(lad_pause *pause)
{
    if (lad_pause_is_wanted(pause))
        pause->suspend(pause);
}

/* A clock that stands still while the work is paused. */
uint64_t lad_pause_clock_ns(const lad_pause *pause);
/* memcpy, with pause points. */
void lad_copy_in_steps(lad_pause *pause, void *to, const void *from, size_t bytes);

#endif
