/* FUSED_EXPM, with one matrix in each lane. A matrix that lies by rows is taken for its transpose. */
#ifndef LAD_BACKENDS_CPU_SMALL_EXPONENTIAL_H
#define LAD_BACKENDS_CPU_SMALL_EXPONENTIAL_H

#include "backends/cpu/small/image.h"
#include "backends/exponential.h"

#include <complex.h>

#define EXPM_METHOD lad_expm_method_for(LANE_BITS == 32)
#define EXPM_SIZE (LAD_SMALL_MAX_EXPM_ORDER * LAD_SMALL_MAX_EXPM_ORDER)
/* A product is made so many columns at a time, in tiles of so many rows. */
#define EXPM_COLUMNS (LANE_BYTES == 64 ? 4 : 2)
#define EXPM_ROWS (4 / PARTS)

typedef struct expm_group {
    mask is_triangular;
    /* Each has room for a tile to read past its last row. */
    num powers[LAD_EXPM_POWERS][EXPM_SIZE + EXPM_ROWS], sum[EXPM_SIZE + EXPM_ROWS];
    ptrdiff_t n, size; /* n n */
    real *in[LANES];
    int squarings[LANES];
} expm_group;

/* c = a b in the lanes that are `wanted`, and b in the others. c may be b. */
OUTLINE void expm_multiply(const expm_group *g, num *c, const num *a, const num *b, mask wanted)
{
    const ptrdiff_t n = g->n;
    for (ptrdiff_t left = 0; left < n; left += EXPM_COLUMNS) {
        num strip[EXPM_COLUMNS][LAD_SMALL_MAX_EXPM_ORDER]; /* its rows are whole tiles */
        const num *columns[EXPM_COLUMNS];
        UNROLLED
        for (int j = 0; j < EXPM_COLUMNS; j++)
            columns[j] = b + lesser(left + j, n - 1) * n;
        for (ptrdiff_t top = 0; top < n; top += EXPM_ROWS) {
            num sums[EXPM_COLUMNS * EXPM_ROWS];
            UNROLLED
            for (int s = 0; s < EXPM_COLUMNS * EXPM_ROWS; s++)
                sums[s] = ZERO;
            for (ptrdiff_t k = 0; k < n; k++) {
                UNROLLED
                for (int s = 0; s < EXPM_COLUMNS * EXPM_ROWS; s++)
                    sums[s] =
                        plus_product(sums[s], a[k * n + top + s % EXPM_ROWS], columns[s / EXPM_ROWS][k]);
            }
            UNROLLED
            for (int s = 0; s < EXPM_COLUMNS * EXPM_ROWS; s++)
                strip[s / EXPM_ROWS][top + s % EXPM_ROWS] = sums[s];
        }
        for (ptrdiff_t j = left; j < lesser(left + EXPM_COLUMNS, n); j++)
            for (ptrdiff_t i = 0; i < n; i++)
                c[j * n + i] = choose(wanted, strip[j - left][i], b[j * n + i]);
    }
}

/* Of a complex entry it is up to 1.09 times the modulus, and never less. */
INLINE vec expm_size(num entry)
{
    if (!LANE_COMPLEX)
        return size_of(entry);
    const vec re = magnitude(RE(entry)), im = magnitude(IM(entry));
    return pick(re > im, re + im * (real)0.415, im + re * (real)0.415);
}

/* Multiplies the row of weights by the moduli of a. Gives its largest entry, by which it is then divided. */
OUTLINE vec expm_weigh(const expm_group *g, const num *a, vec *weights)
{
    vec sums[LAD_SMALL_MAX_EXPM_ORDER], most = splat(LEAST_NORMAL);
    for (ptrdiff_t j = 0; j < g->n; j++) {
        vec sum = splat(0);
        for (ptrdiff_t i = 0; i < g->n; i++)
            sum += weights[i] * expm_size(a[j * g->n + i]);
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
OUTLINE vec expm_log_norm(const expm_group *g, const num *a, vec *weights)
{
    for (ptrdiff_t i = 0; i < g->n; i++)
        weights[i] = splat(1);
    return rough_log2(expm_weigh(g, a, weights));
}

OUTLINE void expm_scale(const expm_group *g, num *a, vec factor)
{
    for (ptrdiff_t at = 0; at < g->size; at++)
        a[at] = scaled(a[at], factor);
}

/* The lanes that are finite. */
OUTLINE mask expm_screen(const expm_group *g, const num *a)
{
    mask is_finite = ~(mask){0};
    for (ptrdiff_t at = 0; at < g->size; at++)
        is_finite &= (magnitude(RE(a[at])) < (real)INFINITY) & (magnitude(IM(a[at])) < (real)INFINITY);
    return is_finite;
}

/* Sets is_triangular, and gives the lanes that are diagonal. */
static mask expm_classify(expm_group *g)
{
    mask is_upper = ~(mask){0}, is_lower = is_upper;
    for (ptrdiff_t j = 0; j < g->n; j++) {
        for (ptrdiff_t i = 0; i < j; i++) {
            is_lower &= is_zero(g->powers[0][j * g->n + i]);
            is_upper &= is_zero(g->powers[0][i * g->n + j]);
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
    for (ptrdiff_t at = 0; at < g->size; at++)
        g->powers[0][at] = choose(idle, ZERO, g->powers[0][at]);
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
    const num *last = g->powers[LAD_EXPM_POWERS - 1];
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
        for (ptrdiff_t at = 0; at < g->size; at++) {
            num sum = block < blocks - 1 ? g->sum[at] : ZERO;
            UNROLLED
            for (int r = LAD_EXPM_POWERS - 1; r >= 0; r--)
                sum = plus_scaled(sum, g->powers[r][at], splat(c[r]));
            g->sum[at] = sum;
        }
    }
    for (ptrdiff_t i = 0; i < g->n; i++)
        g->sum[i * (g->n + 1)] = plus(g->sum[i * (g->n + 1)], ONE);
}

INLINE double complex expm_given(const expm_group *g, int lane, ptrdiff_t at, double scale)
{
    const real *entry = g->in[lane] + at * PARTS;
    return __builtin_complex(scale * entry[0], LANE_COMPLEX ? scale * entry[1] : 0);
}

INLINE void expm_put(num *e, int lane, ptrdiff_t at, double complex z)
{
    for (int part = 0; part < PARTS; part++)
        ((vec *)&e[at])[part][lane] = (real)(part ? cimag(z) : creal(z));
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
OUTLINE void expm_mend(const expm_group *g, num *e, int lane, double scale)
{
    double complex before = 0, exp_before = 0;
    for (ptrdiff_t i = 0, at = 0; i < g->n; i++, at += g->n + 1) {
        const double complex own = expm_given(g, lane, at, scale),
                             exp_own = cimag(own) == 0 ? exp(creal(own)) : cexp(own);
        expm_put(e, lane, at, exp_own);
        for (int side = 0; i > 0 && side < 2; side++) {
            const ptrdiff_t beside = at - (side ? g->n : 1);
            const double complex entry = expm_given(g, lane, beside, scale);
            const bool rises = creal(own) > creal(before);
            if (entry != 0)
                expm_put(e, lane, beside,
                         entry * exp_slope(rises ? before - own : own - before) *
                             (rises ? exp_own : exp_before));
        }
        before = own;
        exp_before = exp_own;
    }
}

/* Gives the place of the result. The spare lanes, which repeat the last matrix, must get its bits too. */
static const num *expm_square(expm_group *g)
{
    num *now = g->sum, *next = g->powers[0];
    for (int done = 0;; done++) {
        mask wanted = {0};
        for (int lane = 0; lane < LANES; lane++) {
            if (g->is_triangular[lane] && done <= g->squarings[lane])
                expm_mend(g, now, lane, ldexp(1, done - g->squarings[lane]));
            wanted[lane] = -(whole)(done < g->squarings[lane]);
        }
        if (in_every_lane(~wanted))
            return now;
        expm_multiply(g, next, now, now, wanted);
        num *const held = now;
        now = next;
        next = held;
    }
}

OUTLINE void expm_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    expm_group g;
    const ptrdiff_t n = g.n = args->m, size = g.size = n * n;
    for (int r = 0; r <= LAD_EXPM_POWERS; r++)
        memset((r < LAD_EXPM_POWERS ? g.powers[r] : g.sum) + size, 0, EXPM_ROWS * sizeof(num));
    /* Each matrix moves as one column, which leaves no gaps in its image. */
    const route in = route_of((lad_packed){.data = args->a.data, .stride = args->a.stride}, size, 1,
                              LAD_PART_ALL, g.powers[0]),
                out = route_of((lad_packed){.data = args->out.data, .stride = size}, size, 1, LAD_PART_ALL,
                               g.powers[1]);
    const ptrdiff_t down = args->a.by_rows == args->out.by_rows ? 1 : n, across = n + 1 - down;
    lookahead none = {0};
    for (; first < end; first += LANES) {
        const lane_group group = group_at(first, end);
        find_matrices(g.in, in.data, in.stride * PARTS, group);
        gather(&in, group, &none);
        mask is_good = expm_screen(&g, g.powers[0]);
        expm_make_powers(&g, expm_classify(&g) | ~is_good);
        expm_sum_series(&g);
        const num *e = expm_square(&g);
        is_good &= expm_screen(&g, e);
        for (ptrdiff_t j = 0; j < n; j++)
            for (ptrdiff_t i = 0; i < n; i++)
                g.powers[1][j * across + i * down] = choose(is_good, e[j * n + i], constant(NAN, NAN));
        scatter(&out, group, &none);
        for (ptrdiff_t lane = 0; lane < group.count; lane++)
            args->info[first + lane] = is_good[lane] ? 0 : LAD_INFO_NOT_FINITE;
    }
}

#endif
