/* One call of a routine that is built on cuBLAS or cuSOLVER.
 *
 * Such a routine is one function, which serves both to size the workspace and to run: it takes all the
 * workspace that it needs, returns if the call is only `sizing`, and then enqueues its work. So the two
 * cannot disagree. */
#ifndef LAD_BACKENDS_CUDA_CALL_H
#define LAD_BACKENDS_CUDA_CALL_H

#include "backends/cuda/context.h"
#include "backends/cuda/kernels/kernels.h"
#include "protocol/least.h"

/* The most matrices that go into one call of a batched routine. */
#define LAD_MAX_BATCH 65535

typedef struct lad_library_call {
    const char *name;
    lad_backend_context *context;
    cudaStream_t stream;
    lad_primitive primitive;
    lad_dtype dtype;
    const lad_matrix_args *args;
    bool sizing;
    char *d_workspace;
    size_t workspace_bytes, taken_bytes;
    lad_error *err;
} lad_library_call;

/* Calls the one of four typed functions that suits a dtype of LAD_DTYPES_LAPACK. */
#define LAD_TYPED(dtype, f32, f64, c64, c128, ...) \
    ((dtype) == LAD_F32   ? f32(__VA_ARGS__)       \
     : (dtype) == LAD_F64 ? f64(__VA_ARGS__)       \
     : (dtype) == LAD_C64 ? c64(__VA_ARGS__)       \
                          : c128(__VA_ARGS__))

lad_status lad_check_runtime(const lad_library_call *call, cudaError_t code);
lad_status lad_check_cublas(const lad_library_call *call, cublasStatus_t code);
lad_status lad_check_cusolver(const lad_library_call *call, cusolverStatus_t code);
/* Launches a kernel that takes the stream and the dtype first. */
#define LAD_RUN_KERNEL(call, kernel, ...) \
    lad_check_runtime(call, kernel((call)->stream, (call)->dtype, __VA_ARGS__))

/* Aligned workspace that holds garbage; NULL while sizing. */
void *lad_take_workspace(lad_library_call *call, int64_t count, size_t element_bytes);

/* The parts of the matrices that start at that element of each. */
lad_matrices lad_matrices_from(lad_matrices x, int64_t element, lad_dtype dtype);
/* The call's arguments for at most `limit` matrices, from the `first`. */
lad_matrix_args lad_sub_batch(const lad_library_call *call, int64_t first, int64_t limit);
/* How many matrices to give a batched routine at once, when each spans `elements`: at least 1, at most
 * `limit`, and less than 2 GiB, since the libraries' offsets have overflowed there. */
int64_t lad_sub_batch_length(const lad_library_call *call, int64_t elements, int64_t limit);
/* The length of the last slice. */
int64_t lad_last_length(int64_t count, int64_t length);

/* Fills an array of device pointers for each batch. The arrays follow one another in d_pointers. */
lad_status lad_fill_pointers(const lad_library_call *call, void **d_pointers, lad_batch_list batches);
lad_status lad_copy_matrices(const lad_library_call *call, int64_t count, int64_t rows, int64_t columns,
                             lad_matrices to, lad_matrices from);
/* Zeroes what lies outside the `part` of each a, and the imaginary parts of its diagonal. */
lad_status lad_keep_triangle(const lad_library_call *call, lad_part part);

/* Whether a matrix has fewer than 2^31 elements, past which cuSOLVER's offsets are not safe. */
bool lad_cuda_is_addressable(int64_t ld, int64_t columns);
/* Whether there are enough matrices of this size for a batched routine; see tuning.h. */
bool lad_cuda_fills_batch(int64_t count, int64_t size, int64_t size_per_matrix);

/* A scalar as the libraries read it: real or complex, in f32 unless the dtype has f64 parts. */
typedef union lad_cuda_scalar {
    _Alignas(16) float f32[2];
    double f64[2];
} lad_cuda_scalar;

lad_cuda_scalar lad_cuda_scalar_of(lad_dtype dtype, const double value[2]);
cudaDataType lad_cuda_type(lad_dtype dtype);
cublasOperation_t lad_cuda_operation(lad_dtype dtype, lad_trans trans);
cublasFillMode_t lad_cuda_fill(lad_part part);

#endif
