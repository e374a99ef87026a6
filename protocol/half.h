/* The two 16-bit floating types. Narrowing rounds once, to nearest even. Kernels include this too. */
#ifndef LAD_PROTOCOL_HALF_H
#define LAD_PROTOCOL_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Marks a function that the host and the GPU share. */
#ifdef __CUDACC__
#define LAD_PORTABLE static inline __host__ __device__
#else
#define LAD_PORTABLE static inline
#endif

LAD_PORTABLE float lad_float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

LAD_PORTABLE float lad_bf16_to_float(uint16_t half)
{
    return lad_float_from_bits((uint32_t)half << 16);
}

LAD_PORTABLE float lad_f16_to_float(uint16_t half)
{
    const uint32_t magnitude = half & 0x7fffU;
    const float value = magnitude >= 0x7c00U  ? lad_float_from_bits(0x7f800000U | magnitude << 13)
                        : magnitude >= 0x400U ? lad_float_from_bits((magnitude << 13) + (112U << 23))
                                              : (float)magnitude * 0x1p-24F;
    return half & 0x8000U ? -value : value;
}

/* Rounds to a 16-bit format that has `fraction_bits` bits of fraction. */
LAD_PORTABLE uint16_t lad_half_from_double(double value, int fraction_bits)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t sign = bits >> 48 & 0x8000U, magnitude = bits & ~(UINT64_C(1) << 63);
    const uint64_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
    if (magnitude > UINT64_C(0x7ff) << 52)
        return (uint16_t)(sign | infinity | UINT64_C(1) << (fraction_bits - 1));

    const int exponent = (int)(magnitude >> 52) - 1023 + (1 << (14 - fraction_bits)) - 1;
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return (uint16_t)sign;
    const uint64_t significand = (magnitude & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    const uint64_t nudge = (UINT64_C(1) << (dropped - 1)) - 1 + (significand >> dropped & 1);
    /* The leading 1 of the significand adds the last step of the exponent, as does a carry. */
    const uint64_t rounded =
        ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + ((significand + nudge) >> dropped);
    return (uint16_t)(sign | (rounded < infinity ? rounded : infinity));
}

LAD_PORTABLE uint16_t lad_f16_from_double(double value)
{
    return lad_half_from_double(value, 10);
}

LAD_PORTABLE uint16_t lad_bf16_from_double(double value)
{
    return lad_half_from_double(value, 7);
}

/* nextafter for a half of either type, which has these bits and the value x. `next` is what nextafterf gave.
 */
LAD_PORTABLE uint16_t lad_half_next(uint16_t bits, float x, float next)
{
    if (isnan(next))
        return 0x7fffU;
    if (x == 0)
        return (uint16_t)((signbit(next) ? 0x8000U : 0) | (next != 0));
    return (uint16_t)(bits + (fabsf(next) > fabsf(x)) - (fabsf(next) < fabsf(x)));
}

#endif
