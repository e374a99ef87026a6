/* FUSED_CHOLESKY and FUSED_SOLVE, a group at a time: gather, factor, judge, substitute, scatter. */
#ifndef LAD_BACKENDS_CPU_SMALL_SYSTEMS_H
#define LAD_BACKENDS_CPU_SMALL_SYSTEMS_H

#include "backends/cpu/small/growth.h"
#include "backends/cpu/small/judge.h"

#define WIDE_LINE_BYTES 192

/* Zeroes what scatter will take from above the diagonal. */
INLINE void clear_above(const route *out, ptrdiff_t n)
{
    const ptrdiff_t first = out->portion == TAIL ? n - PIECE_ELEMENTS : 0,
                    end = out->portion == HEAD ? PIECE_ELEMENTS : n;
    for (ptrdiff_t j = first + 1; j < end; j++)
        for (ptrdiff_t i = first; i < j; i++)
            AT(out->image, i, j) = ZERO;
}

OUTLINE void cholesky_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    num room[2][IMAGE_VECTORS];
    vec pivots[MAX_ORDER], roots[MAX_ORDER];
    const ptrdiff_t n = args->m;
    const bool turns = args->out.by_rows != args->a.by_rows;
    const route a = route_of(args->a, n, n, LAD_PART_LOWER, room[0]),
                out = route_of(args->out, n, n, LAD_PART_LOWER, room[turns]);
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    look_at(&ahead, args->out);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        look_further(&ahead);
        gather(&a, g, &ahead);
        factor_positive(&a.image, n, pivots, roots, &ahead);
        const bool sound = judge(args, LAD_SYSTEM_POSITIVE, g, pivots, 1);
        for (ptrdiff_t i = 0; i < n; i++)
            AT(a.image, i, i) = from_real(roots[i]);
        if (turns)
            copy_grid(out.image, a.image, n, n);
        clear_above(&out, n);
        scatter(&out, g, &ahead);
        if (!sound)
            fill_failures_with_nan(args, g, out.size);
    }
}

/* Row i of x becomes row order[i] of the identity. */
INLINE void set_permutation(grid x, ptrdiff_t n, const num *order)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        vec distance = RE(order[i]);
        for (ptrdiff_t j = 0; j < n; j++, distance -= 1)
            AT(x, i, j) = from_real((vec)((distance == 0) & (mask)splat(1)));
    }
}

/* Factors the gathered matrix if it is not yet, and judges it. b's rows follow the pivoting. Clears
 * `stable` in the lanes where LU's entries grow too much. */
INLINE bool factor_system(const lad_fused_args *args, lane_group g, const grid *a, const grid *b,
                          ptrdiff_t columns, growth_limits limits, mask *stable, lookahead *ahead)
{
    if (args->system == LAD_SYSTEM_POSITIVE) {
        vec pivots[MAX_ORDER], roots[MAX_ORDER];
        factor_positive(a, args->m, pivots, roots, ahead);
        return judge(args, LAD_SYSTEM_POSITIVE, g, pivots, 1);
    }
    mask swaps[MAX_ORDER];
    if (args->system == LAD_SYSTEM_GENERAL)
        factor_and_measure(a, args->m, b, columns, limits, swaps, stable, ahead);
    if (!args->unit_diagonal)
        return judge_diagonal(args, args->system, g, a);
    clear_info(args, g);
    return true;
}

/* x (of `columns` columns) = s^-1 x, from what factor_system left in a. */
INLINE void sweep_with(diagonal holds, const lad_fused_args *args, const grid *a, const grid *x,
                       ptrdiff_t columns, lookahead *ahead)
{
    const ptrdiff_t n = args->m;
    const lad_system system = args->system;
    const bool has_both = system == LAD_SYSTEM_GENERAL || system == LAD_SYSTEM_LU;
    if (!args->upper)
        substitute(a, x, n, columns, has_both && !args->transposed ? UNUSED : holds, ahead);
    if (args->upper || system != LAD_SYSTEM_TRIANGLE) {
        const grid u = half_turned(args->upper || has_both ? *a : transposed(*a), n);
        const grid backwards = upside_down(*x, n);
        if (LANE_COMPLEX && !args->upper && !has_both)
            substitute_conjugate(&u, &backwards, n, columns, holds, ahead);
        else
            substitute(&u, &backwards, n, columns, args->transposed ? UNUSED : holds, ahead);
    }
}

/* Divides in the lanes that are not `fit` for reciprocals. The others get the bits they would have alone. */
__attribute__((cold)) OUTLINE void sweep_extremes(const lad_fused_args *args, const grid *a, const grid *x,
                                                  ptrdiff_t columns, const num *divisors, const mask *fit,
                                                  lookahead *ahead)
{
    const ptrdiff_t n = args->m;
    num results[2][MAX_ORDER];
    for (ptrdiff_t j = 0; j < columns; j++) {
        for (int divides = 0; divides < 2; divides++) {
            const grid column = {results[divides], 1, 0};
            for (ptrdiff_t i = 0; i < n; i++) {
                AT(*a, i, i) = divides ? divisors[i] : reciprocal_of(divisors[i]);
                AT(column, i, 0) = AT(*x, i, j);
            }
            sweep_with(divides ? DIVISORS : RECIPROCALS, args, a, &column, 1, ahead);
        }
        for (ptrdiff_t i = 0; i < n; i++)
            AT(*x, i, j) = choose(*fit, results[0][i], results[1][i]);
    }
}

INLINE void sweep(const lad_fused_args *args, const grid *a, const grid *x, ptrdiff_t columns,
                  lookahead *ahead)
{
    diagonal holds = args->unit_diagonal                   ? UNUSED
                     : args->system == LAD_SYSTEM_POSITIVE ? RECIPROCALS
                                                           : DIVISORS;
    if (holds == DIVISORS && columns > 1) {
        num divisors[MAX_ORDER];
        mask fit = ~(mask){0};
        for (ptrdiff_t i = 0; i < args->m; i++) {
            divisors[i] = AT(*a, i, i);
            fit &= has_reciprocal(size_of(divisors[i]));
            AT(*a, i, i) = reciprocal_of(divisors[i]);
        }
        if (!in_every_lane(fit)) {
            sweep_extremes(args, a, x, columns, divisors, &fit, ahead);
            return;
        }
        holds = RECIPROCALS;
    }
    sweep_with(holds, args, a, x, columns, ahead);
}

/* Makes the swaps that an LU system is given with, in order or in reverse. */
OUTLINE void swap_as_given(const lad_fused_args *args, lane_group g, const grid *x)
{
    const ptrdiff_t n = args->m;
    mask swaps[MAX_ORDER];
    for (ptrdiff_t lane = 0; lane < LANES; lane++) {
        const int32_t *pivots = args->pivots + (g.first + lesser(lane, g.count - 1)) * n;
        for (ptrdiff_t k = 0; k < n; k++) {
            const ptrdiff_t row = (ptrdiff_t)pivots[k] - !args->zero_based;
            swaps[k][lane] = (whole)(row >= 0 && row < n ? row : k);
        }
    }
    for (ptrdiff_t turn = 0; turn < n; turn++) {
        const ptrdiff_t k = args->transposed ? n - 1 - turn : turn;
        swap_elements(*x, k, args->n, &swaps[k]);
    }
}

/* The 1-norm, which NaN does not escape. A Hermitian matrix is given by its lower triangle. */
OUTLINE vec one_norm(const grid *a, ptrdiff_t n, bool is_hermitian)
{
    vec sums[MAX_ORDER], most = {0};
    for (ptrdiff_t j = 0; j < n; j++)
        sums[j] = is_hermitian ? magnitude(RE(AT(*a, j, j))) : (vec){0};
    for (ptrdiff_t j = 0; j < n; j++) {
        vec sum = sums[j];
        for (ptrdiff_t i = is_hermitian ? j + 1 : 0; i < n; i++) {
            const vec size = modulus(AT(*a, i, j));
            sum += size;
            if (is_hermitian)
                sums[i] += size;
        }
        most = higher(sum, most) + 0 * sum;
    }
    return most;
}

/* The norm of the factors' inverse, which the swaps do not change. Leaves a as it was. */
OUTLINE vec norm_of_inverse(const lad_fused_args *args, const grid *a, lookahead *ahead)
{
    num room[IMAGE_VECTORS], kept[MAX_ORDER];
    const ptrdiff_t n = args->m;
    const grid x = {room, 1, n | 1};
    for (ptrdiff_t j = 0; j < n; j++) {
        kept[j] = AT(*a, j, j);
        for (ptrdiff_t i = 0; i < n; i++)
            AT(x, i, j) = ZERO;
        AT(x, j, j) = ONE;
    }
    sweep(args, a, &x, n, ahead);
    for (ptrdiff_t j = 0; j < n; j++)
        AT(*a, j, j) = kept[j];
    return one_norm(&x, n, false);
}

/* Some entries of row i of w^H w, from column j on, and their mirror images. */
INLINE void square_entries(int columns, grid w, ptrdiff_t n, ptrdiff_t i, ptrdiff_t j)
{
    num sums[TILE_COLUMNS];
    EACH_CELL (1, columns)
        sums[c] = ZERO;
    for (ptrdiff_t k = i; k < n; k++)
        EACH_CELL (1, columns)
            sums[c] = plus_product(sums[c], conjugate(AT(w, k, i)), AT(w, k, j + c));
    EACH_CELL (1, columns) {
        AT(w, i, j + c) = sums[c];
        AT(w, j + c, i) = conjugate(sums[c]);
    }
}

/* Turns the identity into w^H w, which is exactly Hermitian. w comes from w l = I: if it came from l w = I,
 * or half of a solution were mirrored, the residual would grow with the condition number. */
OUTLINE void invert_positive(const grid *l, const grid *x, ptrdiff_t n, lookahead *ahead)
{
    const grid w = *x, u = half_turned(transposed(*l), n), rows = upside_down(transposed(w), n);
    substitute(&u, &rows, n, n, RECIPROCALS, ahead);
    for (ptrdiff_t i = 0; i < n; i++) {
        ptrdiff_t j = 0;
        look_ahead(ahead);
        for (; j + TILE_COLUMNS <= i + 1; j += TILE_COLUMNS)
            square_entries(TILE_COLUMNS, w, n, i, j);
        for (; j <= i; j++)
            square_entries(1, w, n, i, j);
        AT(w, i, i) = from_real(RE(AT(w, i, i)));
    }
}

/* Clears `stable` in the lanes that have not failed, but whose condition number is out of range. */
INLINE void put_rcond(const lad_fused_args *args, lane_group g, vec condition, mask *stable)
{
    const vec rcond = 1 / higher(splat(1), condition);
    for (ptrdiff_t lane = 0; lane < g.count; lane++) {
        const bool has_failed = args->info[g.first + lane] != 0;
        args->rcond[g.first + lane] = has_failed ? NAN : rcond[lane];
        if (!has_failed && !isfinite(condition[lane]))
            (*stable)[lane] = 0;
    }
}

OUTLINE void solve_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    num room[2][IMAGE_VECTORS], order[MAX_ORDER];
    const ptrdiff_t n = args->m, columns = args->n;
    const bool is_lu = args->system == LAD_SYSTEM_LU, is_scaled = args->alpha != 1 || args->alpha_im != 0;
    const bool inverts = !args->b.data, turns = !inverts && args->out.by_rows != args->b.by_rows;
    const lad_part part = args->system == LAD_SYSTEM_GENERAL || is_lu ? LAD_PART_ALL
                          : args->upper                               ? LAD_PART_UPPER
                                                                      : LAD_PART_LOWER;
    const route a = route_of(args->a, n, n, part, room[0]),
                b = route_of(inverts ? args->out : args->b, n, columns, LAD_PART_ALL, room[1]),
                out = route_of(args->out, n, columns, LAD_PART_ALL, room[!turns]);
    const grid order_column = {order, 1, 0};
    const num alpha = constant((real)args->alpha, (real)args->alpha_im);
    const growth_limits limits = growth_limits_of(n);
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    /* With so little arithmetic to hide it behind, fetching the unused half of a wide triangle would not pay.
     */
    if (n * PARTS * sizeof(real) < WIDE_LINE_BYTES || part == LAD_PART_ALL || columns > 1 ||
        args->system == LAD_SYSTEM_POSITIVE)
        look_at(&ahead, args->a);
    look_at(&ahead, args->b);
    look_at(&ahead, args->out);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        look_further(&ahead);
        gather(&a, g, &ahead);
        if (!inverts)
            gather(&b, g, &ahead);
        for (ptrdiff_t i = 0; inverts && i < n; i++)
            order[i] = constant((real)i, 0);
        const vec norm = args->rcond ? one_norm(&a.image, n, part == LAD_PART_LOWER) : (vec){0};
        mask stable = ~(mask){0};
        bool sound = factor_system(args, g, &a.image, inverts ? &order_column : &b.image,
                                   inverts ? 1 : columns, limits, &stable, &ahead);
        if (inverts)
            set_permutation(b.image, n, order);
        for (ptrdiff_t j = 0; is_scaled && j < columns; j++)
            for (ptrdiff_t i = 0; i < n; i++)
                AT(b.image, i, j) = product_of(AT(b.image, i, j), alpha);
        if (args->rcond && !inverts)
            put_rcond(args, g, norm * norm_of_inverse(args, &a.image, &ahead), &stable);
        if (is_lu && !args->transposed)
            swap_as_given(args, g, &b.image);
        /* conj(s)^-1 b is conj(s^-1 conj(b)). */
        if (LANE_COMPLEX && args->conjugates_a)
            conjugate_grid(b.image, n, columns);
        if (inverts && args->system == LAD_SYSTEM_POSITIVE && !is_scaled)
            invert_positive(&a.image, &b.image, n, &ahead);
        else
            sweep(args, &a.image, &b.image, columns, &ahead);
        if (LANE_COMPLEX && args->conjugates_a)
            conjugate_grid(b.image, n, columns);
        if (is_lu && args->transposed)
            swap_as_given(args, g, &b.image);
        if (args->rcond && inverts)
            put_rcond(args, g, norm * one_norm(&b.image, n, false), &stable);
        if (!in_every_lane(stable)) {
            mark_retries(args, args->system, g, &stable);
            sound = false;
        }
        if (turns)
            copy_grid(out.image, b.image, n, columns);
        scatter(&out, g, &ahead);
        if (!sound)
            fill_failures_with_nan(args, g, out.size);
    }
}

#endif
