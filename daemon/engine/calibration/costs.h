/* All that is known of what jobs cost on each device: a calibration, if there is one, and what the daemon has
 * worked out and measured since it took that. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_COSTS_H
#define LAD_DAEMON_ENGINE_CALIBRATION_COSTS_H

#include "daemon/engine/calibration/corrections.h"
#include "daemon/engine/calibration/forecast.h"

extern const char *const lad_family_names[LAD_FAMILY_COUNT];

enum { LAD_SINGLE, LAD_DOUBLE, LAD_PRECISION_COUNT };
extern const lad_dtype lad_precision_dtypes[LAD_PRECISION_COUNT];

#define LAD_MAX_CURVE_POINTS 12

/* A job's time by the number of its matrices, for matrices of rising flops. A device's rate changes a
 * thousandfold with the order, so no single line would do. Without points, nothing is known. */
typedef struct lad_curve {
    int count;
    double flops[LAD_MAX_CURVE_POINTS];
    lad_line lines[LAD_MAX_CURVE_POINTS];
} lad_curve;

typedef struct lad_device_costs {
    lad_curve curves[LAD_FAMILY_COUNT][LAD_PRECISION_COUNT]; /* with inputs and outputs on the device */
    lad_line bus; /* by the bytes to and from a GPU; 0 if unknown */
} lad_device_costs;

typedef struct lad_costs {
    bool is_calibrated, learns;
    lad_corrections corrections;
    lad_forecasts forecasts[1 << LAD_KEPT_FORECAST_BITS];
    lad_device_costs devices[];
} lad_costs;

/* Knows nothing yet. NULL if memory is short. Free it with free(). */
lad_costs *lad_costs_new(int device_count);
lad_family lad_costs_family(const lad_plan *plan);
lad_dtype lad_costs_dtype(const lad_plan *plan);
int lad_costs_precision(const lad_plan *plan);
/* The line of a planned job, by the number of its matrices. False if its curve has no points, or ends at
 * small matrices and far short of the job's. */
bool lad_costs_of_plan(const lad_costs *costs, int device, const lad_plan *plan, lad_line *line);

/* Between points it interpolates. Past the last, it goes on at the rate of the last stretch. */
lad_line lad_curve_at(const lad_curve *curve, double flops);
/* Adds the point for matrices of `flops`, which take one_ns alone and batch_ns for `batch` of them. With a
 * batch of 1, the fixed cost is that of the point before. */
void lad_curve_add(lad_curve *curve, double flops, double one_ns, int64_t batch, double batch_ns);

typedef struct lad_sample {
    double units, ns;
} lad_sample;

/* The line with the least relative error, whose slope is positive and whose fixed part is not negative,
 * however noisy the times. Takes two or more positive samples, by rising units. */
lad_line lad_line_fit(const lad_sample *samples, int count);

#endif
