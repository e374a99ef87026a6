/* MAP's formulas in one integer type. */
#include "backends/formulas/integer.inc"

LAD_CPU_CLONED_WIDE static void TYPED(loops)(const lad_cpu_span *span)
{
    APPLY(INTEGER_CASE) /* NOLINT(bugprone-signed-char-misuse): an i8 is a number */
}

#undef T
#undef TYPED
