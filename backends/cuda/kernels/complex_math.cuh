/* The elementary functions of a complex number, with C99's special values and branch cuts, and no overflow
 * on the way to a result that fits. Single precision is computed through these too. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_COMPLEX_MATH_CUH
#define LAD_BACKENDS_CUDA_KERNELS_COMPLEX_MATH_CUH

#include "backends/cuda/kernels/scalars.cuh"

namespace lad
{

constexpr double LN_2 = 0.693147180559945309417;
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

LAD_DEVICE c128 complex_sqrt(c128 z)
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
    return log(modulus(in_range(z, exponent))) - exponent * LN_2;
}

LAD_DEVICE c128 complex_log(c128 z)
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

/* e^exponent times w, whose parts are sines and cosines, or NaN for those of an infinite angle. */
LAD_DEVICE c128 times_exponential(c128 w, double exponent)
{
    const bool large = exponent > LARGE_EXPONENT;
    const double factor = exp(large ? exponent / 2 : exponent);
    for (int i = large ? 2 : 1; i > 0; i--)
        w = {absorbing_product(w.re, factor), absorbing_product(w.im, factor)};
    return w;
}

LAD_DEVICE c128 complex_exp(c128 z)
{
    if (z.re == INFINITY && !isfinite(z.im))
        return {z.re, NAN};
    if (isfinite(z.re) && !isfinite(z.im))
        return {NAN, NAN};
    return times_exponential({cos(z.im), sin(z.im)}, z.re);
}

/* sin z = sin x cosh y + i cos x sinh y, and cos z = cos x cosh y - i sin x sinh y. */
LAD_DEVICE c128 sine_or_cosine(c128 z, bool cosine)
{
    if (isinf(z.im) && !isfinite(z.re))
        return cosine ? c128{INFINITY, NAN} : c128{NAN, INFINITY};
    const double s = sin(z.re), c = cos(z.re), even = cosine ? c : s, odd = cosine ? -s : c;
    if (fabs(z.im) > LARGE_EXPONENT)
        return times_exponential({even / 2, odd * copysign(0.5, z.im)}, fabs(z.im));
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

LAD_DEVICE c128 operator/(c128 x, c128 y)
{
    return quotient(x, y);
}

/* As NumPy: x^0 is 1, 0^y is 0 where y's real part is positive, and small whole powers are products. */
LAD_DEVICE c128 power(c128 x, c128 y)
{
    if (is_zero(y))
        return {1, 0};
    if (is_zero(x))
        return y.re > 0 ? c128{0, 0} : c128{NAN, NAN};
    if (y.im != 0 || !(fabs(y.re) < 100) || y.re != trunc(y.re))
        return complex_exp(y * complex_log(x));
    int left = (int)fabs(y.re);
    for (; left % 2 == 0; left /= 2)
        x = x * x;
    c128 product = x;
    while ((left /= 2) > 0) {
        x = x * x;
        if (left % 2)
            product = product * x;
    }
    return y.re < 0 ? quotient({1, 0}, product) : product;
}

} // namespace lad

#endif
