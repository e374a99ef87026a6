/* MAP's transcendental functions of f32 and f64. The compiler may fuse a product with a sum here. */
#include "backends/cpu/elementary.h"

#define POWERS_BLOCK 2048

#define COSTLY_CASE(name, id, inputs, result, effort, summary, real, ...) \
    CASE(id, inputs, RESULT_##result,                                     \
         LAD_IS_COSTLY(LAD_EFFORT_##effort, false) && !lad_cpu_takes_remainder(LAD_FN_##id), LOOP_##real)

#define TEMPLATE "backends/cpu/functions_costly.inc"
#include "backends/cpu/each_dtype.inc"

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is an attribute */
#define LEVEL(name, attributes)                           \
    attributes static void name(const lad_cpu_span *span) \
    {                                                     \
        if (span->dtype == LAD_F32)                       \
            loops_s(span);                                \
        else                                              \
            loops_d(span);                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* A clone for AVX2 would have no fused products, which the series need to be quick. */
LEVEL(baseline_loops, )
#ifdef __x86_64__
LEVEL(avx2_loops, __attribute__((target("avx2,fma"))))
LEVEL(avx512_loops, __attribute__((target("avx512f,avx512dq,avx512vl,fma"))))
#endif

static void apply_block(const lad_cpu_span *span)
{
    lad_cpu_loops *loops = baseline_loops;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        loops = avx512_loops;
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        loops = avx2_loops;
#endif
    lad_cpu_in_runs(loops, span);
}

void lad_cpu_apply_costly(const lad_cpu_span *span)
{
    if (span->function == LAD_FN_POWER)
        lad_cpu_in_blocks(apply_block, span, POWERS_BLOCK);
    else
        apply_block(span);
}
