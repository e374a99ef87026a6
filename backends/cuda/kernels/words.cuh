/* Elements whose dtype is known only as a kernel runs. Each is held as its bytes in a word128, with zeros
 * after them. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_WORDS_CUH
#define LAD_BACKENDS_CUDA_KERNELS_WORDS_CUH

#include "backends/cuda/kernels/scalars.cuh"

#include "protocol/half.h"

namespace lad
{

template <class T> LAD_DEVICE word128 word_of(T value)
{
    if constexpr (sizeof(T) == sizeof(word128)) {
        return {word_of(value.re).low, word_of(value.im).low};
    } else if constexpr (is_complex<T>) {
        return {word_of(value.re).low | word_of(value.im).low << 32, 0};
    } else if constexpr (std::is_integral_v<T>) {
        return {(uint64_t)value, 0};
    } else {
        std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t> bits;
        memcpy(&bits, &value, sizeof bits);
        return {bits, 0};
    }
}

template <class T> LAD_DEVICE T value_in(word128 word)
{
    if constexpr (is_complex<T>) {
        return {value_in<real_of<T>>(word),
                value_in<real_of<T>>({sizeof(T) == 8 ? word.low >> 32 : word.high, 0})};
    } else if constexpr (std::is_integral_v<T>) {
        return (T)word.low;
    } else {
        const auto bits = (std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>)word.low;
        T value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
}

/* What lad_dtype_in and lad_dtype_bytes tell the host. */
LAD_DEVICE bool is_in(lad_dtype dtype, uint32_t set)
{
    return set >> dtype & 1;
}

LAD_DEVICE int bytes_of(lad_dtype dtype)
{
#define LAD_OR_SIZE(constant, name, bytes) | (uint64_t)((bytes)-1) << 4 * (constant)
    return (int)((0 LAD_DTYPE_LIST(LAD_OR_SIZE)) >> 4 * dtype & 15) + 1;
#undef LAD_OR_SIZE
}

/* The lowest bytes, as an integer of 64 bits. */
LAD_DEVICE uint64_t extended(uint64_t bits, int bytes, bool is_signed)
{
    const int spare = 64 - 8 * bytes;
    return is_signed ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

/* N elements at once, so that their loads overlap. Unless WIDE, none has 16 bytes. */
template <bool WIDE, int N>
LAD_DEVICE void get_words(word128 (&words)[N], const void *in, const int64_t (&offsets)[N], int bytes)
{
    const auto get = [&](auto zero) {
#pragma unroll
        for (int i = 0; i < N; i++)
            words[i] = word_of(static_cast<const decltype(zero) *>(in)[offsets[i]]);
    };
    bytes == 4            ? get(uint32_t{})
    : bytes == 1          ? get(uint8_t{})
    : bytes == 2          ? get(uint16_t{})
    : bytes == 8 || !WIDE ? get(uint64_t{})
                          : get(c128{});
}

LAD_DEVICE void put_word(void *out, int64_t offset, int bytes, word128 word)
{
    bytes == sizeof word ? put(out, offset, word) : put_bits(out, offset, bytes, word.low);
}

LAD_DEVICE float half_in(word128 word, lad_dtype dtype)
{
    return dtype == LAD_F16 ? lad_f16_to_float((uint16_t)word.low) : lad_bf16_to_float((uint16_t)word.low);
}

/* These two are for LAD_DTYPES_FLOATING. A real dtype drops the imaginary part. */
LAD_DEVICE c128 number_in(word128 word, lad_dtype dtype)
{
    if (is_in(dtype, LAD_DTYPES_HALF))
        return {half_in(word, dtype), 0};
    return dtype == LAD_F32 || dtype == LAD_C64 ? convert<c128>(value_in<c64>(word)) : value_in<c128>(word);
}

LAD_DEVICE word128 rounded_to(lad_dtype dtype, c128 number)
{
    if (is_in(dtype, LAD_DTYPES_HALF))
        return word_of(lad_half_from_double(number.re, dtype == LAD_F16 ? 10 : 7));
    number.im = is_in(dtype, LAD_DTYPES_COMPLEX) ? number.im : 0;
    return dtype == LAD_F32 || dtype == LAD_C64 ? word_of(convert<c64>(number)) : word_of(number);
}

/* A result that is rounded a second time must not be moved onto a tie by the first, so for those the bits
 * that a double cannot hold are folded into one that it can. */
LAD_DEVICE double from_integer(uint64_t bits, bool is_signed, bool rounded_again)
{
    const bool negative = is_signed && bits >> 63;
    uint64_t magnitude = negative ? 0 - bits : bits;
    if (rounded_again && magnitude >> 53 && magnitude % 0x800 != 0)
        magnitude = magnitude / 0x800 * 0x800 | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

LAD_DEVICE uint64_t saturated(double x, bool is_signed, int bytes)
{
    const uint64_t largest = UINT64_MAX >> (64 - 8 * bytes + is_signed);
    const double past_largest = 2 * (double)((largest >> 1) + 1);
    if (x >= past_largest)
        return largest;
    if (x >= 0)
        return (uint64_t)x;
    if (!is_signed || isnan(x))
        return 0;
    return x <= -past_largest ? ~largest : (uint64_t)(int64_t)x;
}

/* LAD_FN_CAST, which goes through a value wide enough for any dtype. */
LAD_DEVICE word128 cast_word(word128 word, lad_dtype from, lad_dtype to)
{
    c128 number;
    if (is_in(from, LAD_DTYPES_EXACT)) {
        const bool is_signed = is_in(from, LAD_DTYPES_SIGNED);
        const uint64_t bits =
            from == LAD_BOOL ? word.low != 0 : extended(word.low, bytes_of(from), is_signed);
        if (is_in(to, LAD_DTYPES_EXACT))
            return word_of(to == LAD_BOOL ? bits != 0 : extended(bits, bytes_of(to), false));
        number = {from_integer(bits, is_signed, to != LAD_F64 && to != LAD_C128), 0};
    } else {
        number = number_in(word, from);
    }
    if (to == LAD_BOOL)
        return word_of(!is_zero(number));
    if (is_in(to, LAD_DTYPES_FLOATING))
        return rounded_to(to, number);
    return word_of(
        extended(saturated(number.re, is_in(to, LAD_DTYPES_SIGNED), bytes_of(to)), bytes_of(to), false));
}

} // namespace lad

#endif
