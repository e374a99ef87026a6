/* cuSOLVER's answers about workspace, remembered by shape: every call asks several times, and some
 * queries take longer than a small job. */
#ifndef LAD_BACKENDS_CUDA_WORKSPACE_H
#define LAD_BACKENDS_CUDA_WORKSPACE_H

#include "backends/backend.h"
#include "backends/cuda/errors.h"

#define LAD_SIZE_CACHE_BITS 7

typedef struct lad_sizes {
    size_t device_bytes, host_bytes;
} lad_sizes;

/* All that an answer may depend on. Fields that a query does not use are 0. */
typedef struct lad_size_key {
    int64_t m, n, k, lda, ldb, batch;
    int option; /* the triangle or the transposition, as the library spells it */
    lad_vectors vectors;
    lad_dtype dtype;
} lad_size_key;

typedef cusolverStatus_t lad_size_query(const lad_backend_context *context, const lad_size_key *key,
                                        lad_sizes *sizes);

typedef struct lad_size_entry {
    lad_size_query *query;
    lad_size_key key;
    lad_sizes sizes;
} lad_size_entry;

typedef struct lad_size_cache {
    lad_size_entry entries[1 << LAD_SIZE_CACHE_BITS];
} lad_size_cache;

/* LAD_UNAVAILABLE if cuSOLVER refuses the shape. */
lad_status lad_cuda_sizes(lad_backend_context *context, lad_size_query *query, const lad_size_key *key,
                          const char *what, lad_sizes *sizes, lad_error *err);

/* For the routines that count their workspace in an int of elements, which may have wrapped. */
cusolverStatus_t lad_sizes_from_elements(cusolverStatus_t code, int elements, lad_dtype dtype,
                                         lad_sizes *sizes);

#endif
