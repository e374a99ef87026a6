/* A row of a backend's table of routines. */
#ifndef LAD_BACKENDS_ROUTINE_H
#define LAD_BACKENDS_ROUTINE_H

#include "backends/device_facts.h"
#include "backends/primitives.h"
#include "protocol/status.h"

#include <float.h>

/* A stream with its library handles and pinned buffers, created and destroyed as one object. Work given
 * to a context runs in order. One thread at a time may use it, and every call selects its device. */
typedef struct lad_backend_context lad_backend_context;

static inline size_t lad_aligned(size_t bytes)
{
    return (bytes + LAD_ALIGNMENT - 1) / LAD_ALIGNMENT * LAD_ALIGNMENT;
}

/* The distance from 1 to the next number of a floating dtype. */
static inline double lad_epsilon(lad_dtype dtype)
{
    const lad_dtype real = lad_dtype_real(dtype);
    return real == LAD_F64 ? DBL_EPSILON : real == LAD_F32 ? FLT_EPSILON : real == LAD_F16 ? 0x1p-10 : 0x1p-7;
}

/* The time that a call should take, to within a small factor. The last two are for all its matrices. */
typedef struct lad_cost {
    double fixed_ns;    /* what would be paid again if the batch were cut in two */
    double serial_ns;   /* calls and dependent steps, which more processors would not shorten */
    double parallel_ns; /* arithmetic and memory traffic */
} lad_cost;

static inline double lad_cost_ns(lad_cost cost)
{
    return cost.fixed_ns + cost.serial_ns + cost.parallel_ns;
}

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
    /* Sees what `accepts` sees, on any thread, and calls no library. `threads` is as in a context's options.
     */
    lad_cost (*cost)(const struct lad_routine *routine, const lad_call *call, const lad_rates *rates,
                     int threads);
    /* False on a machine where it accepts nothing. NULL for true. */
    bool (*is_present)(void);
} lad_routine;

#endif
