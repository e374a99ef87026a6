/* Eigenvalues and singular values. */
#include "backends/cuda/routines.h"

/* XsyevBatched fails somewhere above 32,000 matrices. */
#define MAX_SYEV_BATCH 16384
#define MAX_JACOBI_ORDER 32
/* Keeps gesvdjBatched's workspace, an int, in range. */
#define MAX_JACOBI_BATCH 32768

bool lad_cuda_syevd_prefers_batch(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_fills_batch(args->count, args->n,
                                args->n <= LAD_SYEVD_SMALL_ORDER ? LAD_SYEVD_SMALL_ORDER
                                                                 : LAD_SYEVD_BATCH_ORDER);
}

bool lad_cuda_gesvd_accepts_batch(const lad_call *call)
{
    return call->matrix->m <= MAX_JACOBI_ORDER;
}

bool lad_cuda_gesvd_accepts_loop(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_is_addressable(args->m, args->vectors == LAD_VECTORS_FULL ? args->m : args->n);
}

static lad_status zero(const lad_task *task, void *d_memory, size_t bytes)
{
    return bytes ? lad_task_cuda(task, cudaMemsetAsync(d_memory, 0, bytes, task->stream)) : LAD_OK;
}

/* cuSOLVER has given wrong eigenvectors from a dirty workspace, and a NaN that an earlier job left there
 * could keep an iteration from ending. */
static lad_status renew_clean_work(const lad_task *task, lad_solver_work *work)
{
    LAD_TRY(lad_task_renew_work(task, work));
    if (work->h_memory)
        memset(work->h_memory, 0, work->sizes.host_bytes);
    return zero(task, work->d_memory, work->sizes.device_bytes);
}

/* Unlike LAPACK, cuSOLVER does not promise to scale a matrix whose squares would overflow or vanish. */
static lad_status scale_matrices(const lad_task *task, int64_t rows, int32_t *d_exponents)
{
    const lad_matrix_args *args = task->args;
    LAD_TRY(zero(task, args->info, (size_t)args->count * sizeof *args->info));
    LAD_TRY(zero(task, d_exponents, (size_t)args->count * sizeof *d_exponents));
    return lad_task_cuda(task, lad_kernel_scale_matrices(task->stream, task->dtype, args->a.data, args->count,
                                                         rows * args->n, d_exponents));
}

static lad_status unscale_values(const lad_task *task, lad_dtype dtype, const int32_t *d_exponents)
{
    const lad_matrix_args *args = task->args;
    return lad_task_cuda(task, lad_kernel_unscale_values(task->stream, dtype, args->values, args->count,
                                                         args->n, d_exponents));
}

/* key->batch is 0 for the routine that takes one matrix. */
static cusolverStatus_t query_syev(const lad_backend_context *context, const lad_size_key *key,
                                   lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype), real = lad_cuda_type(lad_dtype_real(key->dtype));
    const cusolverEigMode_t mode = lad_cuda_eig_mode(key->vectors);
    if (key->batch == 0)
        return cusolverDnXsyevd_bufferSize(context->solver, context->params, mode, key->option, key->n, type,
                                           NULL, key->n, real, NULL, type, &sizes->device_bytes,
                                           &sizes->host_bytes);
    return cusolverDnXsyevBatched_bufferSize(context->solver, context->params, mode, key->option, key->n,
                                             type, NULL, key->n, real, NULL, type, &sizes->device_bytes,
                                             &sizes->host_bytes, key->batch);
}

static cusolverStatus_t call_syev(const lad_task *task, const lad_matrix_args *s, bool batched,
                                  const lad_solver_work *work)
{
    const lad_backend_context *context = task->context;
    const cudaDataType type = lad_cuda_type(task->dtype), real = lad_cuda_type(lad_dtype_real(task->dtype));
    const cusolverEigMode_t mode = lad_cuda_eig_mode(s->vectors);
    if (!batched)
        return cusolverDnXsyevd(context->solver, context->params, mode, lad_cuda_fill(s->part), s->n, type,
                                s->a.data, s->n, real, s->values, type, work->d_memory,
                                work->sizes.device_bytes, work->h_memory, work->sizes.host_bytes, s->info);
    return cusolverDnXsyevBatched(context->solver, context->params, mode, lad_cuda_fill(s->part), s->n, type,
                                  s->a.data, s->n, real, s->values, type, work->d_memory,
                                  work->sizes.device_bytes, work->h_memory, work->sizes.host_bytes, s->info,
                                  s->count);
}

static lad_size_key syev_key(const lad_task *task, int64_t batch)
{
    return (lad_size_key){
        .dtype = task->dtype,
        .n = task->args->n,
        .batch = batch,
        .option = (int)lad_cuda_fill(task->args->part),
        .vectors = task->args->vectors,
    };
}

/* In slices of `batch` matrices, or one by one if it is 0. */
static lad_status diagonalize(lad_task *task, int64_t batch)
{
    const lad_matrix_args *args = task->args;
    const int64_t length = batch ? batch : 1;
    const lad_size_key key = syev_key(task, batch),
                       last_key = syev_key(task, lad_last_length(args->count, length));
    int32_t *d_exponents = lad_task_take(task, args->count, sizeof(int32_t));
    int32_t *d_sources = lad_task_take(task, args->count * args->n, sizeof(int32_t));
    lad_solver_work work;
    LAD_TRY(lad_task_take_work(task, query_syev, &key, batch ? &last_key : NULL, &work));
    if (task->sizing)
        return LAD_OK;
    LAD_TRY(lad_task_keep_triangle(task, args->part));
    LAD_TRY(scale_matrices(task, args->n, d_exponents));
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_task_slice(task, i, length);
        LAD_TRY(renew_clean_work(task, &work));
        LAD_TRY(lad_task_solver(task, call_syev(task, &s, batch > 0, &work)));
    }
    /* cuSOLVER leaves eigenvalues that are nearly equal out of order. */
    LAD_TRY(lad_task_cuda(task, lad_kernel_sort_eigenpairs(task->stream, task->dtype, args, d_sources)));
    return unscale_values(task, lad_dtype_real(task->dtype), d_exponents);
}

lad_status lad_cuda_syevd_looped(lad_task *task)
{
    return diagonalize(task, 0);
}

/* The workspace can be many times the size of the matrices, so it sets the length of a slice. */
lad_status lad_cuda_syevd_batched(lad_task *task)
{
    int64_t length = lad_task_slice_length(task, task->args->n * task->args->n, MAX_SYEV_BATCH);
    for (; length > 1; length = (length + 1) / 2) {
        const lad_size_key key = syev_key(task, length);
        lad_sizes sizes;
        const lad_status status =
            lad_cuda_sizes(task->context, query_syev, &key, task->name, &sizes, task->err);
        if (status != LAD_OK && status != LAD_UNAVAILABLE)
            return status;
        if (status == LAD_OK && sizes.device_bytes <= LAD_SYEVD_WORKSPACE_BYTES)
            break;
    }
    return diagonalize(task, length);
}

static cusolverStatus_t query_geev(const lad_backend_context *context, const lad_size_key *key,
                                   lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype);
    return cusolverDnXgeev_bufferSize(context->solver, context->params, CUSOLVER_EIG_MODE_NOVECTOR,
                                      lad_cuda_eig_mode(key->vectors), key->n, type, NULL, key->n,
                                      lad_cuda_type(lad_dtype_complex(key->dtype)), NULL, type, NULL, key->n,
                                      type, NULL, key->n, type, &sizes->device_bytes, &sizes->host_bytes);
}

/* For a real matrix cuSOLVER gives complex eigenvalues, but packs the vectors into a real matrix. */
lad_status lad_cuda_geev_looped(lad_task *task)
{
    const lad_matrix_args *args = task->args;
    const lad_dtype complex_dtype = lad_dtype_complex(task->dtype);
    const cudaDataType type = lad_cuda_type(task->dtype);
    const bool vectors = args->vectors != LAD_VECTORS_NONE, packed = vectors && task->dtype != complex_dtype;
    const lad_size_key key = {.dtype = task->dtype, .n = args->n, .vectors = args->vectors};
    int32_t *d_exponents = lad_task_take(task, args->count, sizeof(int32_t));
    void *d_packed = packed ? lad_task_take(task, args->n * args->n, lad_dtype_bytes(task->dtype)) : NULL;
    lad_solver_work work;
    LAD_TRY(lad_task_take_work(task, query_geev, &key, NULL, &work));
    if (task->sizing)
        return LAD_OK;
    LAD_TRY(scale_matrices(task, args->n, d_exponents));
    for (int64_t i = 0; i < args->count; i++) {
        const lad_matrix_args s = lad_task_slice(task, i, 1);
        void *d_vectors = vectors && !packed ? s.b.data : d_packed;
        LAD_TRY(renew_clean_work(task, &work));
        LAD_TRY(lad_task_solver(
            task, cusolverDnXgeev(task->context->solver, task->context->params, CUSOLVER_EIG_MODE_NOVECTOR,
                                  lad_cuda_eig_mode(s.vectors), s.n, type, s.a.data, s.n,
                                  lad_cuda_type(complex_dtype), s.values, type, NULL, s.n, type, d_vectors,
                                  s.n, type, work.d_memory, work.sizes.device_bytes, work.h_memory,
                                  work.sizes.host_bytes, s.info)));
        if (packed)
            LAD_TRY(
                lad_task_cuda(task, lad_kernel_unpack_eigenvectors(task->stream, task->dtype, &s, d_packed)));
    }
    return unscale_values(task, complex_dtype, d_exponents);
}

static signed char svd_job(lad_vectors vectors)
{
    return (signed char)(vectors == LAD_VECTORS_NONE ? 'N' : vectors == LAD_VECTORS_THIN ? 'S' : 'A');
}

static cusolverStatus_t query_gesvd(const lad_backend_context *context, const lad_size_key *key,
                                    lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype);
    return cusolverDnXgesvd_bufferSize(context->solver, context->params, svd_job(key->vectors),
                                       svd_job(key->vectors), key->m, key->n, type, NULL, key->m,
                                       lad_cuda_type(lad_dtype_real(key->dtype)), NULL, type, NULL, key->m,
                                       type, NULL, key->n, type, &sizes->device_bytes, &sizes->host_bytes);
}

lad_status lad_cuda_gesvd_looped(lad_task *task)
{
    const lad_matrix_args *args = task->args;
    const lad_dtype real_dtype = lad_dtype_real(task->dtype);
    const cudaDataType type = lad_cuda_type(task->dtype);
    const signed char job = svd_job(args->vectors);
    const lad_size_key key = {.dtype = task->dtype, .m = args->m, .n = args->n, .vectors = args->vectors};
    int32_t *d_exponents = lad_task_take(task, args->count, sizeof(int32_t));
    lad_solver_work work;
    LAD_TRY(lad_task_take_work(task, query_gesvd, &key, NULL, &work));
    if (task->sizing)
        return LAD_OK;
    LAD_TRY(scale_matrices(task, args->m, d_exponents));
    for (int64_t i = 0; i < args->count; i++) {
        const lad_matrix_args s = lad_task_slice(task, i, 1);
        LAD_TRY(renew_clean_work(task, &work));
        LAD_TRY(lad_task_solver(
            task, cusolverDnXgesvd(task->context->solver, task->context->params, job, job, s.m, s.n, type,
                                   s.a.data, s.m, lad_cuda_type(real_dtype), s.values, type, s.b.data, s.m,
                                   type, s.c.data, s.n, type, work.d_memory, work.sizes.device_bytes,
                                   work.h_memory, work.sizes.host_bytes, s.info)));
    }
    return unscale_values(task, real_dtype, d_exponents);
}

static cusolverStatus_t query_jacobi(const lad_backend_context *context, const lad_size_key *key,
                                     lad_sizes *sizes)
{
    const int m = (int)key->m, n = (int)key->n;
    int elements = 0;
    const cusolverStatus_t code =
        LAD_TYPED(key->dtype, cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize,
                  cusolverDnCgesvdjBatched_bufferSize, cusolverDnZgesvdjBatched_bufferSize, context->solver,
                  lad_cuda_eig_mode(key->vectors), m, n, NULL, m, NULL, NULL, m, NULL, n, &elements,
                  context->jacobi, (int)key->batch);
    return lad_sizes_from_elements(code, elements, key->dtype, sizes);
}

/* The routine always wants room for a square U and for V, even for values alone, and gives V, not V^H. */
lad_status lad_cuda_gesvd_batched(lad_task *task)
{
    const lad_matrix_args *args = task->args;
    const int m = (int)args->m, n = (int)args->n;
    const int64_t length = lad_least(args->count, MAX_JACOBI_BATCH);
    const lad_size_key key = {
        .dtype = task->dtype, .m = m, .n = n, .batch = length, .vectors = args->vectors};
    lad_size_key last_key = key;
    last_key.batch = lad_last_length(args->count, length);
    int32_t *d_exponents = lad_task_take(task, args->count, sizeof(int32_t));
    void *d_u = lad_task_take(task, length * m * m, lad_dtype_bytes(task->dtype));
    void *d_v = lad_task_take(task, length * n * n, lad_dtype_bytes(task->dtype));
    lad_solver_work work;
    LAD_TRY(lad_task_take_work(task, query_jacobi, &key, &last_key, &work));
    if (task->sizing)
        return LAD_OK;
    LAD_TRY(scale_matrices(task, m, d_exponents));
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_task_slice(task, i, length);
        LAD_TRY(renew_clean_work(task, &work));
        LAD_TRY(lad_task_solver(
            task, LAD_TYPED(task->dtype, cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched,
                            cusolverDnCgesvdjBatched, cusolverDnZgesvdjBatched, task->context->solver,
                            lad_cuda_eig_mode(s.vectors), m, n, s.a.data, m, s.values, d_u, m, d_v, n,
                            work.d_memory, work.elements, s.info, task->context->jacobi, (int)s.count)));
        if (s.vectors != LAD_VECTORS_NONE)
            LAD_TRY(lad_task_cuda(
                task, lad_kernel_unpack_singular_vectors(task->stream, task->dtype, &s, d_u, d_v)));
    }
    return unscale_values(task, lad_dtype_real(task->dtype), d_exponents);
}
