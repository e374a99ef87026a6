/* Singular values. Only the routine for tiny matrices is of cuSOLVER's 32-bit interface, through which large
 * ones have come out wrong. */
#include "backends/cuda/event.h"
#include "backends/cuda/spectral.h"

#include <float.h>

/* Keeps gesvdjBatched's workspace, an int, in range. */
#define MAX_JACOBI_BATCH 32768

bool lad_cuda_gesvd_accepts_batch(const lad_call *call)
{
    return !call->matrix->sturdy && call->matrix->m <= LAD_MAX_JACOBI_ORDER;
}

bool lad_cuda_gesvd_accepts_loop(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_is_addressable(args->m, args->vectors == LAD_VECTORS_FULL ? args->m : args->n);
}

/* Values alone could not be checked, and cost Xgesvd far less. Xgesvdp's workspace, up to about m (5 n + 256)
 * elements, goes to 32-bit routines inside it. */
bool lad_cuda_gesvd_accepts_polar(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return !args->sturdy && args->count == 1 && args->vectors != LAD_VECTORS_NONE &&
           lad_cuda_gesvd_accepts_loop(call) &&
           lad_cuda_is_addressable(args->m,
                                   6 * (args->vectors == LAD_VECTORS_FULL ? args->m : args->n) + 512);
}

bool lad_cuda_gesvd_prefers_polar(const lad_call *call)
{
    _Static_assert(LAD_POLAR_MIN_ORDER > LAD_MAX_UNPROBED_ORDER, "its info does not tell of every failure");
    return call->matrix->n >= LAD_POLAR_MIN_ORDER;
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

lad_status lad_cuda_gesvd_looped(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const lad_dtype real_dtype = lad_dtype_real(call->dtype);
    const cudaDataType type = lad_cuda_type(call->dtype);
    const signed char job = svd_job(args->vectors);
    const lad_size_key key = {.dtype = call->dtype, .m = args->m, .n = args->n, .vectors = args->vectors};
    int32_t *d_exponents = lad_take_workspace(call, args->count, sizeof(int32_t));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_gesvd, &key, NULL, &work));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_scale_matrices(call, args->m, d_exponents));
    for (int64_t i = 0; i < args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        LAD_TRY(lad_clear_solver_work(call, &work));
        LAD_TRY(lad_check_cusolver(
            call, cusolverDnXgesvd(call->context->solver, call->context->params, job, job, s.m, s.n, type,
                                   s.a.data, s.m, lad_cuda_type(real_dtype), s.values, type, s.b.data, s.m,
                                   type, s.c.data, s.n, type, work.d_memory, work.sizes.device_bytes,
                                   work.h_memory, work.sizes.host_bytes, s.info)));
    }
    return lad_unscale_values(call, real_dtype, d_exponents);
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
lad_status lad_cuda_gesvd_batched(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int m = (int)args->m, n = (int)args->n;
    const int64_t length = lad_least(args->count, MAX_JACOBI_BATCH);
    const lad_size_key key = {
        .dtype = call->dtype, .m = m, .n = n, .batch = length, .vectors = args->vectors};
    lad_size_key last_key = key;
    last_key.batch = lad_last_length(args->count, length);
    int32_t *d_exponents = lad_take_workspace(call, args->count, sizeof(int32_t));
    void *d_u = lad_take_workspace(call, length * m * m, lad_dtype_bytes(call->dtype));
    void *d_v = lad_take_workspace(call, length * n * n, lad_dtype_bytes(call->dtype));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_jacobi, &key, &last_key, &work));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_scale_matrices(call, m, d_exponents));
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        LAD_TRY(lad_clear_solver_work(call, &work));
        LAD_TRY(lad_check_cusolver(
            call, LAD_TYPED(call->dtype, cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched,
                            cusolverDnCgesvdjBatched, cusolverDnZgesvdjBatched, call->context->solver,
                            lad_cuda_eig_mode(s.vectors), m, n, s.a.data, m, s.values, d_u, m, d_v, n,
                            work.d_memory, work.elements, s.info, call->context->jacobi, (int)s.count)));
        if (s.vectors != LAD_VECTORS_NONE)
            LAD_TRY(lad_check_runtime(
                call, lad_kernel_unpack_singular_vectors(call->stream, call->dtype, &s, d_u, d_v)));
    }
    return lad_unscale_values(call, lad_dtype_real(call->dtype), d_exponents);
}

static cusolverStatus_t query_polar(const lad_backend_context *context, const lad_size_key *key,
                                    lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype);
    return cusolverDnXgesvdp_bufferSize(context->solver, context->params, CUSOLVER_EIG_MODE_VECTOR,
                                        key->vectors == LAD_VECTORS_THIN, key->m, key->n, type, NULL, key->m,
                                        lad_cuda_type(lad_dtype_real(key->dtype)), NULL, type, NULL, key->m,
                                        type, NULL, key->n, type, &sizes->device_bytes, &sizes->host_bytes);
}

/* Xgesvdp perturbs a matrix that is nearly singular, and tells the host by how much. That, and an error of
 * cuSOLVER's own, become a failure in info, after which the caller takes the sturdy method. */
static lad_status call_polar(const lad_library_call *call, const lad_solver_work *work)
{
    const lad_matrix_args *args = call->args;
    const lad_dtype real_dtype = lad_dtype_real(call->dtype);
    const cudaDataType type = lad_cuda_type(call->dtype);
    /* That number follows the host's workspace, so that it lasts as long. */
    const size_t at = lad_aligned(work->sizes.host_bytes);
    lad_solver_work longer = *work;
    longer.sizes.host_bytes = at + sizeof(double);
    LAD_TRY(lad_clear_solver_work(call, &longer));
    double *h_perturbation = (double *)longer.h_memory + at / sizeof(double);
    const cusolverStatus_t code =
        cusolverDnXgesvdp(call->context->solver, call->context->params, CUSOLVER_EIG_MODE_VECTOR,
                          args->vectors == LAD_VECTORS_THIN, args->m, args->n, type, args->a.data, args->m,
                          lad_cuda_type(real_dtype), args->values, type, args->b.data, args->m, type,
                          args->c.data, args->n, type, work->d_memory, work->sizes.device_bytes,
                          longer.h_memory, work->sizes.host_bytes, args->info, h_perturbation);
    lad_error err;
    const lad_status status = lad_cuda_check_solver(code, call->stream, call->name, &err);
    if (status != LAD_OK && status != LAD_INTERNAL)
        return LAD_FAIL(call->err, status, "%s", err.message);
    LAD_TRY(lad_cuda_event_record(call->context->drained, call->stream, call->err));
    LAD_TRY(lad_cuda_event_wait(call->context->drained, call->err));
    if (status == LAD_OK && *h_perturbation <= (real_dtype == LAD_F32 ? FLT_EPSILON : DBL_EPSILON))
        return LAD_OK;
    return lad_check_runtime(call, cudaMemsetAsync(args->info, 1, sizeof *args->info, call->stream));
}

/* By a polar decomposition and an eigenproblem, which are rich in products. The routine gives V, which
 * becomes V^H by way of the destroyed a. */
lad_status lad_cuda_gesvd_polar(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const lad_size_key key = {.dtype = call->dtype, .m = args->m, .n = args->n, .vectors = args->vectors};
    int32_t *d_exponent = lad_take_workspace(call, 1, sizeof(int32_t));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_polar, &key, NULL, &work));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_scale_matrices(call, args->m, d_exponent));
    LAD_TRY(call_polar(call, &work));
    LAD_TRY(lad_copy_matrices(call, 1, args->n, args->n, args->a, args->c));
    LAD_TRY(lad_check_runtime(call, lad_kernel_map_matrices(call->stream, call->dtype, LAD_FN_CONJ, 1,
                                                            args->n, args->n, args->c, args->a, true)));
    return lad_unscale_values(call, lad_dtype_real(call->dtype), d_exponent);
}
