/* What a planned job's arithmetic should take on a device, wherever its inputs are. The built-in figure is
 * the sum of the costs of the routines that the backend would choose. A calibration replaces it where it
 * applies. */
#ifndef LAD_DAEMON_ENGINE_COST_FORECAST_H
#define LAD_DAEMON_ENGINE_COST_FORECAST_H

#include "daemon/engine/cost/curve.h"
#include "daemon/engine/device.h"
#include "daemon/engine/slicing.h"

/* A slice that takes longer belongs in a device's long lane. */
#define LAD_LONG_SLICE_NS 2e7
/* A slice's own matrices are to take this many times what it would take without any. */
#define LAD_OWN_PER_FIXED_TIME 4

typedef struct lad_forecast {
    double matrices;
    /* For one matrix of the batch: the bytes of the inputs that its neighbours have too, and all others. */
    double shared_bytes, own_bytes;
    double result_bytes;  /* of the whole job */
    double least_slice;   /* the fewest matrices that a slice can usefully have */
    bool has_empty_input; /* whose other extents may be huge, and are in no figure here */

    lad_line builtin, likely; /* of a slice, by its matrices; they differ only if `calibrated` */
    uint32_t kind;            /* for corrections: the main routine, dtype and size. Never 0 */
    float last_ns;            /* what a job of this very plan last took in one slice; 0 if none has run */
    bool calibrated;
    bool declined; /* the built-in figure is then that of the op's nominal flops */
    int threads;   /* of the worker that would run it */
    bool wide;     /* the CPU would give all its cores to each slice */
} lad_forecast;

/* Calls no library and reads no tensor, so any thread may ask. */
lad_forecast lad_forecast_make(const lad_plan *plan, const lad_device *device, int cpu_threads,
                               const lad_device_costs *measured);
/* The built-in time of the first slice. A slice may run by other routines than the whole batch would, and it
 * factors anew what its matrices share. */
double lad_forecast_slice_ns(const lad_plan *plan, const lad_slicing *slicing, const lad_device *device,
                             int threads);

/* What a slice takes beside its routines: on a GPU, starting it and waiting for its end. */
static inline double lad_slice_overhead_ns(const lad_device *device)
{
    return lad_device_is_host(device) ? 0 : 7e4;
}

#endif
