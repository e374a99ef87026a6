/* Products that cannot overflow on the way. The state has the results' mantissas, and after room for complex
 * ones their exponents. Zero, Inf and NaN are mantissas like any other. */
#include "backends/cpu/reduce.h"

#include <math.h>

/* Lanes are multiplied by this many elements between two scalings. */
#define RUN INT64_C(32)
#define ROW_LANES 32
#define LEAST_SAFE 0x1p-1000
/* A complex number whose greater part is within this factor of 1 needs no scaling. */
#define SAFE_SIZE 0x1p250
/* Any exponent beyond this gives 0 or Inf. */
#define FAR_EXPONENT 4096

static int64_t *exponents_of(const lad_cpu_group *g, const void *state)
{
    return (int64_t *)state + 2 * g->width;
}

/* Gives x's mantissa, and adds its exponent. As frexp, but without a branch. */
LAD_CPU_INLINE double split(double x, int64_t *exponent)
{
    const bool is_tiny = fabs(x) < LEAST_SAFE, is_special = (x == 0) | !(fabs(x) < INFINITY);
    const double normal = x * (is_tiny ? 0x1p100 : 1);
    uint64_t bits;
    memcpy(&bits, &normal, sizeof bits);
    const int64_t field = (int64_t)(bits >> 52 & 0x7ff), own = is_special ? 0 : field - 1023;
    bits -= (uint64_t)own << 52;
    *exponent += own - (is_tiny ? 100 : 0);
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Multiplies each of at most ROW_LANES lanes by at most RUN elements. A plain product has the same mantissa
 * as one of mantissas, unless it leaves the range on the way. Underflow does no harm beside a factor of 0. */
LAD_CPU_CLONED_WIDE static void multiply_lanes(double *restrict mantissas, int64_t *restrict exponents,
                                               int64_t width, const double *x, int64_t rows, int64_t stride)
{
    double plain[ROW_LANES], least[ROW_LANES], least_factor[ROW_LANES];
    for (int64_t i = 0; i < width; i++) {
        plain[i] = mantissas[i];
        least[i] = 1;
        least_factor[i] = fabs(mantissas[i]);
    }
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < width; i++) {
            const double factor = x[row * stride + i];
            plain[i] *= factor;
            least_factor[i] = fabs(factor) < least_factor[i] ? fabs(factor) : least_factor[i];
            least[i] = fabs(plain[i]) < least[i] ? fabs(plain[i]) : least[i];
        }
    }
    int64_t strayed = 0;
    for (int64_t i = 0; i < width; i++)
        strayed |= ((least[i] >= LEAST_SAFE) | (least_factor[i] == 0)) & (fabs(plain[i]) < INFINITY) ? 0 : -1;
    if (strayed)
        memcpy(plain, mantissas, (size_t)width * sizeof *plain);
    for (int64_t row = 0; strayed && row < rows; row++)
        for (int64_t i = 0; i < width; i++)
            plain[i] *= split(x[row * stride + i], &exponents[i]);
    for (int64_t i = 0; i < width; i++)
        mantissas[i] = split(plain[i], &exponents[i]);
}

static void multiply_across(double *mantissas, int64_t *exponents, int64_t width, const double *x,
                            int64_t rows, int64_t stride)
{
    for (int64_t row = 0; row < rows; row += RUN)
        for (int64_t i = 0; i < width; i += ROW_LANES)
            multiply_lanes(mantissas + i, exponents + i, lad_least(ROW_LANES, width - i),
                           x + row * stride + i, lad_least(RUN, rows - row), stride);
}

static void multiply_row(double *mantissa, int64_t *exponent, const double *x, int64_t count)
{
    const int64_t width = count >= 8 * RUN ? ROW_LANES : 4, rest = count % width;
    double lanes[ROW_LANES], product = *mantissa;
    int64_t powers[ROW_LANES] = {0}, power = *exponent;
    for (int i = 0; i < width; i++)
        lanes[i] = 1;
    multiply_across(lanes, powers, width, x, count / width, width);
    for (int i = 0; i < width; i++) {
        product *= lanes[i] * (i < rest ? split(x[count - rest + i], &power) : 1);
        power += powers[i];
    }
    *mantissa = split(product, &power);
    *exponent = power;
}

static inline void rescale(double z[2], int64_t *exponent)
{
    const double size = fabs(z[0]) > fabs(z[1]) ? fabs(z[0]) : fabs(z[1]);
    if ((size < SAFE_SIZE && size > 1 / SAFE_SIZE) || size == 0 || !isfinite(size))
        return;
    const int own = ilogb(size);
    z[0] = scalbn(z[0], -own);
    z[1] = scalbn(z[1], -own);
    *exponent += own;
}

static inline void multiply_complex(double z[2], int64_t *exponent, const double *factor)
{
    double x[] = {factor[0], factor[1]};
    rescale(x, exponent);
    const double real = z[0] * x[0] - z[1] * x[1];
    z[1] = z[0] * x[1] + z[1] * x[0];
    z[0] = real;
    rescale(z, exponent);
}

static bool take(const lad_cpu_group *g, const lad_cpu_terms *t, void *state)
{
    double *mantissas = state;
    int64_t *exponents = exponents_of(g, state);
    const double *x = t->data;
    if (g->dtype == LAD_C128) {
        const int64_t term_step = t->across ? t->stride : 1, result_step = t->across ? 1 : t->stride;
        for (int64_t term = 0; term < t->count; term++)
            for (int64_t i = 0; i < g->width; i++)
                multiply_complex(&mantissas[2 * i], &exponents[i],
                                 &x[2 * (term * term_step + i * result_step)]);
    } else if (t->across) {
        multiply_across(mantissas, exponents, g->width, x, t->count, t->stride);
    } else {
        for (int64_t i = 0; i < g->width; i++)
            multiply_row(&mantissas[i], &exponents[i], x + i * t->stride, t->count);
    }
    return false;
}

static void start(const lad_cpu_group *g, void *state)
{
    for (int64_t i = 0; i < 2 * g->width; i++)
        ((double *)state)[i] = g->dtype == LAD_F64 || i % 2 == 0;
    memset(exponents_of(g, state), 0, (size_t)g->width * sizeof(int64_t));
}

static void join(const lad_cpu_group *g, void *state, const void *later)
{
    take(g, &(lad_cpu_terms){.data = later, .count = 1, .across = true}, state);
    for (int64_t i = 0; i < g->width; i++)
        exponents_of(g, state)[i] += exponents_of(g, later)[i];
}

static double scaled(double mantissa, int64_t exponent)
{
    if (exponent <= -1023 || exponent > 1023)
        return scalbn(mantissa, (int)(exponent < 0 ? -lad_least(-exponent, FAR_EXPONENT)
                                                   : lad_least(exponent, FAR_EXPONENT)));
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return mantissa * power;
}

static void finish(lad_cpu_group *g, void *results)
{
    lad_cpu_state state;
    g->total(g, &state);
    const int shift = g->dtype == LAD_C128;
    for (int64_t i = 0; i < g->width << shift; i++)
        ((double *)results)[i] = scaled(state.reals[i], exponents_of(g, &state)[i >> shift]);
}

const lad_cpu_reducer lad_cpu_products = {start, take, join, finish, .least_row = 32};
