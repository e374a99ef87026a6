/* CHECK_INDICES. */
#include "backends/cuda/kernels/picker.cuh"
#include "backends/sparse_entries.h"

using namespace lad;

namespace
{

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

} // namespace

cudaError_t lad_kernel_check_indices(cudaStream_t stream, const lad_call *call)
{
    lad_sparse_args args = *call->sparse;
    args.index_dtype = call->dtype;
    LAD_TRY_CUDA(clear_faults(stream, args.found, LAD_INDEX_FAULT_COUNT));
    return LAD_ENQUEUE(check_indices_kernel, threads_for(args.count), stream, args);
}
