/* MAP's cheap formulas in one complex type. */
#if PARTS == 2

#include "backends/formulas/product.inc"

LAD_CPU_CLONED_WIDE static void TYPED(loops)(const lad_cpu_span *span)
{
    const bool products = false;
    APPLY(CHEAP_CASE)
}

/* With AVX-512, GCC 12 fuses a complex product's terms though it is told not to. x times its conjugate would
 * then not be real. */
LAD_CPU_CLONED static void TYPED(product_loops)(const lad_cpu_span *span)
{
    const bool products = true;
    APPLY(CHEAP_CASE)
}

#endif
