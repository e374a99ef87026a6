/* What the CPU and the GPU share of the sparse primitives. */
#ifndef LAD_BACKENDS_SPARSE_ENTRIES_H
#define LAD_BACKENDS_SPARSE_ENTRIES_H

#include "backends/primitives.h"
#include "protocol/half.h"

#define LAD_OUT_OF_BOUNDS (-1)

LAD_PORTABLE int64_t lad_entry_coordinate(const lad_sparse_args *args, int64_t entry, int axis)
{
    const int64_t at = entry * args->entry_stride + axis * args->axis_stride;
    return args->index_dtype == LAD_I32 ? ((const int32_t *)args->indices)[at]
                                        : ((const int64_t *)args->indices)[at];
}

/* Where an entry lies in the dense tensor, or LAD_OUT_OF_BOUNDS. */
LAD_PORTABLE int64_t lad_entry_place(const lad_sparse_args *args, int64_t entry)
{
    int64_t place = 0;
    for (int axis = 0; axis < args->rank; axis++) {
        const uint64_t index = (uint64_t)lad_entry_coordinate(args, entry, axis) - (uint64_t)args->base;
        if (index >= (uint64_t)args->shape[axis])
            return LAD_OUT_OF_BOUNDS;
        place += (int64_t)index * args->stride[axis];
    }
    return place;
}

/* -1, 0 or 1, as an entry sorts before, with or after the one ahead of it. */
LAD_PORTABLE int lad_entry_order(const lad_sparse_args *args, int64_t entry)
{
    for (int axis = 0; axis < args->rank; axis++) {
        const int64_t own = lad_entry_coordinate(args, entry, axis),
                      ahead = lad_entry_coordinate(args, entry - 1, axis);
        if (own != ahead)
            return own < ahead ? -1 : 1;
    }
    return 0;
}

/* An element is not zero if it has any of these bits in a 64-bit word: all but the signs of floating parts.
 */
static inline uint64_t lad_nonzero_mask(lad_dtype dtype)
{
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF))
        return 0x7fffU;
    if (lad_dtype_real(dtype) == LAD_F32)
        return UINT64_C(0x7fffffff7fffffff);
    return lad_dtype_real(dtype) == LAD_F64 ? INT64_MAX : UINT64_MAX;
}

#endif
