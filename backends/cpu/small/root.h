/* Square roots by the Schur method, with a matrix in each lane.
 *
 * The arithmetic is complex and in double precision whatever the dtype, so that one kind of step serves every
 * matrix. Each lane deflates at its own pace, and in the rows that it has finished its rotations change
 * nothing. A matrix whose branch or singularity rounding might decide is left for a retry. */
#ifndef LAD_BACKENDS_CPU_SMALL_ROOT_H
#define LAD_BACKENDS_CPU_SMALL_ROOT_H

#include "backends/cpu/small/scalar.h"

#define ROOT_ORDER LAD_SMALL_MAX_ROOT_ORDER
/* For one eigenvalue. The sweep at the half has another shift, to break a cycle. */
#define MOST_SWEEPS 24
/* These are for a matrix whose largest entry is between 1 and 4. */
#define LEAST_EIGENVALUE 0x1p-20
#define NEAR_THE_AXIS 0x1p-12
/* Dropping imaginary parts of this relative size adds their square to the residual. */
#define SPURIOUS_IMAGINARY 0x1p-30

/* Squares stay in range here, so one real division will do. */
INLINE num over(num a, num b)
{
    return scaled(product_of(a, conjugate(b)), 1 / squared(b));
}

INLINE num negated_if(mask where, num a)
{
    return choose(where, negated(a), a);
}

INLINE num complex_root(num a)
{
    const vec large = root((root(squared(a)) + magnitude(a.re)) / 2);
    const vec small = a.im / higher(2 * large, splat(LEAST_NORMAL));
    return choose(a.re >= 0, (num){large, small}, (num){magnitude(small), pick(a.im < 0, -large, large)});
}

/* The unitary matrix [c s; -conj(s) c]. */
typedef struct rotation {
    vec c;
    num s;
} rotation;

/* The one that turns (f, g) into (r, 0), or the identity if g's square is no more than `negligible`. */
INLINE rotation rotation_of(num f, num g, vec negligible)
{
    const vec ff = squared(f), gg = squared(g), zero = {0}, one = splat(1);
    const mask rests = ~(gg > negligible), swaps = ff < negligible * negligible;
    const vec t = 1 / root(pick(rests | swaps, one, ff * (ff + gg)));
    const num s = choose(swaps, (num){one, zero}, scaled(product_of(f, conjugate(g)), t));
    return (rotation){pick(rests, one, pick(swaps, zero, ff * t)), choose(rests, (num){zero, zero}, s)};
}

INLINE void rotate(rotation g, num *x, num *y, ptrdiff_t count, ptrdiff_t step)
{
    const num back = {-g.s.re, g.s.im};
    for (ptrdiff_t i = 0; i < count * step; i += step) {
        const num u = x[i], v = y[i];
        x[i] = plus_product(scaled(u, g.c), g.s, v);
        y[i] = plus_product(scaled(v, g.c), back, u);
    }
}

/* The matrices are z t z^H times `scale`. Columns are an odd distance apart, for the cache's sake. */
typedef struct schur_lanes {
    ptrdiff_t n, ld;
    vec scale, negligible;
    mask fails, negative;
    num t[ROOT_ORDER * (ROOT_ORDER + 1)], z[ROOT_ORDER * (ROOT_ORDER + 1)];
} schur_lanes;

#define T_AT(s, i, j) ((s)->t[(i) + (j) * (s)->ld])

/* Makes entry (k + 1, column) zero, by a rotation of rows k and k + 1. */
INLINE rotation eliminate_entry(schur_lanes *s, ptrdiff_t k, ptrdiff_t column)
{
    const rotation g = rotation_of(T_AT(s, k, column), T_AT(s, k + 1, column), s->negligible);
    rotate(g, &T_AT(s, k, column), &T_AT(s, k + 1, column), s->n - column, s->ld);
    T_AT(s, k + 1, column) = ZERO;
    return g;
}

/* Completes the similarity, in the first `rows` of t and in z. */
INLINE void rotate_columns(schur_lanes *s, rotation g, ptrdiff_t k, ptrdiff_t rows)
{
    g.s = conjugate(g.s);
    rotate(g, &T_AT(s, 0, k), &T_AT(s, 0, k + 1), rows, 1);
    rotate(g, &s->z[k * s->ld], &s->z[(k + 1) * s->ld], s->n, 1);
}

/* The last 2 x 2 block of what each lane has yet to make triangular. */
typedef struct lane_corner {
    vec row; /* its last, or 0 if the lane has finished */
    vec sweeps;
    num a, b, c, d;
} lane_corner;

/* Moves each lane's corner up past the rows that have converged. */
INLINE void deflate(schur_lanes *s, ptrdiff_t last, lane_corner *at)
{
    for (ptrdiff_t k = last; k > 0 && !in_every_lane(at->row > (real)k); k--) {
        const mask is_here = at->row == (real)k;
        const mask moves = is_here & (squared(T_AT(s, k, k - 1)) <= s->negligible);
        at->a = choose(is_here, T_AT(s, k - 1, k - 1), at->a);
        at->b = choose(is_here, T_AT(s, k - 1, k), at->b);
        at->c = choose(is_here, T_AT(s, k, k - 1), at->c);
        at->d = choose(is_here, T_AT(s, k, k), at->d);
        at->row = pick(moves, at->row - 1, at->row);
        at->sweeps = pick(moves, (vec){0}, at->sweeps);
    }
}

/* Wilkinson's: the corner's eigenvalue that is nearer its last entry. */
INLINE num shift_for(const lane_corner *at, vec negligible)
{
    const num bc = product_of(at->b, at->c), half = scaled(minus(at->a, at->d), splat(0.5));
    const num r = complex_root(plus_product(bc, half, half));
    const num divisor = plus(half, negated_if(half.re * r.re + half.im * r.im < 0, r));
    const num shift =
        choose(squared(divisor) > negligible * negligible, minus(at->d, over(bc, divisor)), at->d);
    const num aside = plus_product(shift, (num){splat(0.6), splat(0.4)}, at->c);
    return choose(at->sweeps == (real)MOST_SWEEPS / 2, aside, shift);
}

INLINE void shift_diagonal(schur_lanes *s, ptrdiff_t last, vec rows, num shift)
{
    for (ptrdiff_t k = 0; k <= last; k++)
        T_AT(s, k, k) = choose((rows >= (real)k) & (rows > 0), plus(T_AT(s, k, k), shift), T_AT(s, k, k));
}

/* One step of QR with an explicit shift, which unlike a bulge passes a zero on the subdiagonal. */
INLINE void shifted_step(schur_lanes *s, ptrdiff_t last, vec rows, num shift)
{
    rotation turns[ROOT_ORDER];
    shift_diagonal(s, last, rows, negated(shift));
    for (ptrdiff_t k = 0; k < last; k++)
        turns[k] = eliminate_entry(s, k, k);
    for (ptrdiff_t k = 0; k < last; k++)
        rotate_columns(s, turns[k], k, k + 2);
    shift_diagonal(s, last, rows, shift);
}

OUTLINE void triangularize_lanes(schur_lanes *s)
{
    for (ptrdiff_t column = 0; column + 2 < s->n; column++)
        for (ptrdiff_t k = s->n - 2; k > column; k--)
            rotate_columns(s, eliminate_entry(s, k, column), k, s->n);
    lane_corner at = {.row = splat((real)(s->n - 1))};
    for (ptrdiff_t last = s->n - 1;; at.sweeps += 1) {
        deflate(s, last, &at);
        s->fails |= (at.row > 0) & (at.sweeps >= MOST_SWEEPS);
        at.row = pick(s->fails, (vec){0}, at.row);
        while (last > 0 && in_every_lane(at.row < (real)last))
            last--;
        if (last == 0)
            return;
        shifted_step(s, last, at.row, shift_for(&at, s->negligible));
    }
}

/* The diagonal's roots. An eigenvalue of a real matrix that is near the negative axis, and has no neighbour
 * that could be its conjugate, lies on that axis. */
INLINE void root_eigenvalues(schur_lanes *s, bool is_complex)
{
    num roots[ROOT_ORDER];
    for (ptrdiff_t i = 0; i < s->n; i++) {
        const num value = T_AT(s, i, i);
        const mask is_near = (value.re < 0) & (magnitude(value.im) < NEAR_THE_AXIS);
        s->fails |= ~(squared(value) > LEAST_EIGENVALUE * LEAST_EIGENVALUE);
        if (is_complex)
            s->fails |= is_near;
        for (ptrdiff_t j = 0; j < s->n; j++)
            if (j != i)
                s->fails |=
                    is_near & (squared(minus(value, T_AT(s, j, j))) < 16 * NEAR_THE_AXIS * NEAR_THE_AXIS);
        s->negative |= is_near;
        roots[i] = negated_if(is_near & (value.im < 0), complex_root(value));
    }
    for (ptrdiff_t i = 0; i < s->n; i++)
        T_AT(s, i, i) = roots[i];
}

/* t = z sqrt(t) z^H. */
OUTLINE void root_lanes(schur_lanes *s, bool is_complex)
{
    const ptrdiff_t n = s->n, ld = s->ld;
    num half[ROOT_ORDER * (ROOT_ORDER + 1)];
    root_eigenvalues(s, is_complex);
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = j - 1; i >= 0; i--) {
            const num u = T_AT(s, i, j) = over(T_AT(s, i, j), plus(T_AT(s, i, i), T_AT(s, j, j)));
            for (ptrdiff_t k = 0; k < i; k++)
                T_AT(s, k, j) = minus_product(T_AT(s, k, j), T_AT(s, k, i), u);
        }
        for (ptrdiff_t i = 0; i < n; i++) {
            num sum = ZERO;
            for (ptrdiff_t k = 0; k <= j; k++)
                sum = plus_product(sum, s->z[i + k * ld], T_AT(s, k, j));
            half[i + j * ld] = sum;
        }
    }
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = 0; i < n; i++) {
            num sum = ZERO;
            for (ptrdiff_t k = 0; k < n; k++)
                sum = plus_product(sum, half[i + k * ld], conjugate(s->z[j + k * ld]));
            T_AT(s, i, j) = sum;
        }
    }
}

INLINE ptrdiff_t element_of(lad_packed operand, int64_t index, ptrdiff_t n, ptrdiff_t i, ptrdiff_t j)
{
    return index * operand.stride + (operand.by_rows ? i * n + j : i + j * n);
}

/* The last matrix fills the spare lanes too. Each is divided by a power of 4, whose root is exact. */
OUTLINE void load_lanes(schur_lanes *s, const lad_call *call, int64_t first, ptrdiff_t count)
{
    const lad_packed a = call->fused->a;
    const bool single = lad_dtype_real(call->dtype) == LAD_F32;
    const ptrdiff_t n = s->n, parts = call->dtype == lad_dtype_real(call->dtype) ? 1 : 2;
    for (ptrdiff_t lane = 0; lane < LANES; lane++) {
        for (ptrdiff_t j = 0; j < n; j++) {
            for (ptrdiff_t i = 0; i < n; i++) {
                const ptrdiff_t at = parts * element_of(a, first + lesser(lane, count - 1), n, i, j);
                T_AT(s, i, j).re[lane] = single ? ((float *)a.data)[at] : ((double *)a.data)[at];
                T_AT(s, i, j).im[lane] = parts == 1 ? 0
                                         : single   ? ((float *)a.data)[at + 1]
                                                    : ((double *)a.data)[at + 1];
            }
        }
    }
    vec largest = {0}, poison = {0};
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = 0; i < n; i++) {
            const vec size = size_of(T_AT(s, i, j));
            largest = higher(largest, size);
            poison += 0 * size;
        }
    }
    s->fails = ~has_reciprocal(largest + poison);
    s->negative = (mask){0};
    s->scale =
        pick(s->fails, splat(1), (vec)(((mask)largest & (mask)splat(INFINITY)) | (mask)splat(DBL_MIN)));
    s->negligible = splat(single ? 0x1p-52 : 0x1p-104);
    const vec factor = 1 / s->scale;
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = 0; i < n; i++) {
            const num identity = s->z[i + j * s->ld] = (num){splat(i == j), {0}};
            T_AT(s, i, j) = choose(s->fails, identity, scaled(T_AT(s, i, j), factor));
        }
    }
}

OUTLINE void store_lanes(schur_lanes *s, const lad_call *call, int64_t first, ptrdiff_t count)
{
    const lad_fused_args *args = call->fused;
    const bool single = lad_dtype_real(call->dtype) == LAD_F32;
    const mask is_real = call->dtype == lad_dtype_real(call->dtype) ? ~s->negative : (mask){0};
    const vec factor = root(s->scale);
    vec reals = {0}, imaginaries = {0};
    for (ptrdiff_t j = 0; j < s->n; j++) {
        for (ptrdiff_t i = 0; i < s->n; i++) {
            const num x = scaled(T_AT(s, i, j), factor);
            reals += magnitude(x.re);
            imaginaries += magnitude(x.im);
            const vec im = pick(is_real, (vec){0}, x.im);
            for (ptrdiff_t lane = 0; lane < count; lane++) {
                const ptrdiff_t at = element_of(args->out, first + lane, s->n, i, j);
                if (single)
                    ((float _Complex *)args->out.data)[at] =
                        __builtin_complex((float)x.re[lane], (float)im[lane]);
                else
                    ((double _Complex *)args->out.data)[at] = __builtin_complex(x.re[lane], im[lane]);
            }
        }
    }
    /* A root so much larger than its matrix is ill conditioned, which the retry can tell. */
    s->fails |= ~(reals + imaginaries < factor / LEAST_EIGENVALUE);
    s->fails |= is_real & (imaginaries > reals * (single ? 0x1p-16 : SPURIOUS_IMAGINARY));
    for (ptrdiff_t lane = 0; lane < count; lane++) {
        args->info[first + lane] = s->fails[lane] ? LAD_INFO_RETRY : 0;
        args->pivots[first + lane] = s->negative[lane] ? LAD_SPECTRUM_NEGATIVE : 0;
    }
}

static void square_roots(const lad_call *call, int64_t first, int64_t end)
{
    schur_lanes s;
    s.n = call->fused->m;
    s.ld = s.n | 1;
    for (; first < end; first += LANES) {
        const ptrdiff_t count = lesser(LANES, end - first);
        load_lanes(&s, call, first, count);
        triangularize_lanes(&s);
        root_lanes(&s, call->dtype != lad_dtype_real(call->dtype));
        store_lanes(&s, call, first, count);
    }
}

#endif
