#include "daemon/engine/cost/curve.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

/* Up to this many right-hand sides, a solve is bound by reading its matrix. */
#define MOST_VECTOR_COLUMNS 8
/* Noise can make a time seem not to grow at all. This share of it is always taken to. */
#define LEAST_GROWING_SHARE 0.01
/* Past its last point, a curve's rate is at most this many times the rate there. */
#define MOST_FURTHER_GAIN 4.0
/* A curve that ends below so many flops has timed overheads and not a rate. It then applies only to jobs up
 * to so many times its last point, which is about 16 times the order. */
#define LEAST_FLOPS_FOR_A_RATE 1e8
#define MOST_SHORT_EXTRAPOLATION 4096.0

const char *const lad_family_names[LAD_FAMILY_COUNT] = {
    "elementwise", "matmul", "cholesky", "lu", "vector_solve", "matrix_solve", "qr", "eigh", "eig", "svd"};
const lad_dtype lad_precision_dtypes[LAD_PRECISION_COUNT] = {LAD_F32, LAD_F64};

void lad_probe_plan(lad_problem *probe, lad_family family, int precision, int64_t order, int64_t batch)
{
    const bool is_solve = family == LAD_FAMILY_VECTOR_SOLVE || family == LAD_FAMILY_MATRIX_SOLVE;
    const char *op = is_solve                           ? "cholesky_solve"
                     : family == LAD_FAMILY_ELEMENTWISE ? "add"
                                                        : lad_family_names[family];
    const lad_problem_size size = {lad_precision_dtypes[precision], order, batch,
                                   family == LAD_FAMILY_VECTOR_SOLVE ? 1 : order};
    if (lad_problem_plan(probe, lad_op_find(lad_text_of(op)), NULL, size, NULL) != LAD_OK)
        abort();
}

lad_family lad_family_of(const lad_plan *plan)
{
    const lad_family family = plan->op->family;
    const lad_plan_output *x = &plan->outputs[0];
    if (family == LAD_FAMILY_VECTOR_SOLVE && x->core_rank == 2 &&
        x->tensor.shape[x->tensor.rank - 1 - (plan->options.side == LAD_SIDE_RIGHT)] > MOST_VECTOR_COLUMNS)
        return LAD_FAMILY_MATRIX_SOLVE;
    return family;
}

lad_dtype lad_dtype_of(const lad_plan *plan)
{
    return plan->input_count ? plan->inputs[0].tensor.dtype : plan->outputs[0].tensor.dtype;
}

int lad_precision_of(const lad_plan *plan)
{
    return lad_dtype_real(lad_dtype_of(plan)) == LAD_F64 ? LAD_DOUBLE : LAD_SINGLE;
}

bool lad_measured_line(const lad_device_costs *costs, const lad_plan *plan, lad_line *line)
{
    const lad_family family = lad_family_of(plan);
    const lad_curve *curve = &costs->curves[family][lad_precision_of(plan)];
    if (curve->count == 0)
        return false;
    const double matrices = plan->batch_count > 1 ? (double)plan->batch_count : 1;
    /* An elementwise op sees no matrices, only all their elements. */
    const bool as_one = family == LAD_FAMILY_ELEMENTWISE;
    const double flops = as_one ? plan->flops : plan->flops / matrices, last = curve->flops[curve->count - 1];
    if (last < LEAST_FLOPS_FOR_A_RATE && flops > MOST_SHORT_EXTRAPOLATION * last)
        return false;
    *line = lad_curve_at(curve, flops);
    line->unit_ns /= as_one ? matrices : 1;
    return true;
}

lad_line lad_curve_at(const lad_curve *curve, double flops)
{
    int above = 0;
    while (above < curve->count && curve->flops[above] < flops)
        above++;
    if (above == 0)
        return curve->lines[0];
    const int below = above - 1;
    const lad_line low = curve->lines[below];
    const double further = flops - curve->flops[below];
    if (above < curve->count) {
        const lad_line high = curve->lines[above];
        const double share = further / (curve->flops[above] - curve->flops[below]);
        return (lad_line){low.fixed_ns + share * (high.fixed_ns - low.fixed_ns),
                          low.unit_ns + share * (high.unit_ns - low.unit_ns)};
    }
    const double mean = low.unit_ns / curve->flops[below];
    const double last = below == 0 ? mean
                                   : (low.unit_ns - curve->lines[below - 1].unit_ns) /
                                         (curve->flops[below] - curve->flops[below - 1]);
    return (lad_line){low.fixed_ns, low.unit_ns + further * fmax(last, mean / MOST_FURTHER_GAIN)};
}

void lad_curve_add(lad_curve *curve, double flops, double one_ns, int64_t batch, double batch_ns)
{
    assert(curve->count < LAD_MAX_CURVE_POINTS);
    lad_line line;
    if (batch > 1) {
        line = lad_line_fit((const lad_sample[]){{1, one_ns}, {(double)batch, batch_ns}}, 2);
    } else {
        const double before_ns = curve->count ? curve->lines[curve->count - 1].fixed_ns : one_ns;
        line.fixed_ns = fmin(before_ns, (1 - LEAST_GROWING_SHARE) * one_ns);
        line.unit_ns = one_ns - line.fixed_ns;
    }
    curve->flops[curve->count] = flops;
    curve->lines[curve->count++] = line;
}

lad_line lad_line_fit(const lad_sample *samples, int count)
{
    double total = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (const lad_sample *sample = samples; sample < samples + count; sample++) {
        const double weight = 1 / (sample->ns * sample->ns);
        total += weight;
        x += weight * sample->units;
        y += weight * sample->ns;
        xx += weight * sample->units * sample->units;
        xy += weight * sample->units * sample->ns;
    }
    const lad_sample largest = samples[count - 1];
    const double slope =
        fmax((total * xy - x * y) / (total * xx - x * x), LEAST_GROWING_SHARE * largest.ns / largest.units);
    const double fixed_ns = (y - slope * x) / total;
    return fixed_ns >= 0 ? (lad_line){fixed_ns, slope} : (lad_line){0, xy / xx};
}
