/* A function on a stack of its own, which can leave its thread in the middle and go on later. */
#ifndef LAD_DAEMON_BASE_FIBER_H
#define LAD_DAEMON_BASE_FIBER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct lad_fiber lad_fiber;

/* NULL if memory is short. */
lad_fiber *lad_fiber_new(size_t stack_bytes, void (*function)(void *closure), void *closure);
/* Accepts NULL, and a fiber that is suspended. */
void lad_fiber_free(lad_fiber *fiber);

/* Calls the function, or resumes it if it is suspended. True once it has returned. */
bool lad_fiber_run(lad_fiber *fiber);
/* From within the function: makes lad_fiber_run return false. */
void lad_fiber_suspend(lad_fiber *fiber);
/* Forgets a suspended call, which then never goes on. */
void lad_fiber_abandon(lad_fiber *fiber);

#endif
