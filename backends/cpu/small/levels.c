/* Which instance of the kernels runs. */
#include "backends/cpu/small/small.h"

#include <stdlib.h>
#include <string.h>

LAD_LANE_INSTANCES(lad_small_kernels, lad_small, baseline);
LAD_LANE_INSTANCES(lad_small_kernels, lad_small, avx2);
LAD_LANE_INSTANCES(lad_small_kernels, lad_small, avx512);

static const lad_small_level levels[] = {
    {"baseline", LAD_LANE_LIST(lad_small, baseline), NULL, 0},
#ifdef __x86_64__
    {"avx2", LAD_LANE_LIST(lad_small, avx2), NULL, 1},
    {"avx512", LAD_LANE_LIST(lad_small, avx512), &levels[1], 2},
#endif
};

const lad_small_level *lad_small_level_for(const lad_small_level *level, lad_dtype dtype, int64_t count)
{
    while (level->narrower && count <= lad_small_kernels_of(level->narrower, dtype)->lanes)
        level = level->narrower;
    return level;
}

/* These tests include the operating system's support for the wider registers. */
static const lad_small_level *best_level(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &levels[__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                               __builtin_cpu_supports("avx512vl")
                           ? 2
                           : 1];
#endif
    return &levels[0];
}

lad_status lad_small_choose(const lad_small_level **level, lad_error *err)
{
    const char *highest = getenv(LAD_SMALL_VARIABLE);
    *level = best_level();
    if (!highest || !highest[0])
        return LAD_OK;
    for (const lad_small_level *named = levels; named < levels + LAD_COUNT_OF(levels); named++) {
        if (strcmp(named->name, highest) == 0) {
            *level = named < *level ? named : *level;
            return LAD_OK;
        }
    }
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, LAD_SMALL_VARIABLE " is \"%s\", and must be %s", highest,
                    LAD_COUNT_OF(levels) > 1 ? "baseline, avx2 or avx512" : "baseline on this architecture");
}
