/* MAP's formulas in one real type. */
#if PARTS == 1

/* The library's vector forms are ten times slower where exp underflows, and for the logarithm or a power of a
 * number that is not positive. Such operands are common, so the next functions keep them from it. They choose
 * by masks: given a branch, the compiler would move the call into it and drop the guard. */
FORMULA T TYPED(either)(bool first, T x, T y)
{
    typedef __typeof__(_Generic(x, float : (uint32_t)0, double : (uint64_t)0)) bits;
    union {
        T number;
        bits bits;
    } a = {x}, b = {y};
    const bits mask = -(bits)first;
    a.bits = (a.bits & mask) | (b.bits & ~mask);
    return a.number;
}

FORMULA T TYPED(exp)(T x)
{
    const bool is_small = x < (sizeof(T) == 4 ? -87 : -708), is_zero = x < (sizeof(T) == 4 ? -104 : -746);
    const T some = MATH(exp)(TYPED(either)(is_zero, 0, TYPED(either)(is_small, x / 2, x)));
    return some * TYPED(either)(is_zero, 0, TYPED(either)(is_small, some, 1));
}

FORMULA T TYPED(log)(T x)
{
    return TYPED(either)(x > 0, MATH(log)(TYPED(either)(x > 0, x, 2)), TYPED(either)(x == 0, -INFINITY, NAN));
}

/* For floats, two calls on doubles are faster than powf. */
FORMULA T TYPED(power)(T x, T y)
{
    const double base = TYPED(either)(x == 0, 1, MATH(fabs)(x));
    const T raised = (T)(sizeof(T) == 4 ? exp2(y * log2(base)) : pow(base, y));
    const T of_zero = TYPED(either)(y > 0, 0, TYPED(either)(y < 0, INFINITY, y));
    const T size = TYPED(either)((MATH(fabs)(x) == 1) | (y == 0), 1, TYPED(either)(x == 0, of_zero, raised));
    const T whole_power = MATH(trunc)(y / 2) * 2 == y ? size : MATH(copysign)(size, x);
    const T broken_power = ((x < 0) & (x > -INFINITY)) ? NAN : size;
    return y == 2 ? x * x : MATH(trunc)(y) == y ? whole_power : broken_power;
}

/* In double, as the terms partly cancel. */
FORMULA T TYPED(lgamma)(T x)
{
    return (T)log_gamma(x);
}

#include "backends/formulas/real.inc"

LAD_CPU_CLONED static void TYPED(plain_loops)(const lad_cpu_span *span){APPLY(PLAIN_CASE)}

LAD_CPU_CLONED_WIDE static void TYPED(costly_loops)(const lad_cpu_span *span){APPLY(COSTLY_CASE)}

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
    if (hard) /* longer quotients, in two steps */
        for (int64_t i = 0; i < count; i++)
            rests[i] = (T)quick_fmod(quick_fmod(x[i], y[i] * 0x1p25), y[i]);
    for (int64_t i = 0; hard && i < count; i++)
        if (isnan(rests[i]))
            rests[i] = (T)long_fmod(x[i], y[i]);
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
    else if (lad_cpu_takes_remainder(function))
        lad_cpu_in_blocks(TYPED(divide_block), span);
    else
        lad_cpu_in_runs(TYPED(costly_loops), span);
}

#endif
