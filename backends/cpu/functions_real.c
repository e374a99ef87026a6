/* MAP's functions of f32 and f64. */
#include "backends/cpu/functions.h"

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
OF_ONE(exp) OF_ONE(log) OF_ONE(sin) OF_ONE(cos) OF_TWO(pow)
#if __GLIBC_PREREQ(2, 35)
OF_ONE(cbrt) OF_ONE(exp2) OF_ONE(expm1) OF_ONE(log2) OF_ONE(log10) OF_ONE(log1p)
OF_ONE(tan) OF_ONE(asin) OF_ONE(acos) OF_ONE(atan) OF_TWO(atan2)
OF_ONE(sinh) OF_ONE(cosh) OF_ONE(tanh) OF_ONE(asinh) OF_ONE(acosh) OF_ONE(atanh)
OF_ONE(erf) OF_ONE(erfc)
#endif
/* clang-format on */
#endif

    /* fmod where the quotient is below 2^26 and nothing is near the ends of the range; otherwise NaN. Each
     * product is exact, as its factors are short, and so is each difference. */
    LAD_CPU_INLINE double quick_fmod(double x, double y)
{
    const double a = fabs(x), b = fabs(y), quotient = trunc(a / b);
    const double spread = b * (0x1p27 + 1), high = spread - (spread - b), low = b - high;
    const double rest = a - quotient * high - quotient * low;
    const bool is_exact = (quotient < 0x1p26) & (b > 0x1p-900) & (b < 0x1p900);
    return is_exact ? copysign(rest < 0 ? rest + b : rest, x) : NAN;
}

/* fmod in a few divisions, where the library's may take a step for each of 2,000 bits of the quotient. */
static double long_fmod(double x, double y)
{
    __extension__ typedef unsigned __int128 wide;
    if (!(isfinite(x) && fabs(x) >= fabs(y) && y != 0))
        return fmod(x, y);
    int x_exponent, y_exponent, squarings = 0;
    const uint64_t a = (uint64_t)(frexp(fabs(x), &x_exponent) * 0x1p53),
                   b = (uint64_t)(frexp(fabs(y), &y_exponent) * 0x1p53);
    const int distance = x_exponent - y_exponent;
    while (distance >> squarings >= 64)
        squarings++;
    wide power = UINT64_C(1) << (distance >> squarings); /* in the end, 2^distance modulo b */
    while (squarings-- > 0)
        power = (power * power << (distance >> squarings & 1)) % b;
    return copysign(ldexp((double)(uint64_t)(a * power % b), y_exponent - 53), x);
}

/* An earlier pass has left it in the place of a third input. */
#define FMOD(x, y) ((const T *)span->in[2])[i]

#define LOOP_REAL(formula) LOOP(formula, T)
#define PLAIN_CASE(name, id, inputs, result, effort, summary, real, ...) \
    CASE(id, inputs, RESULT_##result, !LAD_IS_COSTLY(LAD_EFFORT_##effort, false), LOOP_##real)
#define COSTLY_CASE(name, id, inputs, result, effort, summary, real, ...) \
    CASE(id, inputs, RESULT_##result, LAD_IS_COSTLY(LAD_EFFORT_##effort, false), LOOP_##real)

FORMULA double log_gamma(double x);

#define TEMPLATE "backends/cpu/functions_real.inc"
#include "backends/cpu/each_dtype.inc"

/* The logarithm of the gamma function, without a branch, and without the library's shared variable for the
 * sign. Up to 10 the recurrence leads to 2 + t, where Taylor's series holds: its coefficients are 1 less
 * Euler's constant, and then (-1)^k (zeta(k) - 1) / k. Beyond that Stirling's series holds, reflected for a
 * negative x. */
FORMULA double log_gamma(double x)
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
    const double size = fabs(x), whole = floor(x + 0.6), t = x - whole, inverse = 1 / size;
    const bool is_near = size < 10, is_above = whole >= 2;
    double series = 0, steps = 1, tail = 0;
#pragma GCC unroll 32
    for (int k = (int)LAD_COUNT_OF(taylor) - 1; k >= 0; k--)
        series = (series + taylor[k]) * t;
#pragma GCC unroll 32
    for (int k = 0; k < 12; k++)
        steps *= either_d(is_above, whole > k + 2 ? x - (k + 1) : 1, whole < 2 - k ? x + k : 1);
#pragma GCC unroll 32
    for (int k = (int)LAD_COUNT_OF(stirling) - 1; k >= 0; k--)
        tail = tail * (inverse * inverse) + stirling[k];
    const double logarithm = log_d(either_d(is_near, fabs(steps), size));
    const double far = (size - 0.5) * (logarithm - 1) + (0.41893853320467274 + tail * inverse);
    const double sine = sin(M_PI * fabs(x - rint(x)));
    const double reflected = either_d(sine == 0, INFINITY, -log_d(size * sine / M_PI) - far);
    return either_d(is_near, series + (is_above ? logarithm : -logarithm), either_d(x < 0, reflected, far));
}

void lad_cpu_apply_real(const lad_cpu_span *span)
{
    (span->dtype == LAD_F32 ? apply_s : apply_d)(span);
}
