/* Kernels whose dtypes are chosen as they run: CAST, and RANDOM. */
#include "backends/cuda/kernels/map.cuh"

#include "backends/cuda/kernels/words.cuh"
#include "protocol/random.h"

#include <float.h>

using namespace lad;

namespace
{

struct cast {
    static constexpr int INPUTS = 1, DEPTH = 2;
    void *out;
    const void *in;
    word128 constant;
    lad_dtype from, to;

    LAD_DEVICE word128 load(const int64_t *offsets) const
    {
        word128 word[1] = {constant};
        if (in)
            get_words<true>(word, in, {offsets[0]}, bytes_of(from));
        return word[0];
    }

    LAD_DEVICE void store(int64_t offset, word128 word) const
    {
        put_word(out, offset, bytes_of(to), cast_word(word, from, to));
    }
};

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
    word128 constant = {};
    memcpy(&constant, args.in[0].constant, lad_dtype_bytes(dtype));
    return launch_map(stream, args, cast{args.out.data, args.in[0].data, constant, dtype, args.out_dtype});
}

cudaError_t lad_kernel_random(cudaStream_t stream, const lad_call *call)
{
    return LAD_ENQUEUE(random_kernel, threads_for(call->random->count), stream, *call->random, call->dtype);
}
