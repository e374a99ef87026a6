/* SCAN, SORT and SEARCH: their arguments and their work. */
#ifndef LAD_BACKENDS_PRIMITIVES_ORDERING_H
#define LAD_BACKENDS_PRIMITIVES_ORDERING_H

#include "backends/primitives/strided.h"
#include "protocol/ops/reductions.h"

/* SCAN  The running SUM, PROD, MAX or MIN down each column of `outer` packed blocks, of `length` rows with
 * `inner` elements each. out may be exactly in. Only PROD takes a complex dtype, and only the last two bool.
 *
 * Integers wrap. Floating numbers are carried in f64 with a wider range, so nothing overflows on the way. A
 * sum never falls at a positive term, and stays as it is at a zero. The shape alone decides the rounding. A
 * NaN wins MAX and MIN, and of equals the earlier does. */
typedef struct lad_scan_args {
    lad_reduction reduction;
    int64_t outer, length, inner;
    const void *in;
    void *out;
    int64_t in_stride, out_stride; /* between blocks */
} lad_scan_args;

/* SORT  Sorts each of `lines` packed lines, stably, in the order of backends/sort_key.h. Gives the elements
 * with the bits that they had, or their indices in the line, or both; one that is not wanted is NULL. Neither
 * overlaps `in`. With `selects` it is enough that position `kth` has an element that ties with the right one,
 * with none greater before it and none less after it. */
typedef struct lad_sort_args {
    int64_t lines, length, kth;
    const void *in;
    void *values;
    int64_t *indices;
    bool descending, selects;
} lad_sort_args;

typedef enum lad_sought {
    LAD_SOUGHT_LEFT,    /* as i64: how many of the sorted elements come before the value */
    LAD_SOUGHT_RIGHT,   /* the same, with those that tie with it */
    LAD_SOUGHT_PRESENT, /* as bool: whether one equals it, which a NaN never does */
    LAD_SOUGHT_ABSENT
} lad_sought;

/* SEARCH  Looks for each of `count` packed values among `length` ascending elements, `stride` apart. If those
 * are not in order, a result is still between 0 and `length`. */
typedef struct lad_search_args {
    lad_sought sought;
    int64_t count, length, stride;
    const void *sorted, *values;
    void *out;
} lad_search_args;

#ifndef __cplusplus

static inline lad_work lad_work_of_scan(const lad_scan_args *args, lad_dtype dtype)
{
    const double volume = (double)args->outer * (double)args->length * (double)args->inner;
    const bool is_scaled = args->reduction == LAD_REDUCE_PROD && lad_dtype_in(dtype, LAD_DTYPES_FLOATING);
    return (lad_work){.elements = 2 * volume, .evaluations = volume / (is_scaled ? 4 : 16)};
}

static inline lad_work lad_work_of_sort(const lad_sort_args *args, lad_dtype dtype)
{
    const double volume = (double)args->lines * (double)args->length;
    const double halvings = args->selects ? 3 : log2((double)args->length) + 2;
    const double word = args->indices ? sizeof(int64_t) / (double)lad_dtype_bytes(dtype) : 1;
    return (lad_work){.elements = volume * (1 + word * (1 + halvings / 4)),
                      .evaluations = volume * halvings / 64 + (double)args->lines};
}

static inline lad_work lad_work_of_search(const lad_search_args *args, lad_dtype dtype)
{
    const double count = (double)args->count;
    return (lad_work){.elements = count * (1 + sizeof(int64_t) / (double)lad_dtype_bytes(dtype)),
                      .evaluations = count * (log2((double)args->length) + 2) / 6};
}

#endif

#endif
