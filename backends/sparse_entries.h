/* What the CPU and the GPU share of the primitives on a list of entries. */
#ifndef LAD_BACKENDS_SPARSE_ENTRIES_H
#define LAD_BACKENDS_SPARSE_ENTRIES_H

#include "backends/primitives.h"
#include "protocol/half.h"

LAD_PORTABLE int64_t lad_entry_coordinate(const lad_sparse_args *args, int64_t entry, int axis)
{
    const int64_t at = entry * args->entry_stride + axis * args->axis_stride;
    return args->index_dtype == LAD_I32 ? ((const int32_t *)args->indices)[at]
                                        : ((const int64_t *)args->indices)[at];
}

LAD_PORTABLE bool lad_entry_is_inside(const lad_sparse_args *args, int64_t entry)
{
    for (int axis = 0; axis < args->rank; axis++)
        if ((uint64_t)lad_entry_coordinate(args, entry, axis) - (uint64_t)args->base >=
            (uint64_t)args->shape[axis])
            return false;
    return true;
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

/* Bit i: byte i of the word is not 0. The product lines up the bytes' top bits. */
LAD_PORTABLE uint64_t lad_marks_of_bytes(uint64_t word)
{
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f), tops = (((word & low) + low) | word) & ~low;
    return tops * UINT64_C(0x0002040810204081) >> 56;
}

#endif
