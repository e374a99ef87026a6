/* SCAN, SORT and SEARCH: their arguments and their work. */
#ifndef LAD_BACKENDS_PRIMITIVES_ORDERING_H
#define LAD_BACKENDS_PRIMITIVES_ORDERING_H

#include "backends/primitives/strided.h"
#include "protocol/ops/reductions.h"

typedef struct lad_scan_args {
    int64_t count;
} lad_scan_args;

typedef struct lad_sort_args {
    int64_t count;
} lad_sort_args;

typedef struct lad_search_args {
    int64_t count;
} lad_search_args;

#ifndef __cplusplus

static inline lad_work lad_work_of_scan(const lad_scan_args *args, lad_dtype dtype)
{
    return (lad_work){.elements = (double)args->count * dtype};
}

static inline lad_work lad_work_of_sort(const lad_sort_args *args, lad_dtype dtype)
{
    return (lad_work){.elements = (double)args->count * dtype};
}

static inline lad_work lad_work_of_search(const lad_search_args *args, lad_dtype dtype)
{
    return (lad_work){.elements = (double)args->count * dtype};
}

#endif

#endif
