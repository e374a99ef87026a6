/* What the kernels that go by indices share. gather.cu defines the functions. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_PICKER_CUH
#define LAD_BACKENDS_CUDA_KERNELS_PICKER_CUH

#include "backends/cuda/kernels/scalars.cuh"
#include "backends/picking.h"

namespace lad
{

/* *found = min(*found, key), for numbers that are not negative. */
LAD_DEVICE void lower(int64_t *found, int64_t key)
{
    if (key < *found) /* spares most of the atomics when every index is at fault */
        atomicMin(reinterpret_cast<unsigned long long *>(found), (unsigned long long)key);
}

struct pick {
    int64_t place, spot; /* in `indexed` and in `listed` */
};

/* Turns a position of a GATHER or SCATTER into offsets, and checks its indices. */
struct picker {
    indexer<2> data;
    int64_t *fault;
    int index_count;
    struct {
        indexer<1> walk;
        const void *data;
        lad_dtype dtype;
        int64_t extent, step;
    } index[LAD_MAX_RANK];

    LAD_DEVICE pick at(int64_t position) const
    {
        int64_t offsets[2], offset[1];
        data.locate(position, offsets);
#pragma unroll 1
        for (int i = 0; i < index_count; i++) {
            index[i].walk.locate(position, offset);
            const uint64_t chosen =
                lad_index_from_start(lad_index_at(index[i].data, index[i].dtype, offset[0]), index[i].extent);
            if (chosen < (uint64_t)index[i].extent)
                offsets[0] += (int64_t)chosen * index[i].step;
            else if (fault)
                lower(fault, LAD_FAULT_KEY(i, offset[0]));
        }
        return {offsets[0], offsets[1]};
    }
};

picker picker_of(const lad_gather_args &args);

/* The elements, as words of their size. */
struct operands {
    void *indexed, *listed;
    word128 constant;

    template <class W> LAD_DEVICE W &picked(int64_t place) const
    {
        return static_cast<W *>(indexed)[place];
    }

    template <class W> LAD_DEVICE W value(int64_t spot) const
    {
        if (listed)
            return static_cast<const W *>(listed)[spot];
        if constexpr (sizeof(W) == sizeof constant)
            return constant;
        else
            return (W)constant.low;
    }
};

inline operands operands_of(const lad_gather_args &args)
{
    return {args.indexed.data, args.listed.data, {args.listed.constant[0], args.listed.constant[1]}};
}

/* Copies elements of that size to `listed` or from it, in any order. */
cudaError_t copy_picks(cudaStream_t stream, lad_gather_args args, size_t bytes, bool to_listed);

} // namespace lad

#endif
