/* Helper threads that lend idle cores to one short job at a time.
 *
 * OpenMP's team suits long work only: each region waits for every thread, so it costs as much as waking the
 * slowest. Here a helper takes part only if it comes in time, and gives its core to whoever else wants it. */
#ifndef LAD_BACKENDS_CPU_HELPERS_H
#define LAD_BACKENDS_CPU_HELPERS_H

#include "backends/routine.h"

/* With the thread that they help. */
#define LAD_HELPERS_MOST_THREADS 16

typedef struct lad_helpers lad_helpers;

/* Has no threads until they are needed. With `spins`, a helper stays awake for a moment after its work. NULL
 * if memory is short. */
lad_helpers *lad_helpers_new(bool spins);
/* Accepts NULL. */
void lad_helpers_free(lad_helpers *all);

/* Gives this thread's context, which has one thread, up to `threads` until lad_helpers_return. One thread at
 * a time may have the helpers, and its work must not be paused. OpenBLAS still runs each call on one thread,
 * so no result changes by a bit. */
void lad_helpers_borrow(lad_helpers *all, lad_backend_context *context, int threads);
/* Gives the time that the helpers worked, added up. */
uint64_t lad_helpers_return(lad_helpers *all, lad_backend_context *context);

/* The rest is for the backend. */

/* Whether this thread has the helpers, or is one of them. */
bool lad_helpers_are_here(void);
/* Calls `part` with number 0, and on each helper that comes before that call ends with another number below
 * `threads`. Returns when all calls have. Within such a call no helper comes. */
void lad_helpers_run(int threads, void (*part)(void *closure, int number), void *closure);
/* Within a divided job: a number below the context's threads, which no other of its threads has. */
int lad_cpu_thread_number(void);

#endif
