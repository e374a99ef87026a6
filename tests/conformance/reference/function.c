#include "tests/conformance/reference/function.h"

#include <math.h>

typedef long double complex wide;
typedef __int128 whole;

enum { BELOW = 1, SAME = 2, ABOVE = 4, UNORDERED = 8 };

/* By the real parts and then the imaginary ones, which is also exact for a 64-bit integer's two parts. */
static int order_of(value x, value y)
{
    if (is_nan(x) || is_nan(y))
        return UNORDERED;
    if (creal(x) != creal(y))
        return creal(x) < creal(y) ? BELOW : ABOVE;
    return cimag(x) < cimag(y) ? BELOW : cimag(x) > cimag(y) ? ABOVE : SAME;
}

static bool holds(function f, value x, value y)
{
    static const int orders[] = {[FN_equal] = SAME,    [FN_not_equal] = BELOW | ABOVE | UNORDERED,
                                 [FN_less] = BELOW,    [FN_less_equal] = BELOW | SAME,
                                 [FN_greater] = ABOVE, [FN_greater_equal] = ABOVE | SAME};
    const bool is_infinite = isinf(creal(x)) || isinf(cimag(x));
    return f == FN_isfinite  ? !is_infinite && !is_nan(x)
           : f == FN_isinf   ? is_infinite
           : f == FN_isnan   ? is_nan(x)
           : f == FN_signbit ? signbit(creal(x)) != 0
                             : (order_of(x, y) & orders[f]) != 0;
}

/* The first NaN wins, unless the function passes over them. */
static value extreme(function f, value x, value y)
{
    if (is_nan(x) || is_nan(y))
        return is_nan(x) == (f == FN_maximum || f == FN_minimum) ? x : y;
    return order_of(y, x) == (f == FN_maximum || f == FN_fmax ? ABOVE : BELOW) ? y : x;
}

/* This and the next are modulo 2^64. */
static uint64_t product_of(whole x, whole y)
{
    return (uint64_t)x * (uint64_t)y;
}

static uint64_t whole_power(uint64_t x, whole y)
{
    if (y == 0)
        return 1;
    const uint64_t root = whole_power(x, y / 2);
    return root * root * (y % 2 ? x : 1);
}

static whole floored(whole x, whole y)
{
    return y < 0 ? floored(-x, -y) : x >= 0 ? x / y : -((y - 1 - x) / y);
}

static whole of_integers(function f, whole x, whole y, int bits)
{
    const whole shift = (whole)1 << (y < 0 || y > bits ? bits : y);
    switch (f) {
    case FN_add:
        return x + y;
    case FN_subtract:
        return x - y;
    case FN_multiply:
    case FN_square:
        return product_of(x, f == FN_square ? x : y);
    case FN_floor_divide:
        return y ? floored(x, y) : 0;
    case FN_remainder:
        return y ? x - floored(x, y) * y : 0;
    case FN_fmod:
        return y ? x % y : 0;
    case FN_power:
        return y >= 0 ? whole_power((uint64_t)x, y) : x == 1 || x == -1 ? whole_power((uint64_t)x, -y) : 0;
    case FN_negative:
        return -x;
    case FN_abs:
        return x < 0 ? -x : x;
    case FN_sign:
        return x < 0 ? -1 : x > 0;
    case FN_imag:
        return 0;
    case FN_bitwise_and:
    case FN_logical_and:
        return x & y;
    case FN_bitwise_or:
    case FN_logical_or:
        return x | y;
    case FN_bitwise_xor:
    case FN_logical_xor:
        return x ^ y;
    case FN_bitwise_invert:
    case FN_logical_not:
        return bits == 1 ? 1 - x : -1 - x;
    case FN_bitwise_left_shift:
        return product_of(x, shift);
    case FN_bitwise_right_shift:
        return floored(x, shift);
    default:
        return x;
    }
}

static value exact_value(function f, lad_dtype dtype, value x, value y)
{
    const whole z = of_integers(f, (whole)creal(x) + (whole)cimag(x), (whole)creal(y) + (whole)cimag(y),
                                dtype == LAD_BOOL ? 1 : 8 * dtypes[dtype].size);
    const uint64_t bits = dtype == LAD_BOOL ? z != 0 : (uint64_t)z;
    return element_load(dtype, &bits);
}

/* The next number of the dtype, found as the least step that its rounding keeps. */
static double neighbour(lad_dtype dtype, double x, double y)
{
    if (isnan(x) || isnan(y) || x == y)
        return isnan(x) ? x : y;
    if (isinf(x))
        return copysign(largest(dtype), x);
    const int exponent =
        x == 0 || ilogb(x) <= dtypes[dtype].min_exponent ? dtypes[dtype].min_exponent : ilogb(x) - 1;
    const double step = copysign(ldexp(epsilon(dtype), exponent), y > x ? 1 : -1);
    const long double near = (long double)x + step;
    const double next = creal(rounded(dtype, (double)near)) == near ? (double)near : x + 2 * step;
    return next == 0 ? copysign(0, x) : next;
}

static long double floor_quotient(long double x, long double y)
{
    const long double plain = x / y, quotient = floorl(plain);
    if (isinf(y) || !isfinite(plain) || x == 0)
        return plain;
    return fmal(-quotient, y, x) / y < 0 ? quotient - 1 : quotient;
}

static double floor_rest(double x, double y)
{
    const double rest = (double)fmodl(x, y);
    return rest == 0 ? copysign(0, y) : signbit(rest) != signbit(y) ? rest + y : rest;
}

static long double log_of_sum(long double x, long double y)
{
    const long double larger = fmaxl(x, y);
    return isnan(x) || isnan(y) ? NAN
           : isinf(larger)      ? larger
                                : larger + logl(expl(x - larger) + expl(y - larger));
}

#define BOTH(name) [FN_##name] = {name##l, c##name##l}
static const struct {
    long double (*of_real)(long double);
    wide (*of_complex)(wide);
} library[FUNCTION_COUNT] = {BOTH(sqrt),
                             BOTH(exp),
                             BOTH(log),
                             BOTH(sin),
                             BOTH(cos),
                             BOTH(tan),
                             BOTH(asin),
                             BOTH(acos),
                             BOTH(atan),
                             BOTH(sinh),
                             BOTH(cosh),
                             BOTH(tanh),
                             BOTH(asinh),
                             BOTH(acosh),
                             BOTH(atanh),
                             [FN_floor] = {floorl, NULL},
                             [FN_ceil] = {ceill, NULL},
                             [FN_trunc] = {truncl, NULL},
                             [FN_round] = {nearbyintl, NULL},
                             [FN_abs] = {fabsl, NULL},
                             [FN_cbrt] = {cbrtl, NULL},
                             [FN_erf] = {erfl, NULL},
                             [FN_erfc] = {erfcl, NULL},
                             [FN_exp2] = {exp2l, NULL},
                             [FN_expm1] = {expm1l, NULL},
                             [FN_log2] = {log2l, NULL},
                             [FN_log10] = {log10l, NULL},
                             [FN_log1p] = {log1pl, NULL}};

/* What IEEE 754 defines is done in double, as a second rounding from long double could differ. */
static long double of_reals(function f, lad_dtype dtype, double x, double y)
{
    switch (f) {
    case FN_add:
        return x + y;
    case FN_subtract:
        return x - y;
    case FN_multiply:
        return x * y;
    case FN_square:
        return x * x;
    case FN_divide:
        return x / y;
    case FN_reciprocal:
        return 1 / x;
    case FN_sqrt:
        return sqrt(x);
    case FN_floor_divide:
        return floor_quotient(x, y);
    case FN_remainder:
        return floor_rest(x, y);
    case FN_fmod:
        return fmodl(x, y);
    case FN_power:
        return powl(x, y);
    case FN_negative:
        return -x;
    case FN_sign:
        return x == 0 ? 0 : isnan(x) ? x : copysign(1, x);
    case FN_copysign:
        return signbit(y) ? -fabs(x) : fabs(x);
    case FN_nextafter:
        return neighbour(dtype, x, y);
    case FN_imag:
        return 0;
    case FN_hypot:
        return hypotl(x, y);
    case FN_atan2:
        return atan2l(x, y);
    case FN_logaddexp:
        return log_of_sum(x, y);
    case FN_expit:
        return 1 / (1 + expl(-x));
    case FN_logit:
        return x > 0.25 ? 2 * atanhl(2.0L * x - 1) : logl(x / (1.0L - x));
    case FN_gammaln:
        return x == -INFINITY ? x : lgammal_r(x, &(int){0});
    default:
        return library[f].of_real ? library[f].of_real(x) : x;
    }
}

/* Near 0, the first terms of the series of expm1 or log1p. */
static wide series(function f, wide x)
{
    wide sum = 0, power = 1;
    for (int k = 1; k < 12; k++) {
        power *= f == FN_expm1 ? x / k : -x;
        sum += f == FN_expm1 ? power : -power / k;
    }
    return sum;
}

static wide direction(wide x)
{
    const bool real_is_infinite = isinf(creall(x)), imaginary_is_infinite = isinf(cimagl(x));
    if (is_nan((value)x) || (real_is_infinite && imaginary_is_infinite))
        return CMPLXL(NAN, NAN);
    if (real_is_infinite || imaginary_is_infinite)
        return CMPLXL(copysignl(real_is_infinite, creall(x)), copysignl(imaginary_is_infinite, cimagl(x)));
    return x == 0 ? 0 : x / cabsl(x);
}

static wide of_complex(function f, wide x, wide y)
{
    switch (f) {
    case FN_add:
        return (value)x + (value)y;
    case FN_subtract:
        return (value)x - (value)y;
    case FN_multiply:
        return x * y;
    case FN_square:
        return x * x;
    case FN_divide:
        return x / y;
    case FN_reciprocal:
        return 1 / x;
    case FN_power:
        return cpowl(x, y);
    case FN_negative:
        return -x;
    case FN_abs:
        return cabsl(x);
    case FN_sign:
        return direction(x);
    case FN_conj:
        return conjl(x);
    case FN_real:
        return creall(x);
    case FN_imag:
        return cimagl(x);
    case FN_round:
        return CMPLXL(nearbyintl(creall(x)), nearbyintl(cimagl(x)));
    case FN_expm1:
        return cabsl(x) < 0.01L ? series(f, x) : cexpl(x) - 1;
    case FN_log1p:
        return cabsl(x) < 0.01L ? series(f, x) : clogl(x + 1);
    case FN_log2:
    case FN_log10:
        return clogl(x) / logl(f == FN_log2 ? 2 : 10);
    default:
        return library[f].of_complex ? library[f].of_complex(x) : x;
    }
}

lad_dtype function_dtype(function f, lad_dtype dtype)
{
    if (is_complex(dtype) && (f == FN_abs || f == FN_real || f == FN_imag))
        return dtypes[dtype].real;
    return f <= FN_signbit ? LAD_BOOL : f == FN_complex ? dtypes[dtype].paired : dtype;
}

value function_value(function f, lad_dtype dtype, value x, value y)
{
    if (f <= FN_signbit)
        return holds(f, x, y);
    if (f >= FN_maximum && f <= FN_fmin)
        return extreme(f, x, y);
    if (f == FN_complex)
        return CMPLX(creal(x), creal(y));
    if (!is_floating(dtype))
        return exact_value(f, dtype, x, y);
    return rounded(function_dtype(f, dtype), is_complex(dtype)
                                                 ? (value)of_complex(f, x, y)
                                                 : (double)of_reals(f, dtype, creal(x), creal(y)));
}
