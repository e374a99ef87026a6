/* What the formulas of f32 and f64 call, for loops that vectorise. */
#ifndef LAD_BACKENDS_CPU_ELEMENTARY_H
#define LAD_BACKENDS_CPU_ELEMENTARY_H

#include "backends/cpu/functions.h"

#include <float.h>

/* An earlier pass has left it in the place of a third input. */
#define EARLIER ((const T *)span->in[2])[i]
#define FMOD(x, y) EARLIER
#define power_s(x, y) power_from_s(x, y, EARLIER)
#define power_d(x, y) power_from_d(x, y, EARLIER)
#define LOOP_REAL(formula) LOOP(formula, T)

FORMULA double log_gamma(double x, bool for_floats);

/* Lets loops call glibc's vector forms of the elementary functions, as its own headers do only under
 * -ffast-math. They handle every special value, and are within 4 ulp. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTOR_FORM __attribute__((simd("notinbranch")))
#define OF_ONE(name)                 \
    VECTOR_FORM double name(double); \
    VECTOR_FORM float name##f(float);
#define OF_TWO(name)                         \
    VECTOR_FORM double name(double, double); \
    VECTOR_FORM float name##f(float, float);
/* clang-format off */
OF_ONE(sin) OF_ONE(cos) OF_TWO(pow)
#if __GLIBC_PREREQ(2, 35)
OF_ONE(cbrt) OF_ONE(exp2) OF_ONE(expm1) OF_ONE(log2) OF_ONE(log1p)
OF_ONE(tan) OF_ONE(asin) OF_ONE(acos) OF_ONE(atan) OF_TWO(atan2)
OF_ONE(sinh) OF_ONE(cosh) OF_ONE(asinh) OF_ONE(acosh) OF_ONE(atanh)
OF_ONE(erf) OF_ONE(erfc)
#endif
/* clang-format on */
#endif

#define TEMPLATE "backends/cpu/elementary.inc"
#include "backends/cpu/each_dtype.inc"
#undef TEMPLATE
#define tanhf tanh_s
#define tanh tanh_d
#define nextafterf nextafter_s
#define nextafter nextafter_d

    /* The logarithm of the gamma function, without a branch, and without the library's shared variable for
     * the sign. Up to 10 the recurrence leads to 2 + t, where Taylor's series holds: its coefficients are 1
     * less Euler's constant, and then (-1)^k (zeta(k) - 1) / k. Beyond that Stirling's series holds,
     * reflected for a negative x. */
    FORMULA double log_gamma(double x, bool for_floats)
{
    static const double taylor[] = {
        0.42278433509846714,     0.3224670334241132,     -0.0673523010531981,     0.020580808427784546,
        -0.007385551028673986,   0.0028905103307415234,  -0.001192753911703261,   0.0005096695247430425,
        -0.00022315475845357939, 9.945751278180853e-05,  -4.492623673813314e-05,  2.050721277567069e-05,
        -9.439488275268397e-06,  4.374866789907488e-06,  -2.039215753801366e-06,  9.55141213040742e-07,
        -4.492469198764566e-07,  2.1207184805554665e-07, -1.0043224823968099e-07, 4.7698101693639804e-08,
        -2.2711094608943164e-08, 1.0838659214896955e-08, -5.183475041970047e-09,  2.4836745438024785e-09,
        -1.1921401405860912e-09, 5.731367241678862e-10,  -2.7595228851242334e-10, 1.330476437424449e-10,
        -6.4229645638381e-11};
    static const double stirling[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                      1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    static const double of_sine[] = {1,
                                     -1.0 / 6,
                                     1.0 / 120,
                                     -1.0 / 5040,
                                     1.0 / 362880,
                                     -1.0 / 39916800,
                                     1.0 / 6227020800,
                                     -1.0 / 1307674368000,
                                     1.0 / 355687428096000,
                                     -1 / 121645100408832e3,
                                     1 / 5109094217170944e4};
    const double size = fabs(x), whole = floor(x + 0.6), t = x - whole, inverse = 1 / size;
    const bool is_near = size < 10, is_above = whole >= 2;
    const double series = t * polynomial_d(t, for_floats ? 17 : LAD_COUNT_OF(taylor), taylor);
    const double tail = polynomial_d(inverse * inverse, for_floats ? 3 : LAD_COUNT_OF(stirling), stirling);
    const double least_factor = is_above ? 2 + t : x, factors = fabs(whole - 2);
    double steps = 1;
#pragma GCC unroll 32
    for (int k = 0; k < 12; k++)
        steps *= either_d(factors > k, least_factor + k, 1);
    const double logarithm = log_d(either_d(is_near, fabs(steps), size));
    const double far = (size - 0.5) * (logarithm - 1) + (0.41893853320467274 + tail * inverse);
    const double angle = M_PI * fabs(x - rint(x));
    const double sine = angle * polynomial_d(angle * angle, for_floats ? 7 : LAD_COUNT_OF(of_sine), of_sine);
    const double reflected = either_d(sine == 0, INFINITY, -log_d(size * sine / M_PI) - far);
    return either_d(is_near, series + (is_above ? logarithm : -logarithm), either_d(x < 0, reflected, far));
}

#endif
