/* A calibration: for each family of ops, the times of its probe problem at rising orders. */
#ifndef LAD_DAEMON_ENGINE_COST_CURVE_H
#define LAD_DAEMON_ENGINE_COST_CURVE_H

#include "protocol/problem.h"

extern const char *const lad_family_names[LAD_FAMILY_COUNT];

enum { LAD_SINGLE, LAD_DOUBLE, LAD_PRECISION_COUNT };
extern const lad_dtype lad_precision_dtypes[LAD_PRECISION_COUNT];

/* The order of a curve's first point. It doubles from each point to the next. */
#define LAD_FIRST_ORDER 2
#define LAD_MAX_CURVE_POINTS 12

/* x units take fixed_ns + x unit_ns. */
typedef struct lad_line {
    double fixed_ns, unit_ns;
} lad_line;

static inline double lad_line_at(lad_line line, double units)
{
    return line.fixed_ns + units * line.unit_ns;
}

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

/* The problem with which a family is timed. Any order up to a million will do. */
void lad_probe_plan(lad_problem *probe, lad_family family, int precision, int64_t order, int64_t batch);

/* These two say which curve a job reads. */
lad_family lad_family_of(const lad_plan *plan);
int lad_precision_of(const lad_plan *plan);
lad_dtype lad_dtype_of(const lad_plan *plan);
/* The measured line of a job, by the number of its matrices. False if its curve has no points, or ends at
 * small matrices and far short of the job's. */
bool lad_measured_line(const lad_device_costs *costs, const lad_plan *plan, lad_line *line);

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
