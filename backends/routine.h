/* A row of a backend's table of routines. */
#ifndef LAD_BACKENDS_ROUTINE_H
#define LAD_BACKENDS_ROUTINE_H

#include "backends/primitives.h"
#include "protocol/status.h"

#define LAD_MAX_ROUTINES 64

/* A stream with its library handles and pinned buffers, created and destroyed as one object. Work given
 * to a context runs in order. One thread at a time may use it, and every call selects its device. */
typedef struct lad_backend_context lad_backend_context;

/* One way to run a primitive. Of the routines that accept a call, the first that prefers it runs, or
 * else the first. If none accepts it, the backend declines the job. */
typedef struct lad_routine {
    const char *name; /* "potrf.batched" */
    lad_primitive primitive;
    uint32_t dtypes;
    /* These three see shapes, strides, flags and which pointers are NULL, but no real address. Each may
     * be NULL: for yes, yes and none. */
    bool (*accepts)(const lad_call *call);
    bool (*prefers)(const lad_call *call);
    lad_status (*workspace)(lad_backend_context *context, const lad_call *call, size_t *bytes,
                            lad_error *err);
    lad_status (*run)(lad_backend_context *context, const lad_call *call, lad_error *err);
} lad_routine;

#endif
