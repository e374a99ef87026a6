/* FUSED_CHOLESKY, FUSED_LU and FUSED_SOLVE, a group at a time: gather, factor, judge, substitute, scatter. */
#ifndef LAD_BACKENDS_CPU_SMALL_SYSTEMS_H
#define LAD_BACKENDS_CPU_SMALL_SYSTEMS_H

#include "backends/cpu/small/growth.h"

#define WIDE_LINE_BYTES 192

static bool is_finite(lad_packed a, int64_t index, ptrdiff_t n, lad_part part)
{
    const real *matrix = (const real *)a.data + index * a.stride;
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < (part == LAD_PART_LOWER ? i + 1 : n); j++)
            if (!isfinite(matrix[a.by_rows ? i * n + j : j * n + i]))
                return false;
    return true;
}

static int32_t info_of(const lad_fused_args *args, lad_system system, int64_t index, const vec *pivots,
                       ptrdiff_t step, ptrdiff_t lane)
{
    if (system == LAD_SYSTEM_POSITIVE && !is_finite(args->a, index, args->m, LAD_PART_LOWER))
        return LAD_INFO_NOT_FINITE;
    int32_t info = 0;
    for (int32_t i = 0; i < args->m; i++) {
        const real pivot = pivots[i * step][lane];
        if (system == LAD_SYSTEM_POSITIVE && pivot <= 0)
            return i + 1;
        if ((system == LAD_SYSTEM_POSITIVE || system == LAD_SYSTEM_GENERAL) && !isfinite(pivot))
            return system == LAD_SYSTEM_GENERAL && is_finite(args->a, index, args->m, LAD_PART_ALL)
                       ? LAD_INFO_RETRY
                       : LAD_INFO_NOT_FINITE;
        if (pivot == 0 && info == 0)
            info = i + 1;
    }
    return info;
}

__attribute__((cold)) OUTLINE void diagnose(const lad_fused_args *args, lad_system system, lane_group g,
                                            const vec *pivots, ptrdiff_t step)
{
    for (ptrdiff_t lane = 0; lane < g.count; lane++)
        args->info[g.first + lane] = info_of(args, system, g.first + lane, pivots, step, lane);
}

INLINE void clear_info(const lad_fused_args *args, lane_group g)
{
    if (g.count == LANES)
        memset(args->info + g.first, 0, LANES * sizeof *args->info);
    else
        for (ptrdiff_t lane = 0; lane < LANES; lane++)
            args->info[g.first + lesser(lane, g.count - 1)] = 0;
}

/* Writes the group's info, while its input is still there. True if no matrix can have failed. */
INLINE bool conclude(const lad_fused_args *args, lad_system system, lane_group g, mask sound,
                     const vec *pivots, ptrdiff_t step)
{
    if (in_every_lane(sound)) {
        clear_info(args, g);
        return true;
    }
    diagnose(args, system, g, pivots, step);
    return false;
}

INLINE bool judge(const lad_fused_args *args, lad_system system, lane_group g, const vec *pivots,
                  ptrdiff_t step)
{
    mask sound = ~(mask){0};
    for (ptrdiff_t i = 0; i < args->m; i++)
        sound &= is_positive_and_finite(system == LAD_SYSTEM_POSITIVE ? pivots[i * step]
                                                                      : magnitude(pivots[i * step]));
    return conclude(args, system, g, sound, pivots, step);
}

__attribute__((cold)) OUTLINE void fill_failures_with_nan(const lad_fused_args *args, lane_group g,
                                                          ptrdiff_t size)
{
    for (int64_t index = g.first; index < g.first + g.count; index++)
        for (ptrdiff_t i = 0; args->info[index] != 0 && i < size; i++)
            ((real *)args->out.data)[index * args->out.stride + i] = NAN;
}

/* Zeroes what scatter will take from above the diagonal. */
INLINE void clear_above(const route *out, ptrdiff_t n)
{
    const ptrdiff_t first = out->portion == TAIL ? n - PIECE : 0, end = out->portion == HEAD ? PIECE : n;
    for (ptrdiff_t j = first + 1; j < end; j++)
        for (ptrdiff_t i = first; i < j; i++)
            AT(out->image, i, j) = (vec){0};
}

OUTLINE void cholesky_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    vec room[2][IMAGE_VECTORS], pivots[MAX_ORDER], roots[MAX_ORDER];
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
            AT(a.image, i, i) = roots[i];
        if (turns)
            copy_grid(out.image, a.image, n, n);
        clear_above(&out, n);
        scatter(&out, g, &ahead);
        if (!sound)
            fill_failures_with_nan(args, g, out.size);
    }
}

/* Row i of x becomes row order[i] of the identity. */
INLINE void set_permutation(grid x, ptrdiff_t n, const vec *order)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        vec distance = order[i];
        for (ptrdiff_t j = 0; j < n; j++, distance -= 1)
            AT(x, i, j) = (vec)((distance == 0) & (mask)splat(1));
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
        return judge(args, args->system, g, a->at, a->down + a->across);
    clear_info(args, g);
    return true;
}

/* x (of `columns` columns) = s^-1 x, from what factor_system left in a. */
INLINE void sweep_with(diagonal holds, const lad_fused_args *args, const grid *a, const grid *x,
                       ptrdiff_t columns, lookahead *ahead)
{
    const ptrdiff_t n = args->m;
    const lad_system system = args->system;
    if (!args->upper)
        substitute(a, x, n, columns, system == LAD_SYSTEM_GENERAL ? UNUSED : holds, ahead);
    if (args->upper || system != LAD_SYSTEM_TRIANGLE) {
        const grid u = half_turned(args->upper || system == LAD_SYSTEM_GENERAL ? *a : transposed(*a), n);
        const grid backwards = upside_down(*x, n);
        substitute(&u, &backwards, n, columns, holds, ahead);
    }
}

/* Divides in the lanes that are not `fit` for reciprocals. The others get the bits they would have alone. */
__attribute__((cold)) OUTLINE void sweep_extremes(const lad_fused_args *args, const grid *a, const grid *x,
                                                  const vec *divisors, const mask *fit, lookahead *ahead)
{
    const ptrdiff_t n = args->m;
    vec results[2][MAX_ORDER];
    for (ptrdiff_t j = 0; j < args->n; j++) {
        for (int divides = 0; divides < 2; divides++) {
            const grid column = {results[divides], 1, 0};
            for (ptrdiff_t i = 0; i < n; i++) {
                AT(*a, i, i) = divides ? divisors[i] : 1 / divisors[i];
                AT(column, i, 0) = AT(*x, i, j);
            }
            sweep_with(divides ? DIVISORS : RECIPROCALS, args, a, &column, 1, ahead);
        }
        for (ptrdiff_t i = 0; i < n; i++)
            AT(*x, i, j) = pick(*fit, results[0][i], results[1][i]);
    }
}

INLINE void sweep(const lad_fused_args *args, const grid *a, const grid *x, lookahead *ahead)
{
    diagonal holds = args->unit_diagonal                   ? UNUSED
                     : args->system == LAD_SYSTEM_POSITIVE ? RECIPROCALS
                                                           : DIVISORS;
    if (holds == DIVISORS && args->n > 1) {
        vec divisors[MAX_ORDER];
        mask fit = ~(mask){0};
        for (ptrdiff_t i = 0; i < args->m; i++) {
            divisors[i] = AT(*a, i, i);
            fit &= has_reciprocal(divisors[i]);
            AT(*a, i, i) = 1 / divisors[i];
        }
        if (!in_every_lane(fit)) {
            sweep_extremes(args, a, x, divisors, &fit, ahead);
            return;
        }
        holds = RECIPROCALS;
    }
    sweep_with(holds, args, a, x, args->n, ahead);
}

/* A zero pivot may come of the growth. */
__attribute__((cold)) OUTLINE void mark_retries(const lad_fused_args *args, lane_group g, const mask *stable)
{
    for (ptrdiff_t lane = 0; lane < g.count; lane++)
        if (args->info[g.first + lane] >= 0 && !(*stable)[lane])
            args->info[g.first + lane] = LAD_INFO_RETRY;
}

OUTLINE void lu_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    vec room[2][IMAGE_VECTORS];
    mask swaps[MAX_ORDER];
    const ptrdiff_t n = args->m;
    const bool turns = args->out.by_rows != args->a.by_rows;
    const route a = route_of(args->a, n, n, LAD_PART_ALL, room[0]),
                out = route_of(args->out, n, n, LAD_PART_ALL, room[turns]);
    const growth_limits limits = growth_limits_of(n);
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    look_at(&ahead, args->out);
    swaps[n - 1] = (mask){0} + (whole)(n - 1);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        look_further(&ahead);
        gather(&a, g, &ahead);
        mask stable = ~(mask){0};
        factor_and_measure(&a.image, n, &a.image, 0, limits, swaps, &stable, &ahead);
        const bool sound = judge(args, LAD_SYSTEM_GENERAL, g, a.image.at, a.image.down + a.image.across);
        if (!in_every_lane(stable))
            mark_retries(args, g, &stable);
        for (ptrdiff_t lane = 0; lane < g.count; lane++)
            for (ptrdiff_t i = 0; i < n; i++)
                args->pivots[(first + lane) * n + i] = (int32_t)swaps[i][lane] + 1;
        if (turns)
            copy_grid(out.image, a.image, n, n);
        scatter(&out, g, &ahead);
        for (ptrdiff_t lane = 0; !sound && lane < g.count; lane++)
            if (args->info[first + lane] == LAD_INFO_NOT_FINITE)
                fill_failures_with_nan(args, (lane_group){first + lane, 1}, out.size);
    }
}

OUTLINE void solve_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    vec room[2][IMAGE_VECTORS], order[MAX_ORDER];
    const ptrdiff_t n = args->m, columns = args->n;
    const bool inverts = !args->b.data, turns = !inverts && args->out.by_rows != args->b.by_rows;
    const lad_part part = args->system == LAD_SYSTEM_GENERAL ? LAD_PART_ALL
                          : args->upper                      ? LAD_PART_UPPER
                                                             : LAD_PART_LOWER;
    const route a = route_of(args->a, n, n, part, room[0]),
                b = route_of(inverts ? args->out : args->b, n, columns, LAD_PART_ALL, room[1]),
                out = route_of(args->out, n, columns, LAD_PART_ALL, room[!turns]);
    const grid order_column = {order, 1, 0};
    const real alpha = (real)args->alpha;
    const growth_limits limits = growth_limits_of(n);
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    /* With so little arithmetic to hide it behind, fetching the unused half of a wide triangle would not pay.
     */
    if (n * sizeof(real) < WIDE_LINE_BYTES || part == LAD_PART_ALL || columns > 1 ||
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
            order[i] = splat((real)i);
        mask stable = ~(mask){0};
        bool sound = factor_system(args, g, &a.image, inverts ? &order_column : &b.image,
                                   inverts ? 1 : columns, limits, &stable, &ahead);
        if (inverts)
            set_permutation(b.image, n, order);
        for (ptrdiff_t j = 0; alpha != 1 && j < columns; j++)
            for (ptrdiff_t i = 0; i < n; i++)
                AT(b.image, i, j) *= alpha;
        sweep(args, &a.image, &b.image, &ahead);
        if (!in_every_lane(stable)) {
            mark_retries(args, g, &stable);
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
