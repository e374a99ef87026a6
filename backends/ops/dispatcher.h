/* A backend's context together with the routines that may run on it. */
#ifndef LAD_BACKENDS_OPS_DISPATCHER_H
#define LAD_BACKENDS_OPS_DISPATCHER_H

#include "backends/backend.h"
#include "backends/pause.h"

typedef struct lad_dispatcher {
    const lad_backend *backend;
    lad_backend_context *context;
    /* For each routine, the dtypes in which it is switched off on this device. NULL for none. */
    const uint32_t *switched_off;
    bool only_sturdy; /* no fast method is tried first, since it would need more scratch */

    lad_pause *pause;       /* NULL unless the work can be paused; only then does the rest count */
    double step_ns;         /* about the longest that it runs between pause points */
    const lad_rates *rates; /* with `threads`, what a step's time is estimated from */
    int threads;
} lad_dispatcher;

static inline bool lad_backend_is_host(const lad_backend *backend)
{
    return backend->allocate == NULL;
}

const char *lad_primitive_name(lad_primitive primitive);
/* The routine that should run `call`, or NULL if the backend declines it. */
const lad_routine *lad_dispatcher_choose(const lad_dispatcher *dispatcher, const lad_call *call);

/* With `only_sturdy` an op is composed, rather than given to a fused routine of the host that takes
 * workspace. */
static inline bool lad_dispatcher_may_skip(const lad_dispatcher *dispatcher, const lad_routine *routine)
{
    return routine->primitive >= LAD_FIRST_FUSED && routine->workspace &&
           lad_backend_is_host(dispatcher->backend);
}

static inline double lad_dispatcher_time_ns(const lad_dispatcher *dispatcher, const lad_routine *routine,
                                            const lad_call *call)
{
    return lad_cost_ns(routine->cost(routine, call, dispatcher->rates, dispatcher->threads));
}

#endif
