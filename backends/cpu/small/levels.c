/* Which instance of the kernels runs. */
#include "backends/cpu/small/small.h"

#include <stdlib.h>
#include <string.h>

extern const lad_small_kernels lad_small_baseline_f32, lad_small_baseline_f64, lad_small_avx2_f32,
    lad_small_avx2_f64, lad_small_avx512_f32, lad_small_avx512_f64;

static const lad_small_level levels[] = {
    {"baseline", &lad_small_baseline_f32, &lad_small_baseline_f64, NULL, 0},
#ifdef __x86_64__
    {"avx2", &lad_small_avx2_f32, &lad_small_avx2_f64, NULL, 1},
    {"avx512", &lad_small_avx512_f32, &lad_small_avx512_f64, &levels[1], 2},
#endif
};

const lad_small_level *lad_small_level_for(const lad_small_level *level, lad_dtype dtype, int64_t count)
{
    const bool single = lad_dtype_real(dtype) == LAD_F32;
    while (level->narrower && count <= (single ? level->narrower->f32 : level->narrower->f64)->lanes)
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
