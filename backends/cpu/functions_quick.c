/* Complex functions in vectors, from the real functions of their parts. */
#include "backends/cpu/functions.h"

typedef double block[LAD_CPU_BLOCK];

/* Whether squares and products of such numbers stay well inside the range. */
LAD_CPU_INLINE bool is_moderate(double a, double b)
{
    const double size = fabs(a) + fabs(b);
    return (size > 0x1p-500) & (size < 0x1p500);
}

/* Smith's method for (a + ib) / (c + id). */
LAD_CPU_INLINE void put_quotient(double *out, double a, double b, double c, double d)
{
    const bool turns = fabs(c) < fabs(d);
    const bool can_divide = is_moderate(c, d),
               is_safe = can_divide & (is_moderate(a, b) | (fabs(a) + fabs(b) == 0));
    const double larger = turns ? d : c, smaller = turns ? c : d, ratio = smaller / larger;
    const double divisor = is_safe ? larger + smaller * ratio : NAN;
    const double p = turns ? ratio : 1, q = turns ? 1 : ratio;
    out[0] = (a * p + b * q) / divisor;
    out[1] = (b * p - a * q) / divisor;
}

LAD_CPU_INLINE void put_root(double *out, double a, double b)
{
    const double root = is_moderate(a, b) ? sqrt((fabs(a) + sqrt(a * a + b * b)) / 2) : NAN;
    const double other = fabs(b) / (2 * root);
    out[0] = a < 0 ? other : root;
    out[1] = copysign(a < 0 ? root : other, b);
}

/* A loop over the parts a and b of x's elements. */
#define EACH(...)                                                            \
    LAD_CPU_SIMD                                                             \
    for (int64_t i = 0; i < count; i++) {                                    \
        __attribute__((unused)) const double a = x[2 * i], b = x[2 * i + 1]; \
        __VA_ARGS__;                                                         \
    }

/* The circular and hyperbolic functions, which are each other's with the parts exchanged. */
LAD_CPU_INLINE void put_waves(lad_function function, int64_t count, double *out, const double *x)
{
    _Alignas(64) block sines, cosines, odd;
    const bool is_circular = function == LAD_FN_SIN || function == LAD_FN_COS || function == LAD_FN_TAN;
    /* Squares stay in range, and so does a tangent's smaller part. */
    EACH(const double growing = is_circular ? b : a; odd[i] = fabs(growing) < 300 ? growing : NAN;
         sines[i] = is_circular ? a : b)
    lad_cpu_apply_to_doubles(LAD_FN_SINH, count, odd, odd, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_COS, count, cosines, sines, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_SIN, count, sines, sines, NULL);
#define PUT(first, second, exchanges)                                              \
    EACH(const double even = sqrt(1 + odd[i] * odd[i]), p = (first), q = (second); \
         out[2 * i] = (exchanges) ? q : p; out[2 * i + 1] = (exchanges) ? p : q)
#define DIVISOR (odd[i] * odd[i] + cosines[i] * cosines[i])
    if (function == LAD_FN_SIN || function == LAD_FN_SINH) {
        PUT(odd[i] * cosines[i], even * sines[i], is_circular)
    } else if (function == LAD_FN_COS || function == LAD_FN_COSH) {
        PUT(even * cosines[i], odd[i] * sines[i] * (is_circular ? -1 : 1), false)
    } else {
        PUT(odd[i] * even / DIVISOR, sines[i] * cosines[i] / DIVISOR, is_circular)
    }
}

LAD_CPU_INLINE void put_exponentials(bool less_one, int64_t count, double *out, const double *x)
{
    _Alignas(64) block reals, angles, sizes, cosines, sines;
    EACH(reals[i] = fabs(a) < 700 ? a : NAN; angles[i] = b)
    lad_cpu_apply_to_doubles(LAD_FN_EXP, count, sizes, reals, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_COS, count, cosines, angles, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_SIN, count, sines, angles, NULL);
    EACH(out[2 * i] = sizes[i] * cosines[i]; out[2 * i + 1] = sizes[i] * sines[i])
    if (!less_one)
        return;
    /* Near a real part of 0, 1 is taken from each factor before they are multiplied. */
    lad_cpu_apply_to_doubles(LAD_FN_EXPM1, count, reals, reals, NULL);
    EACH(const double cosine = cosines[i], versine = sines[i] * sines[i] / (1 + fabs(cosine));
         const double near = (reals[i] + 0.0) * cosine - (cosine > 0 ? versine : 1 - cosine);
         out[2 * i] = fabs(a) < 1 ? near : sizes[i] * cosine - 1; out[2 * i + 1] = sizes[i] * sines[i])
}

/* Near the unit circle, the squared modulus would round the real part away. Its `excess` over 1 does not.
 * That is 1 where it is not used. */
LAD_CPU_INLINE void put_logarithms(lad_function function, int64_t count, double *out, const double *x)
{
    _Alignas(64) block reals, angles, squares, excess;
    const double added = function == LAD_FN_LOG1P ? 1 : -0.0;
    const double unit = function == LAD_FN_LOG2 ? M_LOG2E : function == LAD_FN_LOG10 ? M_LOG10E : 1;
    EACH(const double real = reals[i] = a + added; angles[i] = b;
         squares[i] = is_moderate(real, b) ? real * real + b * b : NAN;
         const double larger = fabs(real) > fabs(b) ? fabs(real) : fabs(b),
         other = fabs(real) > fabs(b) ? b : real;
         excess[i] = fabs(squares[i] - 1) < 0.5 ? (larger - 1) * (larger + 1) + other * other : 1)
    if (function == LAD_FN_LOG1P) {
        EACH(const double far = excess[i];
             excess[i] = fabs(squares[i] - 1) < 0.75 ? a * (2 + a) + b * b : far)
    }
    lad_cpu_apply_to_doubles(LAD_FN_ATAN2, count, angles, angles, reals);
    lad_cpu_apply_to_doubles(LAD_FN_LOG, count, squares, squares, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_LOG1P, count, reals, excess, NULL);
    EACH(const double far = squares[i], near = reals[i];
         out[2 * i] = (excess[i] == 1 ? far : near) / 2 * unit; out[2 * i + 1] = angles[i] * unit)
}

/* atanh(u + iv), or atan with the parts exchanged. */
LAD_CPU_INLINE void put_inverse_tangents(bool is_circular, int64_t count, double *out, const double *x)
{
    _Alignas(64) block ratios, ups, alongs;
    EACH(const double u = fabs(is_circular ? b : a), v = is_circular ? a : b;
         ratios[i] = is_moderate(1 - u, v) ? 4 * u / ((1 - u) * (1 - u) + v * v) : NAN; ups[i] = 2 * v;
         alongs[i] = (1 - u) * (1 + u) - v * v)
    lad_cpu_apply_to_doubles(LAD_FN_LOG1P, count, ratios, ratios, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_ATAN2, count, ups, ups, alongs);
    EACH(const double size = copysign(ratios[i] / 4, is_circular ? b : a), angle = ups[i] / 2;
         out[2 * i] = is_circular ? angle : size; out[2 * i + 1] = is_circular ? size : angle)
}

typedef enum form { NO_FORM, QUOTIENT, ROOT, DIRECTION, EXPONENTIAL, LOGARITHM, WAVE, INVERSE_TANGENT } form;

static const uint8_t forms[LAD_FN_COUNT] = {[LAD_FN_DIVIDE] = QUOTIENT,
                                            [LAD_FN_RECIPROCAL] = QUOTIENT,
                                            [LAD_FN_SQRT] = ROOT,
                                            [LAD_FN_SIGN] = DIRECTION,
                                            [LAD_FN_EXP] = EXPONENTIAL,
                                            [LAD_FN_EXPM1] = EXPONENTIAL,
                                            [LAD_FN_LOG] = LOGARITHM,
                                            [LAD_FN_LOG2] = LOGARITHM,
                                            [LAD_FN_LOG10] = LOGARITHM,
                                            [LAD_FN_LOG1P] = LOGARITHM,
                                            [LAD_FN_SIN] = WAVE,
                                            [LAD_FN_COS] = WAVE,
                                            [LAD_FN_TAN] = WAVE,
                                            [LAD_FN_SINH] = WAVE,
                                            [LAD_FN_COSH] = WAVE,
                                            [LAD_FN_TANH] = WAVE,
                                            [LAD_FN_ATAN] = INVERSE_TANGENT,
                                            [LAD_FN_ATANH] = INVERSE_TANGENT};

bool lad_cpu_has_quick_form(lad_function function)
{
    return forms[function] != NO_FORM;
}

LAD_CPU_CLONED_WIDE void lad_cpu_quick_loops(const lad_cpu_span *span)
{
    const lad_function function = span->function;
    const int64_t count = span->count & -LAD_CPU_RUN;
    const double *x = span->in[0], *y = span->in[1];
    double *out = span->out;
    if (count <= 0)
        return;
    switch ((form)forms[function]) {
    case QUOTIENT:
        if (function == LAD_FN_DIVIDE) {
            EACH(put_quotient(out + 2 * i, a, b, y[2 * i], y[2 * i + 1]))
        } else {
            EACH(put_quotient(out + 2 * i, 1, 0, a, b))
        }
        break;
    case ROOT:
        EACH(put_root(out + 2 * i, a, b))
        break;
    case DIRECTION:
        EACH(const double size = is_moderate(a, b) ? sqrt(a * a + b * b) : NAN; out[2 * i] = a / size;
             out[2 * i + 1] = b / size)
        break;
    case EXPONENTIAL:
        put_exponentials(function == LAD_FN_EXPM1, count, out, x);
        break;
    case LOGARITHM:
        put_logarithms(function, count, out, x);
        break;
    case WAVE:
        put_waves(function, count, out, x);
        break;
    case INVERSE_TANGENT:
        put_inverse_tangents(function == LAD_FN_ATAN, count, out, x);
        break;
    case NO_FORM:
        break;
    }
}
