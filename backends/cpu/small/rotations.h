/* The QR iterations on a real tridiagonal or bidiagonal matrix, with one in each lane.
 *
 * Each lane has its own shift, and deflates at its own pace from the bottom. A sweep passes over the rows
 * that any lane has left. Outside a lane's own block it stores nothing there, and its rotations are the
 * identity.
 */
#ifndef LAD_BACKENDS_CPU_SMALL_ROTATIONS_H
#define LAD_BACKENDS_CPU_SMALL_ROTATIONS_H

#include "backends/cpu/small/reflectors.h"

/* A matrix is scaled until its largest entry is about TOP_ENTRY, and an entry beside the diagonal that falls
 * to FLOOR_ENTRY is dropped. So no square that counts leaves the range. */
#if LANE_BITS == 32
#define TOP_ENTRY 0x1p44F
#define FLOOR_ENTRY 0x1p-50F
#else
#define TOP_ENTRY 0x1p490
#define FLOOR_ENTRY 0x1p-480
#endif
/* A block whose condition number is this many times the order gets no shift, which would drown its least
 * singular value. These are LAPACK's bounds. */
#define UNSHIFTED_CONDITION (LANE_BITS == 32 ? 10 : 100)
/* Of an entry beside the diagonal, to the least singular value. Rounding leaves half as much in a cluster. */
#define NEGLIGIBLE_SHARE (4 * EPSILON)
/* Shifts take two or three sweeps for each value, and a graded matrix without them up to 70 in all. */
#define MOST_SWEEPS(n) (4 * (n) + 60)

/* The diagonal, the entries beside it, and the products of the rotations from the left and from the right.
 * Those lie by columns of `height` vectors, `pitch` apart. */
typedef struct band {
    vec d[MAX_ORDER], e[MAX_ORDER];
    vec *left, *right; /* NULL if they are not wanted */
    ptrdiff_t n, height, pitch;
    bool is_alone; /* all lanes hold one matrix, so each takes other rows of the products */
    mask is_reversed, fails;
} band;

INLINE vec only(mask where, vec x)
{
    return (vec)(where & (mask)x);
}

/* [c s; -s c] */
typedef struct givens {
    vec c, s;
} givens;

/* What turns (f, g) into (r, 0). `rough` is `exact` over `shrink`, which is near 1. It is ready long before
 * the root is, and serves as well to find the next rotation. */
typedef struct zeroing {
    givens exact, rough;
    vec r, shrink;
} zeroing;

INLINE zeroing zeroing_of(vec f, vec g)
{
    const vec squares = 0 + g * g + f * f, r = root(squares), inverse = 1 / r, one = splat(1);
    const mask turns = squares >= LEAST_NORMAL / EPSILON,
               power = (mask)(magnitude(f) + magnitude(g)) & (mask)splat(INFINITY);
    const vec over_power = (vec)((mask)one - power + (mask)one);
    return (zeroing){{pick(turns, f * inverse, one), only(turns, g * inverse)},
                     {pick(turns, f * over_power, one), only(turns, g * over_power)},
                     pick(turns, r, f),
                     pick(turns, (vec)power * inverse, one)};
}

INLINE givens where_active(mask active, givens turn)
{
    return (givens){pick(active, turn.c, splat(1)), only(active, turn.s)};
}

/* Columns k and k + 1 of z. A sweep does this once it has started on its next root, so that the two overlap.
 */
INLINE void rotate(const band *b, vec *z, ptrdiff_t k, givens turn)
{
    if (!z || k < 0)
        return;
    vec *x = z + k * b->pitch, *y = x + b->pitch;
    for (ptrdiff_t i = 0, height = b->height; i < height; i++) {
        const vec u = x[i], v = y[i];
        x[i] = 0 + turn.c * u + turn.s * v;
        y[i] = 0 + turn.c * v - turn.s * u;
    }
}

/* The last block of each lane that has no zero beside its diagonal, and that block's last 2 x 2 corner. */
typedef struct open_block {
    vec first, last; /* rows; both 0 if the lane has finished */
    vec top;         /* its first entry */
    vec above, beside, below;
} open_block;

/* The row after the latest zero, and its entry of d. */
typedef struct block_start {
    vec row, top;
} block_start;

/* Takes entry k of e, which `counts` or else becomes zero. */
INLINE void extend_block(band *b, ptrdiff_t k, mask counts, block_start *start, open_block *at)
{
    const vec next = splat((real)(k + 1));
    b->e[k] = only(counts, b->e[k]);
    start->row = pick(counts, start->row, next);
    start->top = pick(counts, start->top, b->d[k + 1]);
    at->first = pick(counts, start->row, at->first);
    at->top = pick(counts, start->top, at->top);
    at->last = pick(counts, next, at->last);
    at->above = pick(counts, b->d[k], at->above);
    at->beside = pick(counts, b->e[k], at->beside);
    at->below = pick(counts, b->d[k + 1], at->below);
}

/* The last row that the next sweep needs, or 0 if there is to be none. */
INLINE ptrdiff_t rows_left(band *b, const open_block *at, ptrdiff_t last, ptrdiff_t sweeps)
{
    if (sweeps == MOST_SWEEPS(b->n)) {
        b->fails |= at->last > 0;
        return 0;
    }
    while (last > 0 && in_every_lane(at->last < (real)last))
        last--;
    return last;
}

INLINE void exchange(mask where, vec *x, vec *y)
{
    const vec u = *x, v = *y;
    *x = pick(where, v, u);
    *y = pick(where, u, v);
}

INLINE mask is_too_small(vec x)
{
    return (x != 0) & ~(magnitude(x) >= FLOOR_ENTRY / EPSILON);
}

/* Puts the larger end on top, from where a sweep is accurate for a graded matrix. A lane fails if it has
 * values so small that the floor might spoil them. */
OUTLINE void begin_band(band *b)
{
    const ptrdiff_t n = b->n;
    b->e[n - 1] = splat(0);
    b->is_reversed = magnitude(b->d[0]) < magnitude(b->d[n - 1]);
    for (ptrdiff_t k = 0; k < n / 2; k++) {
        exchange(b->is_reversed, &b->d[k], &b->d[n - 1 - k]);
        exchange(b->is_reversed, &b->e[k], &b->e[n - 2 - k]);
    }
    mask fails = {0};
    for (ptrdiff_t k = 0; k < n; k++)
        fails |= is_too_small(b->d[k]) | is_too_small(b->e[k]);
    b->fails = fails;
    for (ptrdiff_t k = 0; k < n; k++)
        b->e[k] = only(~fails, b->e[k]);
    b->height = b->is_alone ? (n + LANES - 1) / LANES : n;
    b->pitch = b->height | 1;
    for (int side = 0; side < 2; side++) {
        vec *z = side ? b->right : b->left;
        for (ptrdiff_t j = 0; z && j < n; j++, z += b->pitch) {
            for (ptrdiff_t i = 0; i < b->height; i++)
                z[i] = splat((real)(!b->is_alone && i == j));
            if (b->is_alone)
                ((real *)z)[j] = 1;
        }
    }
}

/* The diagonal follows the recurrence of Pal, Walker and Kahan, which keeps the digits of a graded matrix. */
INLINE void sweep_tridiagonal(band *b, const open_block *at, ptrdiff_t last)
{
    /* Wilkinson's shift: the corner's eigenvalue that is nearer its last entry. */
    const vec half = (at->above - at->below) / 2, square = 0 + at->beside * at->beside;
    const vec shift = at->below - square / (half + with_sign_of(root(square + half * half), half));
    const vec opening = at->top - shift;
    givens turn = {{0}, {0}}, due = turn;
    vec pivot = {0}, gamma = {0};
    for (ptrdiff_t k = 0; k < last; k++) {
        const mask starts = at->first == (real)k, active = (at->first <= (real)k) & (at->last > (real)k);
        const vec e = b->e[k], next = b->d[k + 1], kept = pick(starts, e, turn.c * e);
        const vec p = pick(starts, opening, pivot), old_gamma = pick(starts, opening, gamma);
        const vec r = root(0 + e * e + p * p);
        if (k > 0)
            b->e[k - 1] = pick(active & ~starts, turn.s * r, b->e[k - 1]);
        turn = (givens){p / r, e / r};
        pivot = (0 - e * kept + p * (next - shift)) / r;
        gamma = 0 + turn.c * pivot;
        b->d[k] = pick(active, old_gamma + (next - gamma), b->d[k]);
        b->d[k + 1] = pick(active, shift + gamma, next);
        b->e[k] = pick(active, turn.s * pivot, e);
        rotate(b, b->left, k - 1, due);
        due = where_active(active, turn);
    }
    rotate(b, b->left, last - 1, due);
}

/* The symmetric matrix becomes left diag(d) left^T. */
OUTLINE void diagonalize_tridiagonal(band *b)
{
    begin_band(b);
    for (ptrdiff_t last = b->n - 1, sweeps = 0;; sweeps++) {
        open_block at = {0};
        block_start start = {.top = b->d[0]};
        for (ptrdiff_t k = 0; k < last; k++) {
            const vec bound =
                FLOOR_ENTRY * FLOOR_ENTRY + EPSILON * EPSILON * magnitude(b->d[k] * b->d[k + 1]);
            extend_block(b, k, b->e[k] * b->e[k] > bound, &start, &at);
        }
        last = rows_left(b, &at, last, sweeps);
        if (last == 0)
            return;
        sweep_tridiagonal(b, &at, last);
    }
}

/* Without a shift, one entry is known to cancel and the next rotation to be that of two entries not yet
 * multiplied. Then nothing is subtracted, and a zero on the diagonal sinks to the bottom (Demmel and Kahan).
 */
INLINE void sweep_bidiagonal(band *b, const open_block *at, ptrdiff_t last, mask is_unshifted)
{
    /* The corner's lesser singular value. */
    const vec x = magnitude(at->above), y = magnitude(at->below), square = 0 + at->beside * at->beside;
    const vec shift = 2 * x * y / (root(square + (x + y) * (x + y)) + root(square + (x - y) * (x - y)));
    const vec opening = pick(is_unshifted, at->top, (at->top - shift) * (1 + shift / at->top));
    zeroing left = {0};
    givens left_due = left.exact, right_due = left.exact;
    vec pivot = {0}, d = b->d[0];
    for (ptrdiff_t k = 0; k < last; k++) {
        const mask starts = at->first == (real)k, active = (at->first <= (real)k) & (at->last > (real)k);
        const vec given = b->e[k], next = b->d[k + 1], e = pick(starts, given, left.exact.c * given);
        const zeroing right = zeroing_of(pick(starts, opening, pivot),
                                         pick(starts | is_unshifted, given, left.rough.s * given));
        if (k > 0)
            b->e[k - 1] =
                pick(active & ~starts, right.r * pick(is_unshifted, left.exact.s, left.shrink), b->e[k - 1]);
        left = zeroing_of(0 + right.rough.s * e + right.rough.c * d, right.rough.s * next);
        const vec upper = 0 + right.exact.c * only(~is_unshifted, e) - right.exact.s * only(~is_unshifted, d),
                  lower = right.exact.c * next;
        pivot = 0 + pick(is_unshifted, splat(1), left.rough.s) * lower + left.rough.c * upper;
        b->d[k] = pick(active, left.r * right.shrink, d);
        b->d[k + 1] = d = pick(active, 0 + left.exact.c * lower - left.exact.s * upper, next);
        b->e[k] = pick(active, 0 + left.exact.s * lower + left.exact.c * upper, given);
        rotate(b, b->left, k - 1, left_due);
        rotate(b, b->right, k - 1, right_due);
        left_due = where_active(active, left.exact);
        right_due = where_active(active, right.exact);
    }
    rotate(b, b->left, last - 1, left_due);
    rotate(b, b->right, last - 1, right_due);
}

/* The upper bidiagonal matrix becomes left diag(d) right^T. `inverse` is the 1-norm of a column of its
 * inverse, and so tells how small a singular value may be. */
OUTLINE void diagonalize_bidiagonal(band *b)
{
    begin_band(b);
    for (ptrdiff_t last = b->n - 1, sweeps = 0;; sweeps++) {
        open_block at = {0};
        block_start start = {.top = b->d[0]};
        vec largest = magnitude(b->d[0]), inverse = 1 / largest, largest_inverse = inverse, condition = {0};
        for (ptrdiff_t k = 0; k < last; k++) {
            const vec size = magnitude(b->e[k]), next = magnitude(b->d[k + 1]), share = size * inverse;
            const mask counts = (size > FLOOR_ENTRY) & (share > NEGLIGIBLE_SHARE) &
                                ((b->e[k + 1] != 0) | (size > NEGLIGIBLE_SHARE * next));
            extend_block(b, k, counts, &start, &at);
            inverse = (1 + only(counts, share)) * (1 / next);
            largest_inverse = higher(only(counts, largest_inverse), inverse);
            largest = higher(only(counts, higher(largest, size)), next);
            condition = pick(counts, largest * largest_inverse, condition);
        }
        last = rows_left(b, &at, last, sweeps);
        if (last == 0)
            return;
        sweep_bidiagonal(b, &at, last, condition >= (real)(UNSHIFTED_CONDITION * b->n));
    }
}

OUTLINE void order_pair(band *b, ptrdiff_t low, ptrdiff_t high)
{
    const mask swaps = b->d[low] > b->d[high];
    exchange(swaps, &b->d[low], &b->d[high]);
    for (int side = 0; side < 2; side++) {
        vec *z = side ? b->right : b->left;
        for (ptrdiff_t i = 0, height = b->height, pitch = b->pitch; z && i < height; i++)
            exchange(swaps, &z[i + low * pitch], &z[i + high * pitch]);
    }
}

/* Batcher's merge exchange, which compares the same pairs whatever the values are. */
OUTLINE void sort_band(band *b, bool descends)
{
    ptrdiff_t top = 1;
    while (2 * top < b->n)
        top *= 2;
    for (ptrdiff_t bit = top; bit > 0; bit /= 2)
        for (ptrdiff_t gap = bit, wanted = 0, q = top; gap > 0; gap = q - bit, q /= 2, wanted = bit)
            for (ptrdiff_t i = 0; i + gap < b->n; i++)
                if ((i & bit) == wanted)
                    order_pair(b, descends ? i + gap : i, descends ? i : i + gap);
}

#endif
