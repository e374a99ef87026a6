/* MAP's formulas in one real type. */
#if PARTS == 1

#include "backends/formulas/real.inc"

/* The vector form of pow is slow for a negative x, so it gets none. For floats, two calls on doubles are
 * faster. */
FORMULA T TYPED(power)(T x, T y)
{
    const double base = fabs((double)x);
    const T raised = (T)(sizeof(T) == 4 ? exp2(y * log2(base)) : pow(base, y));
    const T size = (MATH(fabs)(x) == 1) | (y == 0) ? 1 : raised;
    const T whole_power = MATH(trunc)(y / 2) * 2 == y ? size : MATH(copysign)(size, x);
    const T broken_power = (x < 0) & (x > -INFINITY) ? NAN : size;
    return y == 2 ? x * x : MATH(trunc)(y) == y ? whole_power : broken_power;
}

LAD_CPU_CLONED static void TYPED(plain_loops)(const lad_cpu_span *span)
{
    const T *const rests = span->in[2];
    APPLY(PLAIN_CASE)
}

LAD_CPU_CLONED_WIDE static void TYPED(costly_loops)(const lad_cpu_span *span)
{
    const T *const rests = span->in[2];
    APPLY(COSTLY_CASE)
}

/* A block of a function whose formula has FMOD. */
LAD_CPU_CLONED_WIDE static void TYPED(dividing_loops)(const lad_cpu_span *span)
{
    const int64_t count = span->count & -LAD_CPU_RUN;
    const T *x = span->in[0], *y = span->in[1];
    T rests[LAD_CPU_BLOCK];
    int hard = 0;
    for (int64_t i = 0; i < count; i++) {
        rests[i] = (T)quick_fmod(x[i], y[i]);
        hard |= isnan(rests[i]);
    }
    for (int64_t i = 0; hard && i < count; i++)
        if (isnan(rests[i]))
            rests[i] = MATH(fmod)(x[i], y[i]);
    lad_cpu_span with_rests = *span;
    with_rests.in[2] = rests;
    TYPED(costly_loops)(&with_rests);
}

static void TYPED(divide_block)(const lad_cpu_span *span)
{
    lad_cpu_in_runs(TYPED(dividing_loops), span);
}

static void TYPED(apply)(const lad_cpu_span *span)
{
    const lad_function function = span->function;
    if (!LAD_IS_COSTLY(lad_function_facts_of(function).effort, false))
        lad_cpu_in_runs(TYPED(plain_loops), span);
    else if (function == LAD_FN_FLOOR_DIVIDE || function == LAD_FN_REMAINDER || function == LAD_FN_FMOD)
        lad_cpu_in_blocks(TYPED(divide_block), span);
    else
        lad_cpu_in_runs(TYPED(costly_loops), span);
}

#endif
