/* Casts between any two dtypes, a chunk at a time: between integers through 64 bits, and otherwise through
 * floats or doubles; in one pass if either dtype is that wide type. Each result is rounded once. */
#include "backends/cpu/elementary.h"
#include "protocol/half.h"

#include <math.h>

#define CHUNK 1024
#define FLOAT_OR_HALF (LAD_DTYPE_BIT(LAD_F32) | LAD_DTYPES_HALF)
/* The more usual of the dtypes whose every value is a float. */
#define FIT_FLOATS (FLOAT_OR_HALF | LAD_DTYPE_BIT(LAD_I16) | LAD_DTYPE_BIT(LAD_U8) | LAD_DTYPE_BIT(LAD_BOOL))
#define FROM_FLOATS (FLOAT_OR_HALF | LAD_DTYPE_BIT(LAD_I16) | LAD_DTYPE_BIT(LAD_I32) | LAD_DTYPE_BIT(LAD_U8))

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
    return (pun_d){.bits = bits}.number;
}

LAD_CPU_INLINE uint32_t bits_of(float value)
{
    return (pun_s){.number = value}.bits;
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

LAD_CPU_INLINE double clamped(double x, double least, double most)
{
    return either_d(isnan(x), 0, either_d(x < least, least, either_d(x > most, most, x)));
}

/* For a type whose range has these ends as floats. */
LAD_CPU_INLINE int32_t truncated_float(float x, float least, float most)
{
    return (int32_t)either_s(isnan(x), 0, either_s(x < least, least, either_s(x > most, most, x)));
}

/* The greatest integer is no double, so it is made from the double below. */
LAD_CPU_INLINE int64_t to_i64(double x)
{
    return (int64_t)clamped(x, -0x1p63, 0x1p63 - 1024) | (x >= 0x1p63 ? INT64_MAX : 0);
}

/* The next three give the halves of protocol/half.h without a branch, so that their loops vectorise. This one
 * cuts x to 16 significant bits, and sets the last of them unless that was exact, so that a second rounding
 * is not misled. A float holds the result unless it is too small to round to any half but 0. */
LAD_CPU_INLINE float rounded_to_odd(double x)
{
    const uint64_t dropped = (UINT64_C(1) << (DBL_MANT_DIG - 16)) - 1, bits = (pun_d){.number = x}.bits;
    return (float)either_d(isnan(x), copysign(NAN, x),
                           double_of((bits | ((bits & dropped) + dropped)) & ~dropped));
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

/* Gives floats in the place of halves. */
LAD_CPU_INLINE void narrow_doubles(void *out, lad_dtype dtype, const double *wide, int64_t count)
{
    switch (dtype) {
    case LAD_F16:
        NARROW(LAD_BF16, float, rounded_to_odd(x));
        NARROW(LAD_F32, float, x);
        NARROW(LAD_C64, float _Complex, x);
        NARROW(LAD_C128, double _Complex, x);
        NARROW(LAD_I8, int8_t, clamped(x, INT8_MIN, INT8_MAX));
        NARROW(LAD_I16, int16_t, clamped(x, INT16_MIN, INT16_MAX));
        NARROW(LAD_I32, int32_t, clamped(x, INT32_MIN, INT32_MAX));
        NARROW(LAD_I64, int64_t, to_i64(x));
        NARROW(LAD_U8, uint8_t, clamped(x, 0, UINT8_MAX));
        NARROW(LAD_U16, uint16_t, clamped(x, 0, UINT16_MAX));
        NARROW(LAD_U32, uint32_t, clamped(x, 0, UINT32_MAX));
        NARROW(LAD_U64, uint64_t, x >= 0x1p64 ? UINT64_MAX : (uint64_t)clamped(x, 0, 0x1p64));
        NARROW(LAD_BOOL, uint8_t, x != 0);
    case LAD_F64:
        break;
    }
}

LAD_CPU_CLONED_WIDE static void cast_through_doubles(void *out, lad_dtype target, const void *in,
                                                     lad_dtype dtype, int64_t count)
{
    _Alignas(64) double room[CHUNK], *wide = target == LAD_F64 ? out : room;
    if (dtype != LAD_F64)
        widen_to_doubles(wide, in, dtype, target, count);
    if (target != LAD_F64)
        narrow_doubles(out, target, dtype == LAD_F64 ? in : wide, count);
}

/* From one of FIT_FLOATS, or from i32 to f32, to one of FROM_FLOATS. */
LAD_CPU_CLONED_WIDE static void cast_through_floats(void *out, lad_dtype target, const void *in,
                                                    lad_dtype dtype, int64_t count)
{
    _Alignas(64) float room[CHUNK], *wide = target == LAD_F32 ? out : room;
    switch (dtype) {
        WIDEN(LAD_F16, uint16_t, lad_f16_to_float(x));
        WIDEN(LAD_BF16, uint16_t, lad_bf16_to_float(x));
        WIDEN(LAD_I16, int16_t, x);
        WIDEN(LAD_I32, int32_t, (float)x);
        WIDEN(LAD_U8, uint8_t, x);
        WIDEN(LAD_BOOL, uint8_t, (int32_t)(x < 1 ? x : 1));
    default:
        wide = (float *)in;
    }
    switch (target) {
        NARROW(LAD_F16, uint16_t, to_f16(bits_of(x)));
        NARROW(LAD_BF16, uint16_t, to_bf16(bits_of(x)));
        NARROW(LAD_I16, int16_t, truncated_float(x, INT16_MIN, INT16_MAX));
        NARROW(LAD_I32, int32_t,
               truncated_float(x, -0x1p31F, 0x1p31F - 128) | (x >= 0x1p31F ? INT32_MAX : 0));
        NARROW(LAD_U8, uint8_t, truncated_float(x, 0, UINT8_MAX));
    default:
        break;
    }
}

LAD_CPU_CLONED_WIDE static void cast_integers(void *out, lad_dtype target, const void *in, lad_dtype dtype,
                                              int64_t count)
{
    _Alignas(64) uint64_t room[CHUNK], *wide = lad_dtype_bytes(target) == 8 ? out : room;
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

/* Between f16 and f32, by the processor's own instructions. This one takes the whole vectors, and tells how
 * many elements they have. */
__attribute__((target("avx512f"))) static int64_t cast_by_avx512(bool narrows, uint16_t *halves,
                                                                 float *floats, int64_t count)
{
    for (int64_t i = 0; narrows && i + 16 <= count; i += 16) {
        __builtin_prefetch(halves + i + CHUNK);
        _mm256_storeu_si256((void *)(halves + i),
                            _mm512_maskz_cvtps_ph(UINT16_MAX, _mm512_loadu_ps(floats + i), 0));
    }
    for (int64_t i = 0; !narrows && i + 16 <= count; i += 16) {
        __builtin_prefetch(halves + i + CHUNK);
        _mm512_storeu_ps(floats + i, _mm512_cvtph_ps(_mm256_loadu_si256((void *)(halves + i))));
    }
    return count & -16;
}

__attribute__((target("f16c"))) static void cast_by_f16c(bool narrows, uint16_t *halves, float *floats,
                                                         int64_t count)
{
    int64_t i = __builtin_cpu_supports("avx512f") ? cast_by_avx512(narrows, halves, floats, count) : 0;
    if (narrows) {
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

static void cast_floats(void *out, lad_dtype target, const void *in, lad_dtype dtype, int64_t count)
{
#ifdef HAS_F16C
    const bool narrows = dtype == LAD_F32 && target == LAD_F16;
    if ((narrows || (dtype == LAD_F16 && target == LAD_F32)) && HAS_F16C) {
        cast_by_f16c(narrows, narrows ? out : (void *)in, narrows ? (void *)in : out, count);
        return;
    }
#endif
    cast_through_floats(out, target, in, dtype, count);
}

static void cast_doubles(void *out, lad_dtype target, const void *in, lad_dtype dtype, int64_t count)
{
    _Alignas(64) float floats[CHUNK];
    const bool is_half = lad_dtype_in(target, LAD_DTYPES_HALF);
    cast_through_doubles(is_half ? floats : out, target, in, dtype, count);
    if (is_half)
        cast_floats(out, target, floats, LAD_F32, count);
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
    const size_t in_bytes = lad_dtype_bytes(dtype), out_bytes = lad_dtype_bytes(target);
    const bool are_exact = lad_dtype_in(dtype, LAD_DTYPES_EXACT) && lad_dtype_in(target, LAD_DTYPES_EXACT);
    if ((are_exact ? in_bytes == out_bytes : dtype == target) && dtype != LAD_BOOL && target != LAD_BOOL) {
        memmove(span->out, span->in[0], (size_t)count * in_bytes);
        return;
    }
    const bool floats_suffice = (lad_dtype_in(dtype, FIT_FLOATS) && lad_dtype_in(target, FROM_FLOATS)) ||
                                (dtype == LAD_I32 && target == LAD_F32);
    for (int64_t done = 0; done < count; done += CHUNK) {
        void *out = (char *)span->out + (size_t)done * out_bytes;
        const void *in = (const char *)span->in[0] + (size_t)done * in_bytes;
        (are_exact        ? cast_integers
         : floats_suffice ? cast_floats
                          : cast_doubles)(out, target, in, dtype, lad_least(CHUNK, count - done));
    }
}
