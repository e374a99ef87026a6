/* MAP's transcendental functions of f32 and f64. The compiler may fuse a product with a sum here. */
#include "backends/cpu/elementary.h"

#define COSTLY_CASE(name, id, inputs, result, effort, summary, real, ...) \
    CASE(id, inputs, RESULT_##result,                                     \
         LAD_IS_COSTLY(LAD_EFFORT_##effort, false) && !lad_cpu_takes_remainder(LAD_FN_##id), LOOP_##real)

#define TEMPLATE "backends/cpu/functions_costly.inc"
#include "backends/cpu/each_dtype.inc"

void lad_cpu_apply_costly(const lad_cpu_span *span)
{
    if (span->dtype == LAD_F32)
        lad_cpu_in_runs(span->function == LAD_FN_POWER ? power_loops_s : costly_loops_s, span);
    else
        lad_cpu_in_runs(span->function == LAD_FN_POWER ? power_loops_d : costly_loops_d, span);
}
