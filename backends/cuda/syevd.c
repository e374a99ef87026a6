/* Eigenvalues of Hermitian matrices. */
#include "backends/cuda/spectral.h"

/* XsyevBatched fails somewhere above 32,000 matrices. */
#define MAX_SYEV_BATCH 16384
/* The limit of CUDA 12, whose cuSOLVER has version 11. */
#define MAX_ORDER_OF_VERSION_11 32768

bool lad_cuda_syevd_accepts_loop(const lad_call *call)
{
    return lad_cuda_accepts_square(call) &&
           (call->matrix->n <= MAX_ORDER_OF_VERSION_11 || !lad_cuda_solver_is_before(12, 0, 0));
}

bool lad_cuda_syevd_accepts_jacobi(const lad_call *call)
{
    return !call->matrix->sturdy && call->matrix->n <= LAD_MAX_JACOBI_ORDER;
}

/* XsyevBatched takes half a megabyte of workspace for each matrix, however small. */
bool lad_cuda_syevd_accepts_batch(const lad_call *call)
{
    return call->matrix->n > LAD_MAX_JACOBI_ORDER && lad_cuda_syevd_accepts_loop(call);
}

bool lad_cuda_syevd_prefers_batch(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_fills_batch(args->count, args->n,
                                args->n <= LAD_SYEVD_SMALL_ORDER ? LAD_SYEVD_SMALL_ORDER
                                                                 : LAD_SYEVD_BATCH_ORDER);
}

/* One of cuSOLVER's three ways. A key's batch is the length of a slice. */
typedef struct eigensolver {
    lad_size_query *query;
    cusolverStatus_t (*run)(const lad_library_call *call, const lad_matrix_args *s,
                            const lad_solver_work *work);
} eigensolver;

static lad_size_key syev_key(const lad_library_call *call, int64_t batch)
{
    return (lad_size_key){
        .dtype = call->dtype,
        .n = call->args->n,
        .batch = batch,
        .option = (int)lad_cuda_fill(call->args->part),
        .vectors = call->args->vectors,
    };
}

/* In slices of `length` matrices. */
static lad_status diagonalize(lad_library_call *call, eigensolver how, int64_t length)
{
    const lad_matrix_args *args = call->args;
    const lad_size_key key = syev_key(call, length),
                       last_key = syev_key(call, lad_last_length(args->count, length));
    int32_t *d_exponents = lad_take_workspace(call, args->count, sizeof(int32_t));
    int32_t *d_sources = lad_take_workspace(call, args->count * args->n, sizeof(int32_t));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, how.query, &key, &last_key, &work));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_keep_triangle(call, args->part));
    LAD_TRY(lad_scale_matrices(call, args->n, d_exponents));
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        LAD_TRY(lad_clear_solver_work(call, &work));
        LAD_TRY(lad_check_cusolver(call, how.run(call, &s, &work)));
    }
    /* cuSOLVER leaves eigenvalues that are nearly equal out of order. */
    LAD_TRY(lad_check_runtime(call, lad_kernel_sort_eigenpairs(call->stream, call->dtype, args, d_sources)));
    return lad_unscale_values(call, lad_dtype_real(call->dtype), d_exponents);
}

static cusolverStatus_t query_one(const lad_backend_context *context, const lad_size_key *key,
                                  lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype), real = lad_cuda_type(lad_dtype_real(key->dtype));
    return cusolverDnXsyevd_bufferSize(context->solver, context->params, lad_cuda_eig_mode(key->vectors),
                                       key->option, key->n, type, NULL, key->n, real, NULL, type,
                                       &sizes->device_bytes, &sizes->host_bytes);
}

static cusolverStatus_t call_one(const lad_library_call *call, const lad_matrix_args *s,
                                 const lad_solver_work *work)
{
    const cudaDataType type = lad_cuda_type(call->dtype), real = lad_cuda_type(lad_dtype_real(call->dtype));
    return cusolverDnXsyevd(call->context->solver, call->context->params, lad_cuda_eig_mode(s->vectors),
                            lad_cuda_fill(s->part), s->n, type, s->a.data, s->n, real, s->values, type,
                            work->d_memory, work->sizes.device_bytes, work->h_memory, work->sizes.host_bytes,
                            s->info);
}

lad_status lad_cuda_syevd_looped(lad_library_call *call)
{
    return diagonalize(call, (eigensolver){query_one, call_one}, 1);
}

static cusolverStatus_t query_batch(const lad_backend_context *context, const lad_size_key *key,
                                    lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype), real = lad_cuda_type(lad_dtype_real(key->dtype));
    return cusolverDnXsyevBatched_bufferSize(
        context->solver, context->params, lad_cuda_eig_mode(key->vectors), key->option, key->n, type, NULL,
        key->n, real, NULL, type, &sizes->device_bytes, &sizes->host_bytes, key->batch);
}

static cusolverStatus_t call_batch(const lad_library_call *call, const lad_matrix_args *s,
                                   const lad_solver_work *work)
{
    const cudaDataType type = lad_cuda_type(call->dtype), real = lad_cuda_type(lad_dtype_real(call->dtype));
    return cusolverDnXsyevBatched(call->context->solver, call->context->params, lad_cuda_eig_mode(s->vectors),
                                  lad_cuda_fill(s->part), s->n, type, s->a.data, s->n, real, s->values, type,
                                  work->d_memory, work->sizes.device_bytes, work->h_memory,
                                  work->sizes.host_bytes, s->info, s->count);
}

/* The workspace can be many times the size of the matrices, so it sets the length of a slice. */
lad_status lad_cuda_syevd_batched(lad_library_call *call)
{
    int64_t length = lad_sub_batch_length(call, call->args->n * call->args->n, MAX_SYEV_BATCH);
    for (; length > 1; length = (length + 1) / 2) {
        const lad_size_key key = syev_key(call, length);
        lad_sizes sizes;
        const lad_status status =
            lad_cuda_sizes(call->context, query_batch, &key, call->name, &sizes, call->err);
        if (status != LAD_OK && status != LAD_UNAVAILABLE)
            return status;
        if (status == LAD_OK && sizes.device_bytes <= LAD_SYEVD_WORKSPACE_BYTES)
            break;
    }
    return diagonalize(call, (eigensolver){query_batch, call_batch}, length);
}

static cusolverStatus_t query_jacobi(const lad_backend_context *context, const lad_size_key *key,
                                     lad_sizes *sizes)
{
    int elements = 0;
    const cusolverStatus_t code =
        LAD_TYPED(key->dtype, cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize,
                  cusolverDnCheevjBatched_bufferSize, cusolverDnZheevjBatched_bufferSize, context->solver,
                  lad_cuda_eig_mode(key->vectors), key->option, (int)key->n, NULL, (int)key->n, NULL,
                  &elements, context->eigen_jacobi, (int)key->batch);
    return lad_sizes_from_elements(code, elements, key->dtype, sizes);
}

static cusolverStatus_t call_jacobi(const lad_library_call *call, const lad_matrix_args *s,
                                    const lad_solver_work *work)
{
    return LAD_TYPED(call->dtype, cusolverDnSsyevjBatched, cusolverDnDsyevjBatched, cusolverDnCheevjBatched,
                     cusolverDnZheevjBatched, call->context->solver, lad_cuda_eig_mode(s->vectors),
                     lad_cuda_fill(s->part), (int)s->n, s->a.data, (int)s->n, s->values, work->d_memory,
                     work->elements, s->info, call->context->eigen_jacobi, (int)s->count);
}

lad_status lad_cuda_syevd_batched_jacobi(lad_library_call *call)
{
    return diagonalize(call, (eigensolver){query_jacobi, call_jacobi},
                       lad_least(call->args->count, LAD_SYEVJ_SLICE));
}
