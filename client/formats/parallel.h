/* Using every core on a large file. */
#ifndef LAD_FORMATS_PARALLEL_H
#define LAD_FORMATS_PARALLEL_H

#include <stdint.h>

/* Calls `task` for each index below `count`, and returns when all have ended. The calls start in order, so
 * one may wait for an earlier one. A single call, or all where no thread can be had, run on the caller's
 * thread. */
void lad_in_parallel(int64_t count, void (*task)(void *context, int64_t index), void *context);

#endif
