/* The primitives that go by indices: their arguments and their work. */
#ifndef LAD_BACKENDS_PRIMITIVES_INDEXING_H
#define LAD_BACKENDS_PRIMITIVES_INDEXING_H

#include "backends/primitives/strided.h"

typedef enum lad_index_fault {
    LAD_INDEX_OUT_OF_BOUNDS,
    LAD_INDEX_OUT_OF_ORDER, /* sorts before the entry ahead of it, first coordinate first */
    LAD_INDEX_REPEATED,     /* equals the entry ahead of it */
    LAD_INDEX_FAULT_COUNT
} lad_index_fault;

typedef enum lad_duplicates { LAD_DUPLICATES_NONE, LAD_DUPLICATES_LAST, LAD_DUPLICATES_SUM } lad_duplicates;

/* The primitives between `count` sparse entries and a dense tensor of rank >= 1. Any dtype. Coordinate d
 * of entry e is indices[e * entry_stride + d * axis_stride], counted from `base`.
 *
 * CHECK_INDICES   found[fault] = the first entry with that fault, or INT64_MAX. The dtype is index_dtype.
 *                 Extents of `shape` may be 0 here.
 * SCATTER         Writes each entry's value into `dense`, skipping entries out of bounds. Of entries with
 *                 one index the LAST wins, or their SUM in order replaces what was there (integers wrap,
 *                 bools or, halves are summed in f32). With NONE any of them may win.
 * COUNT_NONZERO   found[0] = how many elements of `dense` are not zero. NaN counts, and -0 does not.
 * GATHER_NONZERO  Writes those `count` elements, first coordinate slowest, to i64 indices and values. */
typedef struct lad_sparse_args {
    int64_t count;
    void *indices;
    lad_dtype index_dtype;
    int64_t entry_stride, axis_stride, base;
    void *values;
    int64_t values_stride; /* 1, or 0 for one value shared by all */
    void *dense;
    int rank;
    int64_t shape[LAD_MAX_RANK], stride[LAD_MAX_RANK];
    lad_duplicates duplicates;
    int64_t *found;
} lad_sparse_args;

typedef struct lad_gather_args {
    int64_t count;
} lad_gather_args;

typedef struct lad_sequence_args {
    int64_t count;
} lad_sequence_args;

#ifndef __cplusplus

static inline lad_work lad_work_of_entries(const lad_sparse_args *args)
{
    const double count = (double)args->count;
    return (lad_work){.elements = count * (args->rank + 1), .evaluations = count};
}

static inline lad_work lad_work_of_nonzero(const lad_sparse_args *args)
{
    const double volume = lad_work_volume(args->rank, args->shape);
    return (lad_work){.elements = volume, .evaluations = volume / 2};
}

static inline lad_work lad_work_of_gather(const lad_gather_args *args, lad_dtype dtype)
{
    return (lad_work){.elements = (double)args->count * dtype};
}

static inline lad_work lad_work_of_sequence(const lad_sequence_args *args, lad_dtype dtype)
{
    return (lad_work){.elements = (double)args->count * dtype};
}

#endif

#endif
