/* Casts between any two dtypes, a chunk at a time: between integers through 64 bits, and otherwise through
 * doubles. Each result is rounded once. */
#include "backends/cpu/cpu.h"
#include "protocol/half.h"

#include <math.h>

#define CHUNK 256
#define FLOATING (LAD_DTYPES_LAPACK | LAD_DTYPES_HALF)

/* The case of a switch that sets wide[i] from element x of `in`. */
#define WIDEN(dtype, type, value)                 \
    case dtype:                                   \
        for (int64_t i = 0; i < count; i++) {     \
            const type x = ((const type *)in)[i]; \
            wide[i] = (value);                    \
        }                                         \
        break

/* The case of a switch that sets element i of `out` from x, which is wide[i]. */
#define NARROW(dtype, type, value)               \
    case dtype:                                  \
        for (int64_t i = 0; i < count; i++) {    \
            const __typeof__(*wide) x = wide[i]; \
            ((type *)out)[i] = (type)(value);    \
        }                                        \
        break

/* The double nearest to an integer or, if it is to be rounded again, one that is exact and lies on the
 * same side of every narrower type's ties. */
static inline double from_magnitude(uint64_t magnitude, bool rounded_again)
{
    if (rounded_again && magnitude >> 53 && magnitude & 0x7ffU)
        magnitude = (magnitude & ~UINT64_C(0x7ff)) | 0x800U;
    return (double)magnitude;
}

static inline double from_signed(int64_t x, bool rounded_again)
{
    return copysign(from_magnitude(x < 0 ? -(uint64_t)x : (uint64_t)x, rounded_again), x < 0 ? -1 : 1);
}

/* Of a complex number: what decides a cast to `target`, which is real. */
static inline double from_complex(double real, double imaginary, lad_dtype target)
{
    return target == LAD_BOOL ? fabs(real) + fabs(imaginary) : real;
}

static inline double clamped(double x, double least, double most)
{
    const double number = isnan(x) ? 0 : x, raised = number < least ? least : number;
    return raised > most ? most : raised;
}

/* The next three give the halves of protocol/half.h without a branch, so that their loops vectorise. This one
 * gives the bits of a float next to x, the odd one unless x is exact, which a second rounding cannot mislead.
 */
LAD_CPU_INLINE uint32_t rounded_to_odd(double x)
{
    const float nearest = (float)x, excess = (float)(fabs((double)nearest) > fabs(x) ? 1.0 : 0.0),
                inexact = (float)((double)nearest != x ? 1.0 : 0.0);
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    return (bits - (excess != 0)) | (inexact != 0);
}

LAD_CPU_INLINE uint32_t to_bf16(uint32_t bits)
{
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return is_nan ? (bits >> 16 & 0x8000U) | 0x7fc0U : (bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
}

LAD_CPU_INLINE uint32_t to_f16(uint32_t bits)
{
    const uint32_t magnitude = bits & 0x7fffffffU;
    /* Beside one half, a float's last place is that of a subnormal f16. */
    const float shifted = lad_float_from_bits(magnitude) + 0.5F;
    uint32_t half;
    memcpy(&half, &shifted, sizeof half);
    const uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1)) >> 13;
    half = magnitude < 113U << 23 ? half & 0x7ffU : normal < 0x7c00U ? normal : 0x7c00U;
    return (bits >> 16 & 0x8000U) | (magnitude > 0x7f800000U ? 0x7e00U : half);
}

LAD_CPU_INLINE void widen_to_doubles(double *restrict wide, const void *in, lad_dtype dtype, lad_dtype target,
                                     int64_t count)
{
    const bool rounded_again = lad_dtype_real(target) != LAD_F64;
    switch (dtype) {
        WIDEN(LAD_F16, uint16_t, lad_f16_to_float(x));
        WIDEN(LAD_BF16, uint16_t, lad_bf16_to_float(x));
        WIDEN(LAD_F32, float, x);
        WIDEN(LAD_F64, double, x);
        WIDEN(LAD_C64, float _Complex, from_complex(__real__ x, __imag__ x, target));
        WIDEN(LAD_C128, double _Complex, from_complex(__real__ x, __imag__ x, target));
        WIDEN(LAD_I8, int8_t, x);
        WIDEN(LAD_I16, int16_t, x);
        WIDEN(LAD_I32, int32_t, x);
        WIDEN(LAD_I64, int64_t, from_signed(x, rounded_again));
        WIDEN(LAD_U8, uint8_t, x);
        WIDEN(LAD_U16, uint16_t, x);
        WIDEN(LAD_U32, uint32_t, x);
        WIDEN(LAD_U64, uint64_t, from_magnitude(x, rounded_again));
    default:
        WIDEN(LAD_BOOL, uint8_t, x != 0);
    }
}

LAD_CPU_INLINE void narrow_doubles(void *out, lad_dtype dtype, const double *restrict wide, int64_t count)
{
    switch (dtype) {
        NARROW(LAD_F16, uint16_t, to_f16(rounded_to_odd(x)));
        NARROW(LAD_BF16, uint16_t, to_bf16(rounded_to_odd(x)));
        NARROW(LAD_F32, float, x);
        NARROW(LAD_F64, double, x);
        NARROW(LAD_C64, float _Complex, x);
        NARROW(LAD_C128, double _Complex, x);
        NARROW(LAD_I8, int8_t, clamped(x, INT8_MIN, INT8_MAX));
        NARROW(LAD_I16, int16_t, clamped(x, INT16_MIN, INT16_MAX));
        NARROW(LAD_I32, int32_t, clamped(x, INT32_MIN, INT32_MAX));
        NARROW(LAD_I64, int64_t, x >= 0x1p63 ? INT64_MAX : (int64_t)clamped(x, -0x1p63, 0x1p63));
        NARROW(LAD_U8, uint8_t, clamped(x, 0, UINT8_MAX));
        NARROW(LAD_U16, uint16_t, clamped(x, 0, UINT16_MAX));
        NARROW(LAD_U32, uint32_t, clamped(x, 0, UINT32_MAX));
        NARROW(LAD_U64, uint64_t, x >= 0x1p64 ? UINT64_MAX : (uint64_t)clamped(x, 0, 0x1p64));
        NARROW(LAD_BOOL, uint8_t, x != 0);
    }
}

LAD_CPU_CLONED static void cast_through_doubles(void *out, lad_dtype target, const void *in, lad_dtype dtype,
                                                int64_t count)
{
    double wide[CHUNK];
    widen_to_doubles(wide, in, dtype, target, count);
    narrow_doubles(out, target, wide, count);
}

LAD_CPU_CLONED static void cast_integers(void *out, lad_dtype target, const void *in, lad_dtype dtype,
                                         int64_t count)
{
    uint64_t wide[CHUNK];
    switch (dtype) {
        WIDEN(LAD_I8, int8_t, (uint64_t)x);
        WIDEN(LAD_I16, int16_t, (uint64_t)x);
        WIDEN(LAD_I32, int32_t, (uint64_t)x);
        WIDEN(LAD_U8, uint8_t, x);
        WIDEN(LAD_U16, uint16_t, x);
        WIDEN(LAD_U32, uint32_t, x);
        WIDEN(LAD_BOOL, uint8_t, x != 0);
    default:
        memcpy(wide, in, (size_t)count * sizeof *wide);
    }
    switch (target == LAD_BOOL ? 0 : lad_dtype_bytes(target)) {
        NARROW(0, uint8_t, x != 0);
        NARROW(1, uint8_t, x);
        NARROW(2, uint16_t, x);
        NARROW(4, uint32_t, x);
    default:
        memcpy(out, wide, (size_t)count * sizeof *wide);
    }
}

void lad_cpu_cast(const lad_cpu_span *span)
{
    lad_dtype dtype = span->dtype, target = span->out_dtype;
    int64_t count = span->count;
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) && lad_dtype_in(target, LAD_DTYPES_COMPLEX)) {
        dtype = lad_dtype_real(dtype);
        target = lad_dtype_real(target);
        count *= 2;
    }
    const bool floating = lad_dtype_in(dtype, FLOATING) || lad_dtype_in(target, FLOATING);
    for (int64_t done = 0; done < count; done += CHUNK) {
        void *out = (char *)span->out + (size_t)done * lad_dtype_bytes(target);
        const void *in = (const char *)span->in[0] + (size_t)done * lad_dtype_bytes(dtype);
        (floating ? cast_through_doubles : cast_integers)(out, target, in, dtype,
                                                          lad_least(CHUNK, count - done));
    }
}
