/* Sums of floating elements, or of the squares of their distances from a centre. The state has a double for
 * each real part. A total that leaves the range of a double is taken again from terms that are scaled. */
#include "backends/cpu/reduce.h"

#include <math.h>

#define LEAST_SAFE_SQUARES 0x1p-900
#define SQUARES_RESCALE 0x1p600
#define SUM_RESCALE 0x1p64
/* A long row is summed in runs of this many, so that rounding errors do not pile up in one lane. */
#define RUN 1024
#define LANES 32

typedef double four __attribute__((vector_size(32)));
typedef double loose_doubles __attribute__((vector_size(32), aligned(8), may_alias));
typedef float loose_floats __attribute__((vector_size(16), aligned(4), may_alias));

/* What the loops are compiled for, and what they are given. */
typedef struct form {
    bool is_single, squares;
    double shrink, stretch;
} form;

static int parts_of(const lad_cpu_group *g)
{
    return lad_dtype_in(g->dtype, LAD_DTYPES_COMPLEX) ? 2 : 1;
}

static bool takes_squares(lad_reduction reduction)
{
    return reduction == LAD_REDUCE_NORM || lad_reduction_is_spread(reduction);
}

/* For a double or a vector of them. Single precision is never scaled, and a centre comes shrunk. */
#define SCALED(f, x, by) ((f).is_single ? (x) : (x) * (f).by)
#define DISTANCE(f, x, centre) SCALED(f, SCALED(f, x, shrink) - (centre), stretch)
#define TERM(f, x, centre) \
    ((f).squares ? DISTANCE(f, x, centre) * DISTANCE(f, x, centre) : SCALED(f, x, shrink))

LAD_CPU_INLINE double term_at(form f, const void *data, int64_t i, double centre)
{
    const double x = f.is_single ? ((const float *)data)[i] : ((const double *)data)[i];
    return TERM(f, x, centre);
}

LAD_CPU_INLINE void add_four(form f, four *sums, const void *data, int64_t i, const four *centres)
{
    four x;
    if (f.is_single) {
        const loose_floats narrow = *(const loose_floats *)((const float *)data + i);
        x = (four){narrow[0], narrow[1], narrow[2], narrow[3]};
    } else {
        x = *(const loose_doubles *)((const double *)data + i);
    }
    *sums += TERM(f, x, *centres);
}

/* Of whole sets of lanes. */
LAD_CPU_INLINE void add_run(form f, four *sums, const void *data, int64_t first, int64_t count, double even,
                            double odd)
{
    double lanes[LANES], centres[LANES];
    LAD_CPU_SIMD
    for (int64_t k = 0; k < LANES; k++) {
        centres[k] = k % 2 ? odd : even;
        lanes[k] = 0;
    }
    for (int64_t i = first; i < first + count; i += LANES) {
        LAD_CPU_SIMD
        for (int64_t k = 0; k < LANES; k++)
            lanes[k] += term_at(f, data, i + k, centres[k]);
    }
    LAD_CPU_SIMD
    for (int64_t k = 0; k < 8; k++)
        lanes[k] = (lanes[k] + lanes[k + 8]) + (lanes[k + 16] + lanes[k + 24]);
    *sums += *(const loose_doubles *)lanes + *(const loose_doubles *)(lanes + 4);
}

/* Even lanes have real parts and odd lanes imaginary ones, if there are two. */
LAD_CPU_INLINE void along(form f, const lad_cpu_group *g, const lad_cpu_terms *t, const double *centres,
                          double *restrict sums)
{
    const int parts = parts_of(g);
    for (int64_t row = 0; row < g->width; row++) {
        const double even = centres[row * parts] * f.shrink,
                     odd = centres[row * parts + parts - 1] * f.shrink;
        const four centre = {even, odd, even, odd};
        int64_t i = row * t->stride * parts;
        const int64_t end = i + t->count * parts;
        four total = {0};
        for (int64_t run; (run = lad_least(end - i, RUN) & -LANES) > 0; i += run)
            add_run(f, &total, t->data, i, run, even, odd);
        for (; i + 4 <= end; i += 4)
            add_four(f, &total, t->data, i, &centre);
        double evens = total[0] + total[2], odds = total[1] + total[3];
        if (i + 2 <= end) {
            evens += term_at(f, t->data, i++, even);
            odds += term_at(f, t->data, i++, odd);
        }
        if (i < end)
            evens += term_at(f, t->data, i, even);
        if (parts == 1) {
            sums[row] += evens + odds;
        } else {
            sums[2 * row] += evens;
            sums[2 * row + 1] += odds;
        }
    }
}

LAD_CPU_INLINE void across(form f, const lad_cpu_group *g, const lad_cpu_terms *t, const double *centres,
                           double *restrict sums)
{
    const int64_t count = g->width * parts_of(g), stride = t->stride * parts_of(g);
    const void *data = t->data;
#define AT(k) term_at(f, data, (row + (k)) * stride + i, SCALED(f, centres[i], shrink))
    int64_t row = 0;
    for (; row + 4 <= t->count; row += 4)
        for (int64_t i = 0; i < count; i++)
            sums[i] += (AT(0) + AT(1)) + (AT(2) + AT(3));
    for (; row < t->count; row++)
        for (int64_t i = 0; i < count; i++)
            sums[i] += AT(0);
#undef AT
}

LAD_CPU_INLINE void take_as(bool is_single, bool squares, const lad_cpu_group *g, const lad_cpu_terms *t,
                            double *sums)
{
    static const double origin[2 * LAD_CPU_LANES];
    const form f = {is_single, squares, g->shrink, g->stretch};
    if (t->across)
        across(f, g, t, g->centres ? g->centres : origin, sums);
    else
        along(f, g, t, g->centres ? g->centres : origin, sums);
}

LAD_CPU_CLONED_WIDE static bool take(const lad_cpu_group *g, const lad_cpu_terms *terms, void *state)
{
    const bool is_single = lad_dtype_real(g->dtype) == LAD_F32, squares = takes_squares(g->over->reduction);
    if (is_single && squares)
        take_as(true, true, g, terms, state);
    else if (is_single)
        take_as(true, false, g, terms, state);
    else if (squares)
        take_as(false, true, g, terms, state);
    else
        take_as(false, false, g, terms, state);
    return false;
}

static void start(const lad_cpu_group *g, void *state)
{
    memset(state, 0, (size_t)(g->width * parts_of(g)) * sizeof(double));
}

static void join(const lad_cpu_group *g, void *state, const void *later)
{
    double *sums = state;
    for (int64_t i = 0, count = g->width * parts_of(g); i < count; i++)
        sums[i] += ((const double *)later)[i];
}

/* Gives the number of totals: the squares of a complex number's parts make one. */
static int64_t total(const lad_cpu_group *g, double *sums)
{
    g->total(g, sums);
    if (parts_of(g) == 1 || !takes_squares(g->over->reduction))
        return g->width * parts_of(g);
    for (int64_t i = 0; i < g->width; i++)
        sums[i] = sums[2 * i] + sums[2 * i + 1];
    return g->width;
}

static double divisor_of(const lad_reduce_args *over)
{
    return over->reduction == LAD_REDUCE_MEAN || lad_reduction_is_spread(over->reduction) ? over->divisor : 1;
}

static bool takes_root(lad_reduction reduction)
{
    return reduction == LAD_REDUCE_NORM || reduction == LAD_REDUCE_STD;
}

/* Takes again those of the totals that are too large, or else those too small. */
static void mend(lad_cpu_group *g, bool too_large, const double *sums, int64_t count, double *results)
{
    const lad_reduction reduction = g->over->reduction;
    const bool squares = takes_squares(reduction);
    const double down = squares ? 1 / SQUARES_RESCALE : 1 / SUM_RESCALE,
                 scale = too_large ? down : SQUARES_RESCALE;
    _Alignas(64) double again[2 * LAD_CPU_LANES];
    g->shrink = too_large ? scale : 1;
    g->stretch = too_large ? 1 : scale;
    total(g, again);
    for (int64_t i = 0; i < count; i++) {
        if (too_large ? isfinite(sums[i]) : !(sums[i] < LEAST_SAFE_SQUARES))
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): total has written it */
        const double quotient = again[i] / divisor_of(g->over);
        results[i] = takes_root(reduction) ? sqrt(quotient) / scale
                     : squares             ? quotient / scale / scale
                                           : quotient / scale;
    }
}

LAD_CPU_CLONED static void finish(lad_cpu_group *g, void *out)
{
    _Alignas(64) double sums[2 * LAD_CPU_LANES];
    double *restrict results = out;
    const int64_t count = total(g, sums);
    const double divisor = divisor_of(g->over);
    int64_t too_large = 0, too_small = 0;
    for (int64_t i = 0; i < count; i++) {
        too_large |= fabs(sums[i]) < INFINITY ? 0 : -1;
        too_small |= sums[i] < LEAST_SAFE_SQUARES ? -1 : 0;
        results[i] = sums[i];
    }
    for (int64_t i = 0; i < (divisor != 1 ? count : 0); i++)
        results[i] /= divisor;
    for (int64_t i = 0, roots = takes_root(g->over->reduction) ? count : 0; i < roots; i++)
        results[i] = sqrt(results[i]);
    /* Sums and squares of single precision always fit a double. */
    if (too_large && lad_dtype_real(g->dtype) == LAD_F64)
        mend(g, true, sums, count, results);
    if (too_small && lad_dtype_real(g->dtype) == LAD_F64 && takes_squares(g->over->reduction))
        mend(g, false, sums, count, results);
}

const lad_cpu_reducer lad_cpu_sums = {start, take, join, finish, .least_row = 5};
