/* The info of a group's matrices, from their pivots, and the NaN that goes with a failure. */
#ifndef LAD_BACKENDS_CPU_SMALL_JUDGE_H
#define LAD_BACKENDS_CPU_SMALL_JUDGE_H

#include "backends/cpu/small/image.h"

/* Whether all of a that is factored is finite, as SCREEN sees it. */
static bool is_finite(const lad_fused_args *args, lad_system system, int64_t index, ptrdiff_t columns)
{
    const real *matrix = (const real *)args->a.data + index * args->a.stride * PARTS;
    const bool is_hermitian = system == LAD_SYSTEM_POSITIVE;
    for (ptrdiff_t i = 0; i < args->m; i++)
        for (ptrdiff_t j = 0; j < (is_hermitian ? i + 1 : columns); j++)
            for (int part = 0; part < PARTS - (LANE_COMPLEX && is_hermitian && i == j); part++)
                if (!isfinite(PARTS *
                              matrix[(args->a.by_rows ? i * columns + j : j * args->m + i) * PARTS + part]))
                    return false;
    return true;
}

/* For factors that are not finite, or not stable. */
static int32_t info_of_overflow(const lad_fused_args *args, int64_t index, ptrdiff_t columns)
{
    return is_finite(args, LAD_SYSTEM_GENERAL, index, columns) ? LAD_INFO_RETRY : LAD_INFO_NOT_FINITE;
}

/* The sign of a pivot counts only for POSITIVE. */
static int32_t info_of(const lad_fused_args *args, lad_system system, int64_t index, const vec *pivots,
                       ptrdiff_t step, ptrdiff_t lane)
{
    if (system == LAD_SYSTEM_POSITIVE && !is_finite(args, system, index, args->m))
        return LAD_INFO_NOT_FINITE;
    int32_t info = 0;
    for (int32_t i = 0; i < args->m; i++) {
        const real pivot = pivots[i * step][lane];
        if (system == LAD_SYSTEM_POSITIVE && pivot <= 0)
            return i + 1;
        if (system == LAD_SYSTEM_POSITIVE && !isfinite(pivot))
            return LAD_INFO_NOT_FINITE;
        if (system == LAD_SYSTEM_GENERAL && !isfinite(pivot))
            return info_of_overflow(args, index, args->m);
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

/* Likewise for the pivots on a's diagonal. */
INLINE bool judge_diagonal(const lad_fused_args *args, lad_system system, lane_group g, const grid *a)
{
    if (!LANE_COMPLEX)
        return judge(args, system, g, (const vec *)a->at, a->down + a->across);
    vec sizes[MAX_ORDER];
    for (ptrdiff_t i = 0; i < args->m; i++)
        sizes[i] = size_of(AT(*a, i, i));
    return judge(args, system, g, sizes, 1);
}

/* A zero pivot may come of the growth. */
__attribute__((cold)) OUTLINE void mark_retries(const lad_fused_args *args, lad_system system, lane_group g,
                                                const mask *stable)
{
    for (ptrdiff_t lane = 0; lane < g.count; lane++)
        if (args->info[g.first + lane] >= 0 && !(*stable)[lane])
            args->info[g.first + lane] = LANE_COMPLEX && system == LAD_SYSTEM_GENERAL
                                             ? info_of_overflow(args, g.first + lane, args->m)
                                             : LAD_INFO_RETRY;
}

__attribute__((cold)) OUTLINE void fill_failures_with_nan(const lad_fused_args *args, lane_group g,
                                                          ptrdiff_t size)
{
    for (int64_t index = g.first; index < g.first + g.count; index++)
        for (ptrdiff_t i = 0; args->info[index] != 0 && i < size * PARTS; i++)
            ((real *)args->out.data)[index * args->out.stride * PARTS + i] = NAN;
}

#endif
