/* GATHER, and the SCATTER that is only a copy. */
#include "backends/cuda/kernels/picker.cuh"

using namespace lad;

namespace
{

__global__ void clear_faults_kernel(int64_t *faults, int count)
{
    for_each(count, [&](int64_t i) { faults[i] = INT64_MAX; });
}

template <class W> __global__ void copy_picks_kernel(picker picks, operands data, bool to_listed)
{
    for_each(picks.data.count, [&](int64_t i) {
        const pick at = picks.at(i);
        if (!to_listed)
            data.picked<W>(at.place) = data.value<W>(at.spot);
        else if (data.listed)
            put(data.listed, at.spot, data.picked<W>(at.place));
    });
}

/* Takes pairs of neighbours as elements of twice the size, if whole rows are copied and all are aligned. */
bool pair_up(lad_gather_args &args, size_t bytes)
{
    const int last = args.rank - 1;
    if (bytes == sizeof(word128) || !args.listed.data || lad_dimension_is_indexed(&args, last) ||
        args.indexed.stride[last] != 1 || args.listed.stride[last] != 1 ||
        ((uintptr_t)args.indexed.data | (uintptr_t)args.listed.data) % (2 * bytes) != 0)
        return false;
    lad_gather_args paired = args;
    bool even = true;
    const auto halve = [&](int64_t &number) {
        even = even && number % 2 == 0;
        number /= 2;
    };
    halve(paired.shape[last]);
    for (int d = 0; d < last; d++) {
        halve(paired.indexed.stride[d]);
        halve(paired.listed.stride[d]);
    }
    for (int i = 0; i < args.index_count; i++)
        halve(paired.index[i].step);
    if (even)
        args = paired;
    return even;
}

} // namespace

picker lad::picker_of(const lad_gather_args &args)
{
    picker picks = {indexer_of<2>(args.rank, args.shape, {args.indexed.stride, args.listed.stride}),
                    args.fault,
                    args.index_count,
                    {}};
    for (int i = 0; i < args.index_count; i++) {
        const lad_index &index = args.index[i];
        picks.index[i] = {indexer_of<1>(args.rank, args.shape, {index.stride}), index.data, index.dtype,
                          index.extent, index.step};
    }
    return picks;
}

cudaError_t lad::clear_faults(cudaStream_t stream, int64_t *faults, int count)
{
    return faults ? LAD_ENQUEUE(clear_faults_kernel, threads_for(count), stream, faults, count) : cudaSuccess;
}

cudaError_t lad::copy_picks(cudaStream_t stream, lad_gather_args args, size_t bytes, bool to_listed)
{
    while (pair_up(args, bytes))
        bytes *= 2;
    const picker picks = picker_of(args);
    return LAD_ENQUEUE_TYPED(with_word, bytes, copy_picks_kernel, threads_for(picks.data.count), stream,
                             picks, operands_of(args), to_listed);
}

cudaError_t lad_kernel_gather(cudaStream_t stream, const lad_call *call)
{
    LAD_TRY_CUDA(clear_faults(stream, call->gather->fault, 1));
    return copy_picks(stream, *call->gather, lad_dtype_bytes(call->dtype), true);
}
