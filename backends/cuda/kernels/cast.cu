/* Kernels whose dtypes are chosen as they run: CAST, which goes through a value wide enough for any dtype,
 * and RANDOM, which draws such values. */
#include "backends/cuda/kernels/map.cuh"

#include "protocol/random.h"

#include <float.h>

using namespace lad;

namespace
{

struct wide_value {
    c128 number;
    uint64_t bits; /* of an integer, extended to 64 */
    bool is_integer;
};

LAD_DEVICE wide_value from_number(double re, double im = 0)
{
    return {{re, im}, 0, false};
}

/* A result that is rounded a second time must not be moved onto a tie by the first, so for those the bits
 * that a double cannot hold are folded into one that it can. */
LAD_DEVICE wide_value from_integer(uint64_t bits, bool is_signed, bool rounded_again)
{
    const bool negative = is_signed && bits >> 63;
    uint64_t magnitude = negative ? 0 - bits : bits;
    if (rounded_again && magnitude >> 53 && magnitude % 0x800 != 0)
        magnitude = magnitude / 0x800 * 0x800 | 0x800;
    return {{negative ? -(double)magnitude : (double)magnitude, 0}, bits, true};
}

LAD_DEVICE double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

LAD_DEVICE wide_value decode(word128 word, lad_dtype dtype, int bytes, bool rounded_again)
{
    switch (dtype) {
    case LAD_F16:
        return from_number(lad_f16_to_float((uint16_t)word.low));
    case LAD_BF16:
        return from_number(lad_bf16_to_float((uint16_t)word.low));
    case LAD_F32:
    case LAD_C64:
        return from_number(lad_float_from_bits((uint32_t)word.low),
                           lad_float_from_bits((uint32_t)(word.low >> 32)));
    case LAD_F64:
    case LAD_C128:
        return from_number(double_from_bits(word.low), double_from_bits(word.high));
    default:
        const bool is_signed = dtype >= LAD_I8 && dtype <= LAD_I64;
        const uint64_t sign = is_signed ? UINT64_C(1) << (8 * bytes - 1) : 0;
        return from_integer(dtype == LAD_BOOL ? word.low != 0 : (word.low ^ sign) - sign, is_signed,
                            rounded_again);
    }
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

struct cast {
    static constexpr int INPUTS = 1, DEPTH = 2;
    void *out;
    const void *in;
    word128 constant;
    lad_dtype from, to;
    int from_bytes, to_bytes;

    /* The bytes past the element are zero. */
    LAD_DEVICE word128 load(const int64_t *offsets) const
    {
        switch (in ? from_bytes : 0) {
        case 1:
            return {static_cast<const uint8_t *>(in)[offsets[0]], 0};
        case 2:
            return {static_cast<const uint16_t *>(in)[offsets[0]], 0};
        case 4:
            return {static_cast<const uint32_t *>(in)[offsets[0]], 0};
        case 8:
            return {static_cast<const uint64_t *>(in)[offsets[0]], 0};
        case 16:
            return static_cast<const word128 *>(in)[offsets[0]];
        default:
            return constant;
        }
    }

    LAD_DEVICE void store(int64_t offset, word128 word) const
    {
        const wide_value value = decode(word, from, from_bytes, to != LAD_F64 && to != LAD_C128);
        if (to == LAD_F16 || to == LAD_BF16)
            put(out, offset, lad_half_from_double(value.number.re, to == LAD_F16 ? 10 : 7));
        else if (to == LAD_BOOL)
            put(out, offset, (uint8_t)!is_zero(value.number));
        else if (to < LAD_I8 || to > LAD_U64)
            put_floating(out, offset, to, value.number);
        else
            put_bits(out, offset, to_bytes,
                     value.is_integer ? value.bits : saturated(value.number.re, to <= LAD_I64, to_bytes));
    }
};
static_assert(LAD_I64 == LAD_I8 + 3 && LAD_U64 == LAD_I8 + 7, "the signed integers, then the unsigned");

__global__ void random_kernel(lad_random_args args, lad_dtype dtype)
{
    for_each(args.count, [&](int64_t i) {
        double parts[2];
        if (args.uniform)
            lad_draw_uniform(args.seed, (uint64_t)i,
                             dtype == LAD_F32 || dtype == LAD_C64 ? FLT_MANT_DIG : DBL_MANT_DIG, parts);
        else
            lad_draw_normal(args.seed, (uint64_t)i, dtype == LAD_C64 || dtype == LAD_C128, parts);
        put_floating(args.out, i, dtype, {parts[0], parts[1]});
    });
}

} // namespace

cudaError_t lad::map_cast(cudaStream_t stream, lad_dtype dtype, const lad_map_args &args)
{
    const size_t from_bytes = lad_dtype_bytes(dtype), to_bytes = lad_dtype_bytes(args.out_dtype);
    word128 constant = {};
    memcpy(&constant, args.in[0].constant, from_bytes);
    return launch_map(stream, args,
                      cast{args.out.data, args.in[0].data, constant, dtype, args.out_dtype, (int)from_bytes,
                           (int)to_bytes});
}

cudaError_t lad_kernel_random(cudaStream_t stream, const lad_call *call)
{
    return LAD_ENQUEUE(random_kernel, threads_for(call->random->count), stream, *call->random, call->dtype);
}
