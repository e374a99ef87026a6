/* What a planned job should cost on each device, wherever its inputs are: the backend's word, or else a
 * calibration's. Recent forecasts are kept, because clients repeat their jobs. Loop thread only. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_FORECAST_H
#define LAD_DAEMON_ENGINE_CALIBRATION_FORECAST_H

#include "daemon/engine/calibration/line.h"
#include "daemon/engine/device.h"
#include "protocol/ops/plan.h"

#define LAD_KEPT_FORECAST_BITS 8

/* What a job comes to, whatever the device. */
typedef struct lad_workload {
    double matrices;
    /* For one matrix of the batch: the inputs that its neighbours have too, over how many, and the rest. */
    double shared_bytes, shared_run, own_bytes;
    bool has_empty_input; /* whose other extents may be huge, and are in no figure here */
} lad_workload;

typedef struct lad_forecast {
    lad_line builtin, likely; /* of a slice, by its matrices; they differ only if `calibrated` */
    uint32_t kind;            /* for corrections: the device, main routine, dtype and size */
    bool calibrated, declined;
    bool wide; /* the CPU would give all its cores to each matrix */
} lad_forecast;

typedef struct lad_forecasts {
    /* What the cost estimate depends on. */
    const lad_op *op;
    lad_options options;
    int input_count;
    lad_tensor inputs[LAD_MAX_NAMED_INPUTS];
    uint32_t flags;

    lad_workload load;
    uint32_t known; /* bits by device */
    lad_forecast on[LAD_MAX_DEVICES];
} lad_forecasts;

struct lad_costs;

/* Valid until the next call. */
lad_forecasts *lad_forecasts_of(struct lad_costs *costs, const lad_plan *plan);
/* `plan` is the one that they were looked up by, and `threads` are those of the device's wide worker. */
const lad_forecast *lad_forecast_on(const struct lad_costs *costs, lad_forecasts *forecasts,
                                    const lad_plan *plan, const lad_device *device, int threads);
bool lad_forecast_is_wide(const lad_plan *plan, const lad_device *cpu);
/* What a slice takes beside its routines: on a GPU, starting it and waiting for its end. */
double lad_forecast_overhead_ns(const lad_device *device);

#endif
