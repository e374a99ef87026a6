/* A product of many numbers that neither overflows nor underflows on the way, for the CPU and the GPU. */
#ifndef LAD_BACKENDS_WIDE_PRODUCT_H
#define LAD_BACKENDS_WIDE_PRODUCT_H

#include "protocol/half.h"

#include <math.h>
#include <stdbool.h>

/* (re + i im) 2^exponent. Two such multiply within the range of a double. */
typedef struct lad_wide {
    double re, im, exponent;
} lad_wide;

LAD_PORTABLE lad_wide lad_wide_of(double re, double im, double exponent)
{
    const double size = fabs(re) + fabs(im);
    lad_wide x = {re, im, exponent};
    if (size > 0x1p-256 && size < 0x1p256)
        return x;
    int shift = 0;
    frexp(fmax(fabs(re), fabs(im)), &shift);
    x.re = ldexp(re, -shift);
    x.im = ldexp(im, -shift);
    x.exponent += shift;
    return x;
}

LAD_PORTABLE lad_wide lad_wide_times(lad_wide x, lad_wide y, bool is_complex)
{
    return lad_wide_of(is_complex ? x.re * y.re - x.im * y.im : x.re * y.re,
                       is_complex ? x.re * y.im + x.im * y.re : 0, x.exponent + y.exponent);
}

/* One of its parts as a double. A part that is zero has no sign. */
LAD_PORTABLE double lad_wide_part(double part, double exponent)
{
    return part == 0 ? 0 : exponent == 0 ? part : ldexp(part, (int)fmax(-1e4, fmin(1e4, rint(exponent))));
}

#endif
