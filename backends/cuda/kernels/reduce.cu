/* REDUCE, and the plans of reduce.cuh. */
#include "backends/cuda/kernels/reduce.cuh"

using namespace lad;

namespace
{

constexpr int64_t BLOCKS_TO_FILL_GPU = 2048, MIN_STEPS_PER_THREAD = 8, MIN_STEPS_PER_SPLIT = 32;
/* What a thread loads before it uses any: on evenly spaced elements, and on others. */
constexpr int RUN_BYTES = 64, DEPTH = 4;

/* Integers are the bits of any dtype, for an extreme. */
template <class T>
LAD_DEVICE void include(partial &sum, const reducer &r, method how, T value, int64_t place, c128 centre)
{
    if constexpr (std::is_same_v<T, partial>)
        include_partial(sum, r, value);
    else if constexpr (!std::is_integral_v<T>)
        include_number(sum, how, value, centre);
    else if (sizeof(T) == 8 && how != method::EXTREME)
        include_whole(sum, how, (uint64_t)value);
    else
        include_key(sum, r.order, LAD_ORDER_KEY(T, r.order, value), place);
}

/* Whole runs of evenly spaced elements, which need no arithmetic on indices. Gives the first that is left. */
template <method HOW, class T>
LAD_DEVICE int64_t include_runs(partial &sum, const reduce_plan &p, const T *in, const reduce_share &share)
{
    constexpr int RUN = std::is_integral_v<T> ? 8 : RUN_BYTES / sizeof(T);
    const int64_t step = share.step, gap = step * p.reduced.stride[0][0],
                  end = p.reduced.count - (RUN - 1) * step;
    int64_t first = share.first;
    for (int64_t offset = first * p.reduced.stride[0][0]; first < end; first += RUN * step) {
        T loaded[RUN];
#pragma unroll
        for (int i = 0; i < RUN; i++, offset += gap)
            loaded[i] = in[offset];
#pragma unroll
        for (int i = 0; i < RUN; i++)
            include(sum, p.by, HOW, loaded[i], (first + i * step) * p.reduced.stride[0][1], share.centre);
    }
    return first;
}

/* The usual methods have such runs. */
template <class T>
LAD_DEVICE int64_t include_any_runs(partial &sum, const reduce_plan &p, const T *in,
                                    const reduce_share &share)
{
    if constexpr (std::is_integral_v<T>) {
        if (p.by.how == method::EXTREME)
            return include_runs<method::EXTREME>(sum, p, in, share);
        if (sizeof(T) == 8 && p.by.how == method::WHOLE_SUM)
            return include_runs<method::WHOLE_SUM>(sum, p, in, share);
    } else if constexpr (!std::is_same_v<T, partial>) {
        if (p.by.how == method::SUM)
            return include_runs<method::SUM>(sum, p, in, share);
        if (p.by.how == method::SQUARES)
            return include_runs<method::SQUARES>(sum, p, in, share);
        if (p.by.how == method::SUM_ABS)
            return include_runs<method::SUM_ABS>(sum, p, in, share);
    }
    return share.first;
}

template <class T> __global__ void __launch_bounds__(BLOCK, 4) reduce_kernel(reduce_plan p, const T *all)
{
    constexpr int N = sizeof(T) > 8 ? DEPTH / 2 : DEPTH;
    reduce_shares(p, [&](partial &sum, const reduce_share &share) {
        const T *in = all + share.offset;
        for (int64_t first = p.reduced.rank == 1 ? include_any_runs(sum, p, in, share) : share.first;
             first < p.reduced.count; first += N * share.step) {
            T loaded[N] = {};
            int64_t offsets[N][2] = {};
#pragma unroll
            for (int i = 0; i < N; i++)
                if (first + i * share.step < p.reduced.count) {
                    p.reduced.locate(first + i * share.step, offsets[i]);
                    loaded[i] = in[offsets[i][0]];
                }
#pragma unroll
            for (int i = 0; i < N; i++)
                if (first + i * share.step < p.reduced.count)
                    include(sum, p.by, p.by.how, loaded[i], offsets[i][1], share.centre);
        }
    });
}

reduce_plan plan_of(const lad_reduce_args &args, lad_dtype dtype, bool may_split)
{
    reduce_plan p = {};
    p.by = reducer_of(args, dtype);
    p.out = args.out;
    p.centres = lad_reduction_is_spread(args.reduction) ? args.centres : nullptr;
    p.kept = indexer_of<2>(args.kept_rank, args.kept_shape, {args.kept_stride, args.out_stride});
    p.reduced =
        indexer_of<2>(args.reduced_rank, args.reduced_shape, {args.reduced_stride, args.place_stride});
    p.teams_are_contiguous =
        llabs(args.reduced_stride[args.reduced_rank - 1]) <= llabs(args.kept_stride[args.kept_rank - 1]);

    const int least_width = p.teams_are_contiguous ? 1 : power_of_two(p.kept.count, WARP);
    p.team_size = power_of_two(pieces(p.reduced.count, MIN_STEPS_PER_THREAD), BLOCK / least_width);
    p.width = power_of_two(p.kept.count, BLOCK / p.team_size);
    const int64_t groups = pieces(p.kept.count, p.width);
    const int64_t splits =
        least(BLOCKS_TO_FILL_GPU / groups, p.reduced.count / (p.team_size * MIN_STEPS_PER_SPLIT));
    p.splits = divisor_of(may_split && splits > 1 ? splits : 1);
    p.blocks = groups * p.splits.value;
    p.shape = blocks_of(p.blocks, p.team_size * p.width);
    return p;
}

} // namespace

reduce_plan lad::plan_reduction(const lad_reduce_args &args, lad_dtype dtype, void *workspace)
{
    reduce_plan p = plan_of(args, dtype, true);
    p.parts = p.splits.value > 1 ? static_cast<partial *>(workspace) : nullptr;
    return p;
}

size_t lad::reduction_bytes(const lad_reduce_args &args, lad_dtype dtype)
{
    const reduce_plan p = plan_of(args, dtype, true);
    return p.splits.value > 1 ? (size_t)(p.kept.count * p.splits.value) * sizeof(partial) : 0;
}

cudaError_t lad::join_parts(cudaStream_t stream, const reduce_plan &plan, const lad_reduce_args &args,
                            lad_dtype dtype)
{
    if (!plan.parts)
        return cudaSuccess;
    lad_reduce_args packed = args;
    packed.reduced_rank = 1;
    packed.reduced_shape[0] = plan.splits.value;
    packed.reduced_stride[0] = 1;
    int64_t stride = plan.splits.value;
    for (int d = args.kept_rank - 1; d >= 0; d--) {
        packed.kept_stride[d] = stride;
        stride *= args.kept_shape[d];
    }
    const reduce_plan join = plan_of(packed, dtype, false);
    return LAD_ENQUEUE(reduce_kernel<partial>, join.shape, stream, join, plan.parts);
}

size_t lad_kernel_reduce_bytes(const lad_call *call)
{
    return reduction_bytes(*call->reduce, call->dtype);
}

cudaError_t lad_kernel_reduce(cudaStream_t stream, const lad_call *call)
{
    const lad_reduce_args &args = *call->reduce;
    const reduce_plan p = plan_reduction(args, call->dtype, call->workspace);
    const auto launch = [&](auto zero) {
        using T = decltype(zero);
        return LAD_ENQUEUE(reduce_kernel<T>, p.shape, stream, p, static_cast<const T *>(args.in));
    };
    if (p.by.how == method::EXTREME || call->dtype == LAD_I64)
        LAD_TRY_CUDA(with_narrow_word(lad_dtype_bytes(call->dtype), [&](auto word) {
            return launch(std::make_signed_t<decltype(word)>{});
        }));
    else
        LAD_TRY_CUDA(with_type(call->dtype, launch));
    return join_parts(stream, p, args, call->dtype);
}
