/* OpenMP's team between two long jobs. Left to libgomp, its threads would spin for milliseconds without
 * yielding, on cores that the client and the loop need. And the kernel often wakes two of them on one core,
 * where each region then takes milliseconds, as one spins while it waits for the other. */
#ifndef LAD_BACKENDS_CPU_TEAM_H
#define LAD_BACKENDS_CPU_TEAM_H

#include "backends/routine.h"

/* Calls `wait` while the context's other threads sleep; with `spins` they first stay awake for a moment.
 * Returns with each of them awake, on a core of its own. */
void lad_cpu_team_rest(const lad_backend_context *context, bool spins, void (*wait)(void *closure),
                       void *closure);

#endif
