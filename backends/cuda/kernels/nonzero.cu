/* COUNT_NONZERO and GATHER_NONZERO. To list in order, a thread marks and counts a run of the mask, and the
 * counts become running totals. An element's entry is its run's total, plus the marks ahead of its own. */
#include "backends/cuda/kernels/scalars.cuh"
#include "backends/sparse_entries.h"

using namespace lad;

namespace
{

constexpr int RUN = 32;
constexpr int64_t MAX_COUNTING_THREADS = 1 << 18; /* each warp ends with an atomic addition */

indexer<1> positions_of(const lad_call *call)
{
    const int64_t unused[LAD_MAX_RANK] = {};
    return indexer_of<1>(call->sparse->rank, call->sparse->shape, {unused});
}

/* visit(run, begin, end) */
template <class Visit> LAD_DEVICE void for_each_run(int64_t count, Visit visit)
{
    for_each(pieces(count, RUN), [&](int64_t run) { visit(run, run * RUN, least(run * RUN + RUN, count)); });
}

/* A bit for each byte of a run that is not 0. */
LAD_DEVICE uint32_t marks_of(const uint8_t *mask, int64_t begin, int64_t end)
{
    uint32_t marks = 0;
    if (end - begin < RUN || (uintptr_t)mask % sizeof(word128) != 0) {
        for (int i = 0; i < end - begin; i++)
            marks |= (uint32_t)(mask[begin + i] != 0) << i;
        return marks;
    }
    const word128 *words = reinterpret_cast<const word128 *>(mask + begin), first = words[0],
                  second = words[1];
    return (uint32_t)(lad_marks_of_bytes(first.low) | lad_marks_of_bytes(first.high) << 8 |
                      lad_marks_of_bytes(second.low) << 16 | lad_marks_of_bytes(second.high) << 24);
}

__global__ void __launch_bounds__(BLOCK)
    count_kernel(const uint8_t *mask, int64_t length, unsigned long long *total)
{
    unsigned long long count = 0;
    for_each_run(length,
                 [&](int64_t, int64_t begin, int64_t end) { count += __popc(marks_of(mask, begin, end)); });
    count = team_sum(WARP, count);
    if (threadIdx.x % WARP == 0 && count > 0)
        atomicAdd(total, count);
}

__global__ void mark_runs_kernel(const uint8_t *mask, int64_t length, uint32_t *marks, int64_t *counts)
{
    for_each_run(length, [&](int64_t run, int64_t begin, int64_t end) {
        marks[run] = marks_of(mask, begin, end);
        counts[run] = __popc(marks[run]);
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
__global__ void list_kernel(lad_sparse_args args, indexer<1> positions, const uint32_t *marks,
                            const int64_t *starts)
{
    for_each(positions.count, [&](int64_t position) {
        const uint32_t around = marks[position / RUN], own = 1U << position % RUN;
        const int64_t entry = starts[position / RUN] + __popc(around & (own - 1));
        if (!(around & own) || entry >= args.count)
            return;
        if (args.values)
            put(args.values, entry, static_cast<const W *>(args.source)[position * args.source_stride]);
#pragma unroll 1
        for (int axis = args.rank - 1; args.indices && axis >= 0; axis--)
            put(args.indices, entry * args.entry_stride + axis * args.axis_stride,
                positions.shape[axis].take_remainder(position));
    });
}

/* Of the runs, and of the coarser levels. */
int64_t count_of_counts(int64_t length)
{
    int64_t counts = 0;
    do {
        length = pieces(length, RUN);
        counts += length;
    } while (length > RUN);
    return counts;
}

} // namespace

cudaError_t lad_kernel_count_nonzero(cudaStream_t stream, const lad_call *call)
{
    const int64_t length = positions_of(call).count;
    auto *total = reinterpret_cast<unsigned long long *>(call->sparse->found);
    LAD_TRY_CUDA(cudaMemsetAsync(total, 0, sizeof *total, stream));
    return LAD_ENQUEUE(count_kernel, threads_for(least(pieces(length, RUN), MAX_COUNTING_THREADS)), stream,
                       call->sparse->mask, length, total);
}

size_t lad_kernel_gather_nonzero_bytes(const lad_call *call)
{
    const int64_t length = positions_of(call).count;
    return (size_t)count_of_counts(length) * sizeof(int64_t) + (size_t)pieces(length, RUN) * sizeof(uint32_t);
}

cudaError_t lad_kernel_gather_nonzero(cudaStream_t stream, const lad_call *call)
{
    const lad_sparse_args &args = *call->sparse;
    const indexer<1> positions = positions_of(call);
    const int64_t runs = pieces(positions.count, RUN);
    int64_t *counts = static_cast<int64_t *>(call->workspace);
    uint32_t *marks = reinterpret_cast<uint32_t *>(counts + count_of_counts(positions.count));
    LAD_TRY_LAUNCH(mark_runs_kernel, threads_for(runs), stream, args.mask, positions.count, marks, counts);
    LAD_TRY_CUDA(accumulate(stream, counts, runs));
    return LAD_ENQUEUE_TYPED(with_word, lad_dtype_bytes(args.values_dtype), list_kernel,
                             threads_for(positions.count), stream, args, positions, marks, counts);
}
