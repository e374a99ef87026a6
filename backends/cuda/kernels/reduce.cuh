/* How REDUCE and EVALUATE spread a reduction over threads. A block has `width` results, and `team_size`
 * threads for each. When that leaves the GPU idle, each result is also split among blocks, and a second pass
 * joins their parts. The order of the operations depends on the shape alone, so the results repeat exactly.
 */
#ifndef LAD_BACKENDS_CUDA_KERNELS_REDUCE_CUH
#define LAD_BACKENDS_CUDA_KERNELS_REDUCE_CUH

#include "backends/cuda/kernels/partials.cuh"

namespace lad
{

struct reduce_plan {
    reducer by;
    void *out;
    partial *parts;        /* written in place of `out` if the results are split */
    const double *centres; /* NULL: they are 0 */
    indexer<2> kept;       /* the input, then the output */
    indexer<2> reduced;    /* the input, then the place */
    int team_size, width;
    bool teams_are_contiguous; /* else results are, as the input runs fastest from one to the next */
    int64_t blocks;
    divisor splits;
    launch_shape shape;
};

/* `workspace` has reduction_bytes. */
reduce_plan plan_reduction(const lad_reduce_args &args, lad_dtype dtype, void *workspace);
size_t reduction_bytes(const lad_reduce_args &args, lad_dtype dtype);
/* The second pass, if the plan needs one. */
cudaError_t join_parts(cudaStream_t stream, const reduce_plan &plan, const lad_reduce_args &args,
                       lad_dtype dtype);

/* A thread's part of one result: the elements at first, first + step, ... in the reduced dimensions. */
struct reduce_share {
    int64_t result, offset; /* its index in the kept dimensions, and where that lies in the input */
    int64_t first, step;
    c128 centre;
};

/* The body of a kernel. include_share(sum, share) takes a share's elements into a partial. */
template <class Include> LAD_DEVICE void reduce_shares(const reduce_plan &p, Include include_share)
{
    __shared__ partial sums[BLOCK];
    const int thread = (int)threadIdx.x, member_step = p.teams_are_contiguous ? 1 : p.width;
    const int member = thread / member_step % p.team_size,
              slot = p.teams_are_contiguous ? thread / p.team_size : thread % p.width;
    for (int64_t block = blockIdx.x; block < p.blocks; block += gridDim.x) {
        int64_t group = block, offsets[2] = {};
        const int split = (int)p.splits.take_remainder(group);
        const int64_t result = group * p.width + slot;
        partial sum = empty_partial(p.by.how);
        if (result < p.kept.count) {
            p.kept.locate(result, offsets);
            c128 centre = {0, 0};
            if (p.centres)
                centre = p.by.is_complex ? c128{p.centres[2 * offsets[1]], p.centres[2 * offsets[1] + 1]}
                                         : c128{p.centres[offsets[1]], 0};
            include_share(sum, reduce_share{result, offsets[0], split * p.team_size + member,
                                            p.splits.value * p.team_size, centre});
        }
        if (p.by.how == method::NONE)
            continue;
        /* In each round the upper half of the threads still at work hands over to the lower. */
        for (int half = p.team_size / 2; half > 0; half /= 2) {
            if (member >= half && member < 2 * half)
                sums[thread] = sum;
            __syncthreads();
            if (member < half)
                include_partial(sum, p.by, sums[thread + half * member_step]);
        }
        if (member == 0 && result < p.kept.count) {
            if (p.parts)
                p.parts[result * p.splits.value + split] = sum;
            else
                put_word(p.out, offsets[1], bytes_of(p.by.out_dtype), result_of(sum, p.by));
        }
        if (p.team_size > 1 && block + gridDim.x < p.blocks)
            __syncthreads();
    }
}

} // namespace lad

#endif
