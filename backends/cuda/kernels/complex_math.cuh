/* The elementary functions of a complex number, with C99's special values and branch cuts, and no overflow
 * on the way to a result that fits. Single precision is computed through these too. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_COMPLEX_MATH_CUH
#define LAD_BACKENDS_CUDA_KERNELS_COMPLEX_MATH_CUH

#include "backends/cuda/kernels/scalars.cuh"

namespace lad
{

/* Past this, exp overflows although its product with a sine may not. */
constexpr double LARGE_EXPONENT = 709;

LAD_DEVICE bool has_infinity(c128 z)
{
    return isinf(z.re) || isinf(z.im);
}

/* 1 for each infinite part and 0 for any other, with its sign. */
LAD_DEVICE c128 direction_of_infinity(c128 z)
{
    return {copysign(isinf(z.re) ? 1.0 : 0.0, z.re), copysign(isinf(z.im) ? 1.0 : 0.0, z.im)};
}

/* An even power of two that brings z well inside the range of doubles; 0 for all but extreme values. */
LAD_DEVICE int range_exponent(c128 z)
{
    const double larger = larger_part(z);
    return larger > 0x1p1020 ? -4 : larger < 0x1p-900 ? 200 : 0;
}

LAD_DEVICE c128 in_range(c128 z, int exponent)
{
    return scaled(z, exponent < 0 ? 0x1p-4 : exponent > 0 ? 0x1p200 : 1.0);
}

/* Smith's method. */
LAD_DEVICE c128 quotient(c128 x, c128 y)
{
    if (is_zero(y))
        return scaled(x, copysign((double)INFINITY, y.re));
    if (has_infinity(y) && is_finite(x))
        return scaled(in_range(x, -4) * conjugate(direction_of_infinity(y)), 0.0);
    const int x_exponent = range_exponent(x), y_exponent = range_exponent(y);
    x = in_range(x, x_exponent);
    y = in_range(y, y_exponent);
    if (fabs(y.re) < fabs(y.im)) {
        x = {x.im, -x.re};
        y = {y.im, -y.re};
    }
    const double ratio = y.im / y.re, denominator = y.re + y.im * ratio;
    const c128 q = {(x.re + x.im * ratio) / denominator, (x.im - x.re * ratio) / denominator};
    if (isnan(q.re) && isnan(q.im) && has_infinity(x) && is_finite(y))
        return scaled(direction_of_infinity(x) * conjugate(y), (double)INFINITY);
    return x_exponent == y_exponent ? q : times_power_of_two(q, y_exponent - x_exponent);
}

LAD_CALLED c128 complex_sqrt(c128 z)
{
    if (is_zero(z))
        return {0, z.im};
    if (isinf(z.im))
        return {INFINITY, z.im};
    const int exponent = range_exponent(z);
    const c128 w = in_range(z, exponent);
    const double root = sqrt((fabs(w.re) + modulus(w)) / 2) * (exponent < 0   ? 4
                                                               : exponent > 0 ? 0x1p-100
                                                                              : 1);
    const double other = fabs(z.im) / (2 * root);
    return z.re >= 0 ? c128{root, copysign(other, z.im)} : c128{other, copysign(root, z.im)};
}

LAD_DEVICE double log_modulus(c128 z)
{
    const double larger = larger_part(z), smaller = fmin(fabs(z.re), fabs(z.im));
    if (larger >= 0.5 && larger <= 2 && is_finite(z)) /* near the unit circle, the modulus rounds it away */
        return log1p(fma(smaller, smaller, (larger - 1) * (larger + 1))) / 2;
    const int exponent = range_exponent(z);
    return log(modulus(in_range(z, exponent))) - exponent * M_LN2;
}

LAD_CALLED c128 complex_log(c128 z)
{
    return {log_modulus(z), atan2(z.im, z.re)};
}

/* z / |z|, and 1 at 0. */
LAD_DEVICE c128 phase(c128 z)
{
    if (is_zero(z))
        return {1, 0};
    z = in_range(z, range_exponent(z));
    const double length = modulus(z);
    return {z.re / length, z.im / length};
}

/* x times y, where an exact zero stays one beside an infinity or a NaN. */
LAD_DEVICE double absorbing_product(double x, double y)
{
    return (x == 0 && !isfinite(y)) || (y == 0 && !isfinite(x)) ? copysign(0.0, x) * copysign(1.0, y) : x * y;
}

/* `scale` times e^exponent times w, whose parts are sines and cosines, or NaN for an infinite angle. */
LAD_DEVICE c128 times_exponential(c128 w, double exponent, double scale)
{
    const bool large = exponent > LARGE_EXPONENT;
    const double factor = exp(large ? exponent / 2 : exponent);
    for (int i = large ? 2 : 1; i > 0; i--, scale = 1)
        w = {absorbing_product(w.re, factor * scale), absorbing_product(w.im, factor * scale)};
    return w;
}

LAD_CALLED c128 complex_exp(c128 z)
{
    if (z.re == INFINITY && !isfinite(z.im))
        return {z.re, NAN};
    if (isfinite(z.re) && !isfinite(z.im))
        return {NAN, NAN};
    return times_exponential({cos(z.im), sin(z.im)}, z.re, 1);
}

/* sin z = sin x cosh y + i cos x sinh y, and cos z = cos x cosh y - i sin x sinh y. */
LAD_CALLED c128 sine_or_cosine(c128 z, bool cosine)
{
    if (isinf(z.im) && !isfinite(z.re))
        return cosine ? c128{INFINITY, NAN} : c128{NAN, INFINITY};
    const double s = sin(z.re), c = cos(z.re), even = cosine ? c : s, odd = cosine ? -s : c;
    if (fabs(z.im) > LARGE_EXPONENT)
        return times_exponential({even, odd * copysign(1.0, z.im)}, fabs(z.im), 0.5);
    return {absorbing_product(even, cosh(z.im)), absorbing_product(odd, sinh(z.im))};
}

LAD_DEVICE c128 complex_sin(c128 z)
{
    return sine_or_cosine(z, false);
}

LAD_DEVICE c128 complex_cos(c128 z)
{
    return sine_or_cosine(z, true);
}

LAD_CALLED c128 operator/(c128 x, c128 y)
{
    return quotient(x, y);
}

LAD_DEVICE c128 complex_pow(c128 x, c128 y)
{
    return complex_exp(y * complex_log(x));
}

/* An odd function's circular and hyperbolic forms differ by this on both sides. */
LAD_DEVICE c128 swapped(c128 z)
{
    return {z.im, z.re};
}

LAD_DEVICE c128 complex_sinh(c128 z)
{
    return swapped(complex_sin(swapped(z)));
}

LAD_DEVICE c128 complex_cosh(c128 z)
{
    return complex_cos({-z.im, z.re});
}

/* This and the inverse functions are by Kahan's formulas (1987). The real part is not infinite. */
LAD_CALLED c128 complex_tanh(c128 z)
{
    if (!isfinite(z.im))
        return {z.re == 0 ? z.re : NAN, NAN};
    const double tangent = tan(z.im), secant_squared = 1 + tangent * tangent;
    if (fabs(z.re) > 22)
        return {copysign(1.0, z.re), 4 * tangent / secant_squared * exp(-2 * fabs(z.re))};
    const double s = sinh(z.re), denominator = 1 + secant_squared * s * s;
    return {secant_squared * sqrt(1 + s * s) * s / denominator, z.im == 0 ? z.im : tangent / denominator};
}

/* Beside such a number, 1 is nothing, and a square may overflow. */
LAD_DEVICE bool is_far(c128 z)
{
    return larger_part(z) > 0x1p500;
}

LAD_CALLED c128 inverse_sine_or_cosine(c128 z, bool cosine)
{
    if (z.re == 0 && isnan(z.im))
        return {cosine ? M_PI_2 : z.re, z.im};
    double up, along, height;
    if (is_far(z)) {
        up = cosine ? fabs(z.im) : z.re;
        along = cosine ? z.re : fabs(z.im);
        height = complex_log(z).re + M_LN2;
    } else {
        const c128 below = complex_sqrt({1 - z.re, -z.im}), above = complex_sqrt({1 + z.re, z.im});
        up = cosine ? below.re : z.re;
        along = cosine ? above.re : below.re * above.re - below.im * above.im;
        height = asinh(below.re * above.im - below.im * above.re);
    }
    return {(cosine && !is_far(z) ? 2 : 1) * atan2(up, along), copysign(height, cosine ? -z.im : z.im)};
}

LAD_DEVICE c128 complex_asin(c128 z)
{
    return inverse_sine_or_cosine(z, false);
}

LAD_DEVICE c128 complex_acos(c128 z)
{
    return inverse_sine_or_cosine(z, true);
}

LAD_DEVICE c128 complex_asinh(c128 z)
{
    return swapped(complex_asin(swapped(z)));
}

LAD_DEVICE c128 complex_acosh(c128 z)
{
    const c128 angle = complex_acos(z);
    return {fabs(angle.im), copysign(angle.re, z.im)};
}

LAD_CALLED c128 complex_atanh(c128 z)
{
    const double a = fabs(z.re), b = z.im;
    if (is_far(z)) {
        const double half = modulus(scaled(z, 0.5));
        return {copysign(isinf(half) || a == 0 ? 0 : a / half / half / 4, z.re),
                isnan(b) || isnan(half) ? NAN : copysign(M_PI_2, b)};
    }
    const double real = a == 0                         ? 0
                        : a == 1 && fabs(b) < 0x1p-500 ? (M_LN2 - log(fabs(b))) / 2
                                                       : log1p(4 * a / ((1 - a) * (1 - a) + b * b)) / 4;
    return {copysign(real, z.re), atan2(2 * b, (1 - a) * (1 + a) - b * b) / 2};
}

LAD_DEVICE c128 complex_atan(c128 z)
{
    return swapped(complex_atanh(swapped(z)));
}

} // namespace lad

#endif
