/* COUNT_NONZERO and GATHER_NONZERO. To gather in order, a thread counts a run of elements, the counts become
 * running totals, and the thread then knows where its run's entries go. */
#include "backends/cuda/kernels/scalars.cuh"
#include "backends/sparse_entries.h"

using namespace lad;

namespace
{

constexpr int RUN = 32, COUNT_DEPTH = 4;
constexpr int64_t MAX_COUNTING_THREADS = 1 << 18; /* each warp ends with an atomic addition */

template <class W> struct dense_tensor {
    const W *data;
    indexer<1> index;
    uint64_t significant_bits;

    LAD_DEVICE W at(int64_t i) const
    {
        int64_t offset[1];
        index.locate(i, offset);
        return data[offset[0]];
    }

    LAD_DEVICE bool is_nonzero(W word) const
    {
        if constexpr (sizeof(W) == sizeof(word128))
            return ((word.low | word.high) & significant_bits) != 0;
        else
            return (word & significant_bits) != 0;
    }
};

indexer<1> index_of(const lad_call *call)
{
    return indexer_of<1>(call->sparse->rank, call->sparse->shape, {call->sparse->stride});
}

template <class W> dense_tensor<W> dense_of(const lad_call *call)
{
    return {static_cast<const W *>(call->sparse->dense), index_of(call), lad_nonzero_mask(call->dtype)};
}

template <class W>
__global__ void __launch_bounds__(BLOCK) count_kernel(dense_tensor<W> x, unsigned long long *total)
{
    unsigned long long count = 0;
    for_each_loaded<COUNT_DEPTH>(
        x.index.count, [&](int64_t i) { return x.at(i); }, [&](W word) { count += x.is_nonzero(word); });
    count = team_sum(WARP, count);
    if (threadIdx.x % WARP == 0 && count > 0)
        atomicAdd(total, count);
}

/* visit(run, begin, end) */
template <class Visit> LAD_DEVICE void for_each_run(int64_t count, Visit visit)
{
    for_each(pieces(count, RUN), [&](int64_t run) { visit(run, run * RUN, least(run * RUN + RUN, count)); });
}

template <class W> __global__ void count_runs_kernel(dense_tensor<W> x, int64_t *counts)
{
    for_each_run(x.index.count, [&](int64_t run, int64_t begin, int64_t end) {
        int count = 0;
#pragma unroll 1
        for (int64_t i = begin; i < end; i++)
            count += x.is_nonzero(x.at(i));
        counts[run] = count;
    });
}

__global__ void add_runs_kernel(const int64_t *counts, int64_t length, int64_t *sums)
{
    for_each_run(length, [&](int64_t run, int64_t begin, int64_t end) {
        int64_t sum = 0;
        for (int64_t i = begin; i < end; i++)
            sum += counts[i];
        sums[run] = sum;
    });
}

/* `starts` has the total ahead of each run, or is NULL if there is only one. */
__global__ void accumulate_runs_kernel(int64_t *counts, int64_t length, const int64_t *starts)
{
    for_each_run(length, [&](int64_t run, int64_t begin, int64_t end) {
        int64_t total = starts ? starts[run] : 0;
        for (int64_t i = begin; i < end; i++) {
            const int64_t count = counts[i];
            counts[i] = total;
            total += count;
        }
    });
}

/* Replaces each count by the total of those ahead of it. The room behind them holds the coarser levels. */
cudaError_t accumulate(cudaStream_t stream, int64_t *counts, int64_t length)
{
    const int64_t runs = pieces(length, RUN);
    int64_t *starts = runs > 1 ? counts + length : nullptr;
    if (starts) {
        LAD_TRY_LAUNCH(add_runs_kernel, threads_for(runs), stream, counts, length, starts);
        LAD_TRY_CUDA(accumulate(stream, starts, runs));
    }
    return LAD_ENQUEUE(accumulate_runs_kernel, threads_for(runs), stream, counts, length, starts);
}

template <class W>
__global__ void gather_kernel(dense_tensor<W> x, lad_sparse_args args, const int64_t *starts)
{
    for_each_run(x.index.count, [&](int64_t run, int64_t begin, int64_t end) {
        int64_t entry = starts[run];
#pragma unroll 1
        for (int64_t i = begin; i < end && entry < args.count; i++) {
            const W word = x.at(i);
            if (!x.is_nonzero(word))
                continue;
            int64_t *coordinates = static_cast<int64_t *>(args.indices) + entry * args.entry_stride, rest = i;
#pragma unroll 1
            for (int axis = args.rank - 1; axis >= 0; axis--)
                coordinates[axis * args.axis_stride] = x.index.shape[axis].take_remainder(rest) + args.base;
            static_cast<W *>(args.values)[entry++] = word;
        }
    });
}

} // namespace

cudaError_t lad_kernel_count_nonzero(cudaStream_t stream, const lad_call *call)
{
    auto *total = reinterpret_cast<unsigned long long *>(call->sparse->found);
    LAD_TRY_CUDA(cudaMemsetAsync(total, 0, sizeof *total, stream));
    return with_word(lad_dtype_bytes(call->dtype), [&](auto word) {
        using W = decltype(word);
        const dense_tensor<W> x = dense_of<W>(call);
        return LAD_ENQUEUE(count_kernel<W>,
                           threads_for(least(pieces(x.index.count, RUN), MAX_COUNTING_THREADS)), stream, x,
                           total);
    });
}

size_t lad_kernel_gather_nonzero_bytes(const lad_call *call)
{
    int64_t length = index_of(call).count, counts = 0;
    do {
        length = pieces(length, RUN);
        counts += length;
    } while (length > RUN);
    return (size_t)counts * sizeof(int64_t);
}

cudaError_t lad_kernel_gather_nonzero(cudaStream_t stream, const lad_call *call)
{
    int64_t *counts = static_cast<int64_t *>(call->workspace);
    return with_word(lad_dtype_bytes(call->dtype), [&](auto word) {
        using W = decltype(word);
        const dense_tensor<W> x = dense_of<W>(call);
        const int64_t runs = pieces(x.index.count, RUN);
        LAD_TRY_LAUNCH(count_runs_kernel<W>, threads_for(runs), stream, x, counts);
        LAD_TRY_CUDA(accumulate(stream, counts, runs));
        return LAD_ENQUEUE(gather_kernel<W>, threads_for(runs), stream, x, *call->sparse, counts);
    });
}
