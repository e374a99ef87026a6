/* FUSED_EXPM, with one matrix in each lane. A complex matrix is two planes: its real and its imaginary parts.
 * A matrix that lies by rows is taken for its transpose. */
#ifndef LAD_BACKENDS_CPU_SMALL_EXPONENTIAL_H
#define LAD_BACKENDS_CPU_SMALL_EXPONENTIAL_H

#include "backends/cpu/small/scalar.h"
#include "backends/exponential.h"

#include <complex.h>

#define EXPM_METHOD lad_expm_method_for(LANE_BITS == 32)
#define EXPM_PLANE (LAD_SMALL_MAX_EXPM_ORDER * LAD_SMALL_MAX_EXPM_ORDER)
/* A product is made so many columns at a time, in tiles of so many rows. */
#define EXPM_COLUMNS (LANE_BYTES == 64 ? 4 : 2)
#define EXPM_ROWS 4

typedef struct expm_group {
    mask is_triangular;
    /* Each has room for a tile to read past its last row. */
    vec powers[LAD_EXPM_POWERS][2 * EXPM_PLANE + EXPM_ROWS], sum[2 * EXPM_PLANE + EXPM_ROWS];
    ptrdiff_t n, parts, plane; /* plane is n n */
    const real *in[LANES];
    int squarings[LANES];
} expm_group;

/* Columns of a product. Their rows are whole tiles. */
typedef vec expm_strip[EXPM_COLUMNS][LAD_SMALL_MAX_EXPM_ORDER];

/* c = c + a b or c - a b, for one plane of each, and b's columns from `left` on. */
INLINE void expm_accumulate(ptrdiff_t n, expm_strip c, bool fresh, bool subtracts, const vec *a, const vec *b,
                            ptrdiff_t left)
{
    const vec *columns[EXPM_COLUMNS];
    UNROLLED
    for (int j = 0; j < EXPM_COLUMNS; j++)
        columns[j] = b + lesser(left + j, n - 1) * n;
    for (ptrdiff_t top = 0; top < n; top += EXPM_ROWS) {
        vec sums[EXPM_COLUMNS * EXPM_ROWS];
        UNROLLED
        for (int s = 0; s < EXPM_COLUMNS * EXPM_ROWS; s++)
            sums[s] = fresh ? splat(0) : c[s / EXPM_ROWS][top + s % EXPM_ROWS];
        for (ptrdiff_t k = 0; k < n; k++) {
            UNROLLED
            for (int s = 0; s < EXPM_COLUMNS * EXPM_ROWS; s++) {
                const vec term = a[k * n + top + s % EXPM_ROWS] * columns[s / EXPM_ROWS][k];
                sums[s] = subtracts ? sums[s] - term : sums[s] + term;
            }
        }
        UNROLLED
        for (int s = 0; s < EXPM_COLUMNS * EXPM_ROWS; s++)
            c[s / EXPM_ROWS][top + s % EXPM_ROWS] = sums[s];
    }
}

/* c = a b in the lanes that are `wanted`, and b in the others. c may be b. */
OUTLINE void expm_multiply(const expm_group *g, vec *c, const vec *a, const vec *b, mask wanted)
{
    const ptrdiff_t n = g->n, plane = g->plane;
    for (ptrdiff_t left = 0; left < n; left += EXPM_COLUMNS) {
        expm_strip strips[2];
        for (ptrdiff_t part = 0; part < g->parts; part++)
            expm_accumulate(n, strips[part], true, false, a, b + part * plane, left);
        if (g->parts == 2) {
            expm_accumulate(n, strips[0], false, true, a + plane, b + plane, left);
            expm_accumulate(n, strips[1], false, false, a + plane, b, left);
        }
        for (ptrdiff_t part = 0; part < g->parts; part++)
            for (ptrdiff_t j = left; j < lesser(left + EXPM_COLUMNS, n); j++)
                for (ptrdiff_t i = 0, at = part * plane + j * n; i < n; i++, at++)
                    c[at] = pick(wanted, strips[part][j - left][i], b[at]);
    }
}

/* Of a complex entry it is up to 1.09 times the modulus, and never less. */
INLINE vec expm_size(const expm_group *g, const vec *entry)
{
    const vec re = magnitude(*entry);
    if (g->parts == 1)
        return re;
    const vec im = magnitude(entry[g->plane]);
    return pick(re > im, re + im * (real)0.415, im + re * (real)0.415);
}

/* Multiplies the row of weights by the moduli of a. Gives its largest entry, by which it is then divided. */
OUTLINE vec expm_weigh(const expm_group *g, const vec *a, vec *weights)
{
    vec sums[LAD_SMALL_MAX_EXPM_ORDER], most = splat(LEAST_NORMAL);
    for (ptrdiff_t j = 0; j < g->n; j++) {
        vec sum = splat(0);
        for (ptrdiff_t i = 0; i < g->n; i++)
            sum += weights[i] * expm_size(g, &a[j * g->n + i]);
        sums[j] = sum;
        most = higher(sum, most);
    }
    const vec inverse = 1 / most;
    for (ptrdiff_t j = 0; j < g->n; j++)
        weights[j] = sums[j] * inverse;
    return most;
}

/* Of positive normal numbers, to within 0.008. Infinity counts as the next power of 2. */
INLINE vec rough_log2(vec x)
{
    const int digits = (LANE_BITS == 32 ? FLT_MANT_DIG : DBL_MANT_DIG) - 1;
    const mask bits = (mask)x - (mask)splat(1), fraction = bits & (((whole)1 << digits) - 1);
    const vec f = (vec)(fraction | (mask)splat(1)) - 1;
    return __builtin_convertvector(bits >> digits, vec) + f + (real)0.3466 * f * (1 - f);
}

/* The logarithm of the 1-norm. Leaves the weights for the next power. */
OUTLINE vec expm_log_norm(const expm_group *g, const vec *a, vec *weights)
{
    for (ptrdiff_t i = 0; i < g->n; i++)
        weights[i] = splat(1);
    return rough_log2(expm_weigh(g, a, weights));
}

OUTLINE void expm_scale(const expm_group *g, vec *a, vec factor)
{
    for (ptrdiff_t at = 0; at < g->parts * g->plane; at++)
        a[at] *= factor;
}

/* The lanes that are finite. */
OUTLINE mask expm_screen(const expm_group *g, const vec *a)
{
    mask is_finite = ~(mask){0};
    for (ptrdiff_t at = 0; at < g->parts * g->plane; at++)
        is_finite &= magnitude(a[at]) < (real)INFINITY;
    return is_finite;
}

/* Sets is_triangular, and gives the lanes that are diagonal. */
static mask expm_classify(expm_group *g)
{
    mask is_upper = ~(mask){0}, is_lower = is_upper;
    for (const vec *a = g->powers[0]; a < g->powers[0] + g->parts * g->plane; a += g->plane) {
        for (ptrdiff_t j = 0; j < g->n; j++) {
            for (ptrdiff_t i = 0; i < j; i++) {
                is_lower &= a[j * g->n + i] == 0;
                is_upper &= a[i * g->n + j] == 0;
            }
        }
    }
    g->is_triangular = is_upper | is_lower;
    return is_upper & is_lower;
}

/* Makes the scaled powers, and sets the squarings. Lanes that are `idle` get zeros and none. */
static void expm_make_powers(expm_group *g, mask idle)
{
    const lad_expm_method method = EXPM_METHOD;
    vec weights[LAD_SMALL_MAX_EXPM_ORDER], norms[LAD_EXPM_POWERS], factor = splat(1);
    int halvings[LANES];
    for (ptrdiff_t at = 0; at < g->parts * g->plane; at++)
        g->powers[0][at] = pick(idle, splat(0), g->powers[0][at]);
    norms[0] = expm_log_norm(g, g->powers[0], weights);
    for (int lane = 0; lane < LANES; lane++) {
        halvings[lane] = (int)greater((int)norms[0][lane] + 1 - method.range, 0);
        factor[lane] = halvings[lane] ? (real)ldexp(1, -halvings[lane]) : 1;
        norms[0][lane] -= (real)halvings[lane];
    }
    if (!in_every_lane(factor == 1))
        expm_scale(g, g->powers[0], factor);
    for (int r = 1; r < LAD_EXPM_POWERS; r++) {
        expm_multiply(g, g->powers[r], g->powers[0], g->powers[r - 1], ~(mask){0});
        norms[r] = expm_log_norm(g, g->powers[r], weights);
    }
    const vec *last = g->powers[LAD_EXPM_POWERS - 1];
    vec bound = norms[LAD_EXPM_POWERS - 1];
    for (int block = 1; block < method.blocks; block++)
        bound += rough_log2(expm_weigh(g, last, weights));
    const real degree = (real)(LAD_EXPM_POWERS * method.blocks);
    vec rate = (bound + rough_log2(expm_weigh(g, last, weights))) / (degree + LAD_EXPM_POWERS);
    for (int r = 0; r < LAD_EXPM_POWERS; r++)
        rate = higher(rate, (bound + norms[r] - norms[0]) / (degree + (real)r));
    rate -= (real)log2(method.reach[method.blocks]);
    for (int lane = 0; lane < LANES; lane++) {
        const int more = (int)greater((int)ceil(rate[lane]), -lesser(halvings[lane], method.range));
        g->squarings[lane] = halvings[lane] + more;
        factor[lane] = (real)ldexp(1, -more);
    }
    vec raised = factor;
    for (int r = 0; r < LAD_EXPM_POWERS; r++, raised *= factor)
        expm_scale(g, g->powers[r], raised);
}

static void expm_sum_series(expm_group *g)
{
    for (int blocks = EXPM_METHOD.blocks, block = blocks - 1; block >= 0; block--) {
        if (block < blocks - 1)
            expm_multiply(g, g->sum, g->powers[LAD_EXPM_POWERS - 1], g->sum, ~(mask){0});
        real c[LAD_EXPM_POWERS];
        for (int r = 0; r < LAD_EXPM_POWERS; r++)
            c[r] = (real)lad_expm_coefficient(LAD_EXPM_POWERS * block + r + 1);
        for (ptrdiff_t at = 0; at < g->parts * g->plane; at++) {
            vec sum = block < blocks - 1 ? g->sum[at] : splat(0);
            UNROLLED
            for (int r = LAD_EXPM_POWERS - 1; r >= 0; r--)
                sum += c[r] * g->powers[r][at];
            g->sum[at] = sum;
        }
    }
    for (ptrdiff_t i = 0; i < g->n; i++)
        g->sum[i * (g->n + 1)] += 1;
}

INLINE double complex expm_given(const expm_group *g, int lane, ptrdiff_t at, double scale)
{
    const real *entry = g->in[lane] + at * g->parts;
    return __builtin_complex(scale * entry[0], g->parts == 2 ? scale * entry[1] : 0);
}

INLINE void expm_put(const expm_group *g, vec *e, int lane, ptrdiff_t at, double complex z)
{
    e[at][lane] = (real)creal(z);
    if (g->parts == 2)
        e[g->plane + at][lane] = (real)cimag(z);
}

/* (exp(z) - 1) / z, for a real part that is not positive. */
static double complex exp_slope(double complex z)
{
    const double re = creal(z), im = cimag(z), less_one = expm1(re);
    if (im == 0)
        return re == 0 ? 1 : less_one / re;
    const double half = sin(im / 2);
    return __builtin_complex(less_one * cos(im) - 2 * half * half, (less_one + 1) * sin(im)) / z;
}

/* Puts the closed forms into e, the exponential of a triangular lane's matrix times `scale`. */
OUTLINE void expm_mend(const expm_group *g, vec *e, int lane, double scale)
{
    double complex before = 0, exp_before = 0;
    for (ptrdiff_t i = 0, at = 0; i < g->n; i++, at += g->n + 1) {
        const double complex own = expm_given(g, lane, at, scale),
                             exp_own = cimag(own) == 0 ? exp(creal(own)) : cexp(own);
        expm_put(g, e, lane, at, exp_own);
        for (int side = 0; i > 0 && side < 2; side++) {
            const ptrdiff_t beside = at - (side ? g->n : 1);
            const double complex entry = expm_given(g, lane, beside, scale);
            const bool rises = creal(own) > creal(before);
            if (entry != 0)
                expm_put(g, e, lane, beside,
                         entry * exp_slope(rises ? before - own : own - before) *
                             (rises ? exp_own : exp_before));
        }
        before = own;
        exp_before = exp_own;
    }
}

/* Gives the place of the result. */
static const vec *expm_square(expm_group *g, int lanes)
{
    vec *now = g->sum, *next = g->powers[0];
    for (int done = 0;; done++) {
        mask wanted = {0};
        for (int lane = 0; lane < lanes; lane++) {
            if (g->is_triangular[lane] && done <= g->squarings[lane])
                expm_mend(g, now, lane, ldexp(1, done - g->squarings[lane]));
            wanted[lane] = -(whole)(done < g->squarings[lane]);
        }
        if (in_every_lane(~wanted))
            return now;
        expm_multiply(g, next, now, now, wanted);
        vec *const held = now;
        now = next;
        next = held;
    }
}

OUTLINE void expm_groups(const lad_fused_args *args, int64_t first, int64_t end, ptrdiff_t parts)
{
    expm_group g;
    const ptrdiff_t n = g.n = args->m, plane = g.plane = n * n;
    g.parts = parts;
    for (int r = 0; r <= LAD_EXPM_POWERS; r++)
        memset((r < LAD_EXPM_POWERS ? g.powers[r] : g.sum) + parts * plane, 0, EXPM_ROWS * sizeof(vec));
    const ptrdiff_t down = args->a.by_rows == args->out.by_rows ? 1 : n, across = n + 1 - down;
    for (; first < end; first += LANES) {
        const int lanes = (int)lesser(end - first, LANES);
        for (int lane = 0; lane < LANES; lane++)
            g.in[lane] =
                (const real *)args->a.data + (first + lesser(lane, lanes - 1)) * args->a.stride * parts;
        for (ptrdiff_t part = 0; part < parts; part++) {
            for (ptrdiff_t at = 0; at < plane; at++) {
                vec entry = {0};
                UNROLLED
                for (int lane = 0; lane < LANES; lane++)
                    entry[lane] = g.in[lane][at * parts + part];
                g.powers[0][part * plane + at] = entry;
            }
        }
        mask is_finite = expm_screen(&g, g.powers[0]);
        expm_make_powers(&g, expm_classify(&g) | ~is_finite);
        expm_sum_series(&g);
        const vec *e = expm_square(&g, lanes);
        is_finite &= expm_screen(&g, e);
        for (int lane = 0; lane < lanes; lane++) {
            const bool is_good = is_finite[lane];
            real *out = (real *)args->out.data + (first + lane) * plane * parts;
            args->info[first + lane] = is_good ? 0 : LAD_INFO_NOT_FINITE;
            for (ptrdiff_t part = 0; part < parts; part++)
                for (ptrdiff_t j = 0; j < n; j++)
                    for (ptrdiff_t i = 0; i < n; i++)
                        out[(j * across + i * down) * parts + part] =
                            is_good ? e[part * plane + j * n + i][lane] : (real)NAN;
        }
    }
}

static void real_expm(const lad_fused_args *args, int64_t first, int64_t end)
{
    expm_groups(args, first, end, 1);
}

static void complex_expm(const lad_fused_args *args, int64_t first, int64_t end)
{
    expm_groups(args, first, end, 2);
}

#endif
