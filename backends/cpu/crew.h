/* Helper threads that lend idle cores to one short job at a time.
 *
 * OpenMP's team suits long work only: each region waits for every thread, so it costs as much as waking the
 * slowest. Here a helper takes part only if it comes in time, and gives its core to whoever else wants it. */
#ifndef LAD_BACKENDS_CPU_CREW_H
#define LAD_BACKENDS_CPU_CREW_H

#include "backends/routine.h"

/* With the thread that they help. */
#define LAD_CREW_MOST_THREADS 16

typedef struct lad_crew lad_crew;

/* Has no threads until they are needed. With `spins`, a helper stays awake for a moment after its work. NULL
 * if memory is short. */
lad_crew *lad_crew_new(bool spins);
/* Accepts NULL. */
void lad_crew_free(lad_crew *crew);

/* Gives this thread's context, which has one thread, up to `threads` until lad_crew_leave. One thread at a
 * time may have the crew, and its work must not be paused. OpenBLAS still runs each call on one thread, so no
 * result changes by a bit. */
void lad_crew_join(lad_crew *crew, lad_backend_context *context, int threads);
/* Gives the time that the helpers worked, added up. */
uint64_t lad_crew_leave(lad_crew *crew, lad_backend_context *context);

/* The rest is for the backend. */

/* Whether this thread has the crew, or is of it. */
bool lad_crew_is_here(void);
/* Calls `part` with seat 0, and on each helper that comes before that call ends with another seat below
 * `threads`. Returns when all calls have. Within such a call no helper comes. */
void lad_crew_run(int threads, void (*part)(void *closure, int seat), void *closure);
/* Within a divided job: a number below the context's threads, which no other of its threads has. */
int lad_cpu_seat(void);

#endif
