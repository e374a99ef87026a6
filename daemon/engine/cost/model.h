/* The cost model: what a job should take on each device, and how to cut it into slices there. It adds the
 * transfers to the forecast of the arithmetic, and corrects both by the times of the same user's earlier
 * jobs. The figures need only be right to within a small factor, since fairness goes by measured time. One
 * thread at a time. */
#ifndef LAD_DAEMON_ENGINE_COST_MODEL_H
#define LAD_DAEMON_ENGINE_COST_MODEL_H

#include "daemon/engine/cost/corrections.h"
#include "daemon/engine/cost/forecast.h"
#include "daemon/engine/devices.h"
#include "daemon/engine/task.h"

/* The length of a slice in the CPU's short lane. */
#define LAD_CPU_SLICE_NS 2e6
#define LAD_CACHED_FORECAST_BITS 8

/* A plan's forecasts, with all of the plan that they depend on. */
typedef struct lad_forecasts {
    const lad_op *op;
    lad_options options;
    int input_count;
    lad_tensor inputs[LAD_MAX_NAMED_INPUTS];
    double flops; /* which tell whether a view must be reordered, as its strides do not */
    uint32_t flags;
    uint32_t known; /* bits by device */
    lad_forecast on[LAD_MAX_DEVICES];
} lad_forecasts;

typedef struct lad_costs {
    lad_devices *devices;
    int cpu_threads;
    bool is_calibrated, learns;
    lad_corrections corrections;
    lad_forecasts cache[1 << LAD_CACHED_FORECAST_BITS]; /* clients repeat their jobs */
    lad_device_costs measured[LAD_MAX_DEVICES];
} lad_costs;

/* Has no calibration and does not learn. NULL if memory is short. Free it with free(). */
lad_costs *lad_costs_new(lad_devices *devices, int cpu_threads);

/* They, and the estimates made from them, are valid until the next call. */
lad_forecasts *lad_forecasts_of(lad_costs *costs, const lad_plan *plan);

/* A job on one device. */
typedef struct lad_estimate {
    const lad_task *task;
    lad_device *device;
    const lad_forecast *forecast;
    double compute_ns, transfer_ns; /* of the whole job on the idle device, corrected */
    bool is_long;                   /* it belongs in the long lane */
    int workers;                    /* that share its slices */

    double correction, bus_correction;
    double bus_ns;   /* for each matrix, to and from a GPU; uncorrected */
    double fetch_ns; /* of the inputs that the CPU must get from a GPU; uncorrected */
} lad_estimate;

/* The task need not have begun. If its `inputs` are NULL, they are all still to come to the host. */
lad_estimate lad_estimate_on(const lad_costs *costs, lad_forecasts *forecasts, const lad_task *task,
                             int device, uint64_t now_ns);
/* The least that the job runs without a break, uncorrected. */
double lad_estimate_unbroken_ns(const lad_estimate *estimate);
lad_slicing lad_estimate_slicing(const lad_estimate *estimate, bool streamed);
/* The time to allow for one of the task's slices. A job is refused if that is over `limit_ns`, so a
 * calibration takes it past the limit only beyond doubt, and a correction never does. */
double lad_estimate_slice_ns(const lad_estimate *estimate, double limit_ns);

/* Corrects later estimates by a slice that has succeeded on `device`, with no other work beside it. */
void lad_costs_learn(lad_costs *costs, const lad_task *task, int device, int64_t slice,
                     const lad_outcome *outcome, uint64_t now_ns);

#endif
