/* Casts between any two dtypes, a chunk at a time: between integers through 64 bits, and otherwise through
 * floats or doubles; in one pass if either dtype is that wide type. Each result is rounded once. */
#include "backends/cpu/cpu.h"
#include "protocol/half.h"

#include <math.h>

#define CHUNK 256
#define FLOAT_OR_HALF (LAD_DTYPE_BIT(LAD_F32) | LAD_DTYPES_HALF)
/* The more usual of the dtypes whose every value is a float. */
#define FIT_FLOATS (FLOAT_OR_HALF | LAD_DTYPE_BIT(LAD_I16) | LAD_DTYPE_BIT(LAD_U8) | LAD_DTYPE_BIT(LAD_BOOL))

/* The case of a switch that sets wide[i] from element x of `in`. */
#define WIDEN(dtype, type, value)                 \
    case dtype:                                   \
        LAD_CPU_SIMD                              \
        for (int64_t i = 0; i < count; i++) {     \
            const type x = ((const type *)in)[i]; \
            wide[i] = (value);                    \
        }                                         \
        break

/* The case of a switch that sets element i of `out` from x, which is wide[i]. */
#define NARROW(dtype, type, value)               \
    case dtype:                                  \
        LAD_CPU_SIMD                             \
        for (int64_t i = 0; i < count; i++) {    \
            const __typeof__(*wide) x = wide[i]; \
            ((type *)out)[i] = (type)(value);    \
        }                                        \
        break

LAD_CPU_INLINE double double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

LAD_CPU_INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The double nearest to a 64-bit integer or, if it is to be rounded again, one that is exact and lies on the
 * same side of every narrower type's ties. AVX2 has no such conversion, so each half of the bits becomes the
 * fraction of a double, from which a constant is then taken. */
LAD_CPU_INLINE double from_64_bits(uint64_t bits, bool is_signed, bool rounded_again)
{
    const uint64_t is_long = (bits + ((uint64_t)is_signed << 53)) >> (53 + is_signed) != 0;
    const uint64_t folded = -(is_long & rounded_again) & 0x7ffU;
    bits = (bits | ((bits & folded) + folded)) & ~folded;
    const double high = double_of(((bits >> 32) ^ ((uint64_t)is_signed << 31)) | UINT64_C(0x453) << 52);
    const double low = double_of((bits & UINT32_MAX) | UINT64_C(0x433) << 52);
    return high - (0x1p84 + (is_signed ? 0x1p63 : 0) + 0x1p52) + low;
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
    return (bits_of(nearest) - (excess != 0)) | (inexact != 0);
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
    const uint32_t shifted = bits_of(lad_float_from_bits(magnitude) + 0.5F);
    const uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1)) >> 13;
    const uint32_t half = magnitude < 113U << 23 ? shifted & 0x7ffU : normal < 0x7c00U ? normal : 0x7c00U;
    return (bits >> 16 & 0x8000U) | (magnitude > 0x7f800000U ? 0x7e00U : half);
}

LAD_CPU_INLINE void widen_to_doubles(double *wide, const void *in, lad_dtype dtype, lad_dtype target,
                                     int64_t count)
{
    const bool rounded_again = lad_dtype_real(target) != LAD_F64;
    switch (dtype) {
        WIDEN(LAD_F16, uint16_t, lad_f16_to_float(x));
        WIDEN(LAD_BF16, uint16_t, lad_bf16_to_float(x));
        WIDEN(LAD_F32, float, x);
        WIDEN(LAD_C64, float _Complex, from_complex(__real__ x, __imag__ x, target));
        WIDEN(LAD_C128, double _Complex, from_complex(__real__ x, __imag__ x, target));
        WIDEN(LAD_I8, int8_t, x);
        WIDEN(LAD_I16, int16_t, x);
        WIDEN(LAD_I32, int32_t, x);
        WIDEN(LAD_I64, uint64_t, from_64_bits(x, true, rounded_again));
        WIDEN(LAD_U8, uint8_t, x);
        WIDEN(LAD_U16, uint16_t, x);
        WIDEN(LAD_U32, uint32_t, x);
        WIDEN(LAD_U64, uint64_t, from_64_bits(x, false, rounded_again));
        WIDEN(LAD_BOOL, uint8_t, (int32_t)(x < 1 ? x : 1));
    case LAD_F64:
        break;
    }
}

LAD_CPU_INLINE void narrow_doubles(void *out, lad_dtype dtype, const double *wide, int64_t count)
{
    switch (dtype) {
        NARROW(LAD_F16, uint16_t, to_f16(rounded_to_odd(x)));
        NARROW(LAD_BF16, uint16_t, to_bf16(rounded_to_odd(x)));
        NARROW(LAD_F32, float, x);
        NARROW(LAD_C64, float _Complex, x);
        NARROW(LAD_C128, double _Complex, x);
        NARROW(LAD_I8, int8_t, clamped(x, INT8_MIN, INT8_MAX));
        NARROW(LAD_I16, int16_t, clamped(x, INT16_MIN, INT16_MAX));
        NARROW(LAD_I32, int32_t, clamped(x, INT32_MIN, INT32_MAX));
        NARROW(LAD_I64, int64_t, fabs(x) < 0x1p63 ? (int64_t)x : x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0);
        NARROW(LAD_U8, uint8_t, clamped(x, 0, UINT8_MAX));
        NARROW(LAD_U16, uint16_t, clamped(x, 0, UINT16_MAX));
        NARROW(LAD_U32, uint32_t, clamped(x, 0, UINT32_MAX));
        NARROW(LAD_U64, uint64_t, x >= 0x1p64 ? UINT64_MAX : (uint64_t)clamped(x, 0, 0x1p64));
        NARROW(LAD_BOOL, uint8_t, x != 0);
    case LAD_F64:
        break;
    }
}

LAD_CPU_CLONED static void cast_through_doubles(void *out, lad_dtype target, const void *in, lad_dtype dtype,
                                                int64_t count)
{
    double room[CHUNK], *wide = target == LAD_F64 ? out : room;
    if (dtype != LAD_F64)
        widen_to_doubles(wide, in, dtype, target, count);
    if (target != LAD_F64)
        narrow_doubles(out, target, dtype == LAD_F64 ? in : wide, count);
}

/* From one of FIT_FLOATS to f32 or a half. */
LAD_CPU_CLONED static void cast_through_floats(void *out, lad_dtype target, const void *in, lad_dtype dtype,
                                               int64_t count)
{
    float room[CHUNK], *wide = target == LAD_F32 ? out : room;
    switch (dtype) {
        WIDEN(LAD_F16, uint16_t, lad_f16_to_float(x));
        WIDEN(LAD_BF16, uint16_t, lad_bf16_to_float(x));
        WIDEN(LAD_I16, int16_t, x);
        WIDEN(LAD_U8, uint8_t, x);
        WIDEN(LAD_BOOL, uint8_t, (int32_t)(x < 1 ? x : 1));
    default:
        wide = (float *)in;
    }
    switch (target) {
        NARROW(LAD_F16, uint16_t, to_f16(bits_of(x)));
        NARROW(LAD_BF16, uint16_t, to_bf16(bits_of(x)));
    default:
        break;
    }
}

LAD_CPU_CLONED static void cast_integers(void *out, lad_dtype target, const void *in, lad_dtype dtype,
                                         int64_t count)
{
    uint64_t room[CHUNK], *wide = lad_dtype_bytes(target) == 8 ? out : room;
    switch (dtype) {
        WIDEN(LAD_I8, int8_t, (uint64_t)x);
        WIDEN(LAD_I16, int16_t, (uint64_t)x);
        WIDEN(LAD_I32, int32_t, (uint64_t)x);
        WIDEN(LAD_U8, uint8_t, x);
        WIDEN(LAD_U16, uint16_t, x);
        WIDEN(LAD_U32, uint32_t, x);
        WIDEN(LAD_BOOL, uint8_t, x != 0);
    default:
        wide = (uint64_t *)in;
    }
    switch (target == LAD_BOOL ? 0 : lad_dtype_bytes(target)) {
        NARROW(0, uint8_t, x != 0);
        NARROW(1, uint8_t, x);
        NARROW(2, uint16_t, x);
        NARROW(4, uint32_t, x);
    default:
        break;
    }
}

#if defined(__x86_64__) && __GNUC__ >= 11
#include <immintrin.h>

/* Between f16 and f32, by the processor's own instructions. */
__attribute__((target("f16c"))) static void cast_by_f16c(void *out, lad_dtype target, const void *in,
                                                         int64_t count)
{
    uint16_t *halves = target == LAD_F16 ? out : (void *)in;
    float *floats = target == LAD_F16 ? (void *)in : out;
    int64_t i = 0;
    if (target == LAD_F16) {
        for (; i + 8 <= count; i += 8)
            _mm_storeu_si128((void *)(halves + i), _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), 0));
        for (; i < count; i++)
            halves[i] = _cvtss_sh(floats[i], 0);
    } else {
        for (; i + 8 <= count; i += 8)
            _mm256_storeu_ps(floats + i, _mm256_cvtph_ps(_mm_loadu_si128((void *)(halves + i))));
        for (; i < count; i++)
            floats[i] = _cvtsh_ss(halves[i]);
    }
}
#define HAS_F16C __builtin_cpu_supports("f16c")
#endif

void lad_cpu_cast(const lad_cpu_span *span)
{
    lad_dtype dtype = span->dtype, target = span->out_dtype;
    int64_t count = span->count;
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) && lad_dtype_in(target, LAD_DTYPES_COMPLEX)) {
        dtype = lad_dtype_real(dtype);
        target = lad_dtype_real(target);
        count *= 2;
    }
    const size_t in_bytes = lad_dtype_bytes(dtype), out_bytes = lad_dtype_bytes(target);
    const bool are_exact = lad_dtype_in(dtype, LAD_DTYPES_EXACT) && lad_dtype_in(target, LAD_DTYPES_EXACT);
    if ((are_exact ? in_bytes == out_bytes : dtype == target) && dtype != LAD_BOOL && target != LAD_BOOL) {
        memmove(span->out, span->in[0], (size_t)count * in_bytes);
        return;
    }
#ifdef HAS_F16C
    if (((dtype == LAD_F16 && target == LAD_F32) || (dtype == LAD_F32 && target == LAD_F16)) && HAS_F16C) {
        cast_by_f16c(span->out, target, span->in[0], count);
        return;
    }
#endif
    const bool floats_suffice = lad_dtype_in(dtype, FIT_FLOATS) && lad_dtype_in(target, FLOAT_OR_HALF);
    for (int64_t done = 0; done < count; done += CHUNK) {
        void *out = (char *)span->out + (size_t)done * out_bytes;
        const void *in = (const char *)span->in[0] + (size_t)done * in_bytes;
        (are_exact        ? cast_integers
         : floats_suffice ? cast_through_floats
                          : cast_through_doubles)(out, target, in, dtype, lad_least(CHUNK, count - done));
    }
}
