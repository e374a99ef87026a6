/* MAP's cheap formulas in one complex type. */
#if PARTS == 2

#include "backends/formulas/product.inc"

LAD_CPU_CLONED static void TYPED(loops)(const lad_cpu_span *span)
{
    APPLY(CHEAP_CASE)
}

#endif
