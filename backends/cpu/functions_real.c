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

#define TEMPLATE "backends/cpu/functions_real.inc"
#include "backends/cpu/each_dtype.inc"

void lad_cpu_apply_real(const lad_cpu_span *span)
{
    (span->dtype == LAD_F32 ? apply_s : apply_d)(span);
}
