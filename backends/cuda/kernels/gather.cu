/* CHECK_INDICES, GATHER, and the SCATTER that is only a copy. */
#include "backends/cuda/kernels/picker.cuh"
#include "backends/sparse_entries.h"

using namespace lad;

namespace
{

__global__ void clear_faults_kernel(int64_t *found)
{
    for_each(LAD_INDEX_FAULT_COUNT, [&](int64_t fault) { found[fault] = INT64_MAX; });
}

__global__ void check_indices_kernel(lad_sparse_args args)
{
    for_each(args.count, [&](int64_t entry) {
        if (!lad_entry_is_inside(&args, entry))
            lower(args.found + LAD_INDEX_OUT_OF_BOUNDS, entry);
        const int order = entry > 0 ? lad_entry_order(&args, entry) : 1;
        if (order <= 0)
            lower(args.found + (order < 0 ? LAD_INDEX_OUT_OF_ORDER : LAD_INDEX_REPEATED), entry);
    });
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

cudaError_t lad::copy_picks(cudaStream_t stream, lad_gather_args args, size_t bytes, bool to_listed)
{
    while (pair_up(args, bytes))
        bytes *= 2;
    const picker picks = picker_of(args);
    return LAD_ENQUEUE_TYPED(with_word, bytes, copy_picks_kernel, threads_for(picks.data.count), stream,
                             picks, operands_of(args), to_listed);
}

cudaError_t lad_kernel_check_indices(cudaStream_t stream, const lad_call *call)
{
    lad_sparse_args args = *call->sparse;
    args.index_dtype = call->dtype;
    LAD_TRY_LAUNCH(clear_faults_kernel, threads_for(LAD_INDEX_FAULT_COUNT), stream, args.found);
    return LAD_ENQUEUE(check_indices_kernel, threads_for(args.count), stream, args);
}

cudaError_t lad_kernel_gather(cudaStream_t stream, const lad_call *call)
{
    return copy_picks(stream, *call->gather, lad_dtype_bytes(call->dtype), true);
}
