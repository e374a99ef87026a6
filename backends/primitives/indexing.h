/* The primitives that go by indices: their arguments and their work. */
#ifndef LAD_BACKENDS_PRIMITIVES_INDEXING_H
#define LAD_BACKENDS_PRIMITIVES_INDEXING_H

#include "backends/primitives/strided.h"
#include "protocol/ops/functions.h"

typedef enum lad_index_fault {
    LAD_INDEX_OUT_OF_BOUNDS,
    LAD_INDEX_OUT_OF_ORDER, /* sorts before the entry ahead of it, first coordinate first */
    LAD_INDEX_REPEATED,     /* equals the entry ahead of it */
    LAD_INDEX_FAULT_COUNT
} lad_index_fault;

/* The primitives on a list of `count` entries of a tensor of rank >= 1. Coordinate d of entry e is
 * indices[e * entry_stride + d * axis_stride].
 *
 * CHECK_INDICES   found[fault] = the first entry with that fault, or INT64_MAX. The dtype is index_dtype,
 *                 and coordinates count from `base`. Extents of `shape` may be 0 here.
 * COUNT_NONZERO   found[0] = how many bytes of `mask`, which has that shape and is packed, are not 0.
 * GATHER_NONZERO  Lists those `count` entries in C order: their i64 coordinates unless `indices` is NULL,
 *                 and unless `values` is NULL, for the entry at position p, source[p * source_stride]. */
typedef struct lad_sparse_args {
    int64_t count;
    void *indices;
    lad_dtype index_dtype;
    int64_t entry_stride, axis_stride, base;
    int rank;
    int64_t shape[LAD_MAX_RANK];
    const uint8_t *mask;
    const void *source;
    int64_t source_stride;
    void *values; /* packed */
    lad_dtype values_dtype;
    int64_t *found;
} lad_sparse_args;

/* The indices into one axis, whose `extent` elements lie `step` apart. They may count from the end. */
typedef struct lad_index {
    const void *data;
    lad_dtype dtype; /* i32 or i64 */
    int64_t stride[LAD_MAX_RANK];
    int64_t extent, step;
} lad_index;

/* Each position in `shape` (rank >= 1) has an element of `listed`, and one of each index. With these it
 * picks an element of `indexed`: that at its own offset, plus each index times its step. Any dtype.
 *
 * GATHER   listed = what is picked. If listed.data is NULL it only checks, and an extent may be 0.
 * SCATTER  What is picked = combine(itself, listed), position after position in C order. combine is COPY,
 *          ADD, or for a real dtype MAXIMUM or MINIMUM. Two positions pick one element only if they agree
 *          outside the `clashing` dimensions, or if their order does not matter to a COPY. If any
 *          dimension clashes, the indices change only along those that do.
 *
 * An index out of range counts as 0, and lowers `fault` to its LAD_FAULT_KEY, unless that is NULL. */
typedef struct lad_gather_args {
    int rank, index_count;
    int64_t shape[LAD_MAX_RANK];
    lad_strided indexed, listed;
    lad_index index[LAD_MAX_RANK];
    int64_t *fault;
    lad_function combine;
    uint32_t clashing; /* a bit for each dimension; 0 for GATHER */
} lad_gather_args;

/* Orders bad indices by their tensor, and then by their offset in it, which may be negative. */
#define LAD_FAULTS_PER_INDEX (INT64_C(1) << 58)
#define LAD_FAULT_KEY(index, offset) (LAD_FAULTS_PER_INDEX * (index) + LAD_FAULTS_PER_INDEX / 2 + (offset))

/* SEQUENCE  Element i of the packed `out` is start + i * step. Integers wrap. In a floating dtype each part
 * is computed in f64, or with `single` in f32, rounding the product too; and is then multiplied by `scale`.
 */
typedef struct lad_sequence_args {
    void *out;
    int64_t count;
    uint64_t integer_start, integer_step;
    double start[2], step[2], scale;
    bool single;
} lad_sequence_args;

/* Whether a step in that dimension leads to other indices, or may lead to the same element. */
static inline bool lad_dimension_is_indexed(const lad_gather_args *args, int d)
{
    bool is_indexed = (args->clashing >> d & 1) != 0;
    for (int i = 0; i < args->index_count; i++)
        is_indexed = is_indexed || args->index[i].stride[d] != 0;
    return is_indexed;
}

#ifndef __cplusplus

static inline lad_work lad_work_of_entries(const lad_sparse_args *args)
{
    const double count = (double)args->count;
    return (lad_work){.elements = count * (args->rank + 1), .evaluations = count};
}

/* Its `elements` are bytes. */
static inline lad_work lad_work_of_nonzero(const lad_sparse_args *args)
{
    const double volume = lad_work_volume(args->rank, args->shape), count = (double)args->count;
    const double entry_bytes = (args->indices ? 8.0 * args->rank : 0) +
                               (args->values ? 2.0 * (double)lad_dtype_bytes(args->values_dtype) : 0);
    return (lad_work){.elements = volume + count * entry_bytes, .evaluations = count / 16};
}

/* A pick that an index makes is taken to miss the cache half of the time. */
static inline lad_work lad_work_of_gather(const lad_gather_args *args, lad_dtype dtype)
{
    const int last = args->rank - 1;
    const double volume = lad_work_volume(args->rank, args->shape);
    const double picks = lad_dimension_is_indexed(args, last) ? volume : volume / (double)args->shape[last];
    const double pick_bytes = 8.0 * args->index_count + LAD_LINE_BYTES / 2;
    return (lad_work){.elements = 2 * volume + picks * pick_bytes / (double)lad_dtype_bytes(dtype),
                      .evaluations = args->clashing ? picks / 2 : picks / 8};
}

static inline lad_work lad_work_of_sequence(const lad_sequence_args *args, lad_dtype dtype)
{
    const double count = (double)args->count;
    return (lad_work){.elements = count,
                      .evaluations = count / (lad_dtype_in(dtype, LAD_DTYPES_HALF) ? 2 : 32)};
}

#endif

#endif
