/* SEQUENCE. */
#include "backends/cuda/kernels/scalars.cuh"
#include "protocol/half.h"

using namespace lad;

namespace
{

/* The intrinsics are never fused with a sum. */
LAD_DEVICE double term(const lad_sequence_args &args, int part, int64_t i)
{
    return args.scale * (args.single ? __fmul_rn((float)i, (float)args.step[part]) + (float)args.start[part]
                                     : __dmul_rn((double)i, args.step[part]) + args.start[part]);
}

__global__ void integers_kernel(lad_sequence_args args, int bytes)
{
    for_each(args.count, [&](int64_t i) {
        put_bits(args.out, i, bytes, args.integer_start + (uint64_t)i * args.integer_step);
    });
}

__global__ void floating_kernel(lad_sequence_args args, lad_dtype dtype)
{
    for_each(args.count, [&](int64_t i) {
        const double re = term(args, 0, i);
        if (dtype == LAD_F16 || dtype == LAD_BF16)
            put(args.out, i, dtype == LAD_F16 ? lad_f16_from_double(re) : lad_bf16_from_double(re));
        else
            put_floating(args.out, i, dtype,
                         {re, dtype == LAD_C64 || dtype == LAD_C128 ? term(args, 1, i) : 0});
    });
}

} // namespace

cudaError_t lad_kernel_sequence(cudaStream_t stream, const lad_call *call)
{
    const lad_sequence_args &args = *call->sequence;
    if (lad_dtype_in(call->dtype, LAD_DTYPES_EXACT))
        return LAD_ENQUEUE(integers_kernel, threads_for(args.count), stream, args,
                           (int)lad_dtype_bytes(call->dtype));
    return LAD_ENQUEUE(floating_kernel, threads_for(args.count), stream, args, call->dtype);
}
