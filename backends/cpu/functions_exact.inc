/* MAP's formulas in one integer type. */
#include "backends/formulas/integer.inc"

LAD_CPU_CLONED static void TYPED(loops)(const lad_cpu_span *span)
{
    APPLY(INTEGER_CASE)
}

#undef T
#undef TYPED
