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

/* The logarithm of the gamma function, without a branch, and without the library's shared variable for the
 * sign. Up to 10 the recurrence leads to 2 + t, where Taylor's series holds: its coefficients are 1 less
 * Euler's constant, and then (-1)^k (zeta(k) - 1) / k. Beyond that Stirling's series holds, reflected for a
 * negative x. */
FORMULA T TYPED(log_gamma)(T x)
{
    static const T taylor[] = {
        0.42278433509846714,     0.3224670334241132,     -0.0673523010531981,     0.020580808427784546,
        -0.007385551028673986,   0.0028905103307415234,  -0.001192753911703261,   0.0005096695247430425,
        -0.00022315475845357939, 9.945751278180853e-05,  -4.492623673813314e-05,  2.050721277567069e-05,
        -9.439488275268397e-06,  4.374866789907488e-06,  -2.039215753801366e-06,  9.55141213040742e-07,
        -4.492469198764566e-07,  2.1207184805554665e-07, -1.0043224823968099e-07, 4.7698101693639804e-08,
        -2.2711094608943164e-08, 1.0838659214896955e-08, -5.183475041970047e-09,  2.4836745438024785e-09,
        -1.1921401405860912e-09, 5.731367241678862e-10,  -2.7595228851242334e-10, 1.330476437424449e-10,
        -6.4229645638381e-11};
    static const T stirling[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                 1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    const T size = MATH(fabs)(x), whole = MATH(floor)(x + (T)0.6), t = x - whole, inverse = 1 / size;
    const bool is_near = size < 10, is_above = whole >= 2;
    T series = 0, steps = 1, tail = 0;
#pragma GCC unroll 32
    for (int k = (int)LAD_COUNT_OF(taylor) - 1; k >= 0; k--)
        series = (series + taylor[k]) * t;
#pragma GCC unroll 32
    for (int k = 0; k < 12; k++)
        steps *= TYPED(either)(is_above, whole > k + 2 ? x - (T)(k + 1) : 1, whole < 2 - k ? x + (T)k : 1);
#pragma GCC unroll 32
    for (int k = (int)LAD_COUNT_OF(stirling) - 1; k >= 0; k--)
        tail = tail * (inverse * inverse) + stirling[k];
    const T logarithm = TYPED(log)(TYPED(either)(is_near, MATH(fabs)(steps), size));
    const T far = (size - (T)0.5) * (logarithm - 1) + ((T)0.41893853320467274 + tail * inverse);
    const T sine = MATH(sin)((T)M_PI * MATH(fabs)(x - MATH(rint)(x)));
    const T reflected = TYPED(either)(sine == 0, INFINITY, -TYPED(log)(size * sine / (T)M_PI) - far);
    return TYPED(either)(is_near, series + (is_above ? logarithm : -logarithm),
                         TYPED(either)(x < 0, reflected, far));
}

/* In double, as the terms partly cancel. */
FORMULA double log_gamma_d(double x);
FORMULA T TYPED(lgamma)(T x)
{
    return (T)log_gamma_d(x);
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
