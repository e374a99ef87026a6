/* QR factorizations, and products with their reflectors. The libraries' info reports only bad arguments
 * here, which their status does too, so it is not read. */
#include "backends/cuda/routines.h"

/* Keeps ormqr's workspace, an int, in range. */
#define MAX_ORMQR_COLUMNS 262144

bool lad_cuda_geqrf_prefers_batch(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_fills_batch(args->count, args->m * args->n, LAD_GEQRF_BATCH_ELEMENTS);
}

bool lad_cuda_prefers_reflector_kernel(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const int64_t order = lad_least(args->count, INT32_MAX / LAD_REFLECTOR_ORDER) * LAD_REFLECTOR_ORDER;
    return args->m * args->k <= LAD_REFLECTOR_MAX_ELEMENTS &&
           args->m * (args->n > args->k ? args->n : args->k) <= order * order;
}

/* ormqr counts its workspace in an int: about m (k + 256) + k^2 elements, and 512 for each column. */
bool lad_cuda_ormqr_accepts_loop(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const double m = (double)args->m, k = (double)args->k;
    return m * (k + 256) + k * (k + 256) + 1024.0 * MAX_ORMQR_COLUMNS <= INT32_MAX &&
           lad_cuda_is_addressable(args->a.ld, args->k) && lad_cuda_is_addressable(args->b.ld, 1);
}

lad_status lad_cuda_geqrf_batched(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int64_t length = lad_sub_batch_length(call, args->m * args->n, LAD_MAX_BATCH);
    void **d_pointers = lad_take_workspace(call, 2 * length, sizeof(void *));
    if (call->sizing)
        return LAD_OK;
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        const lad_matrices scalars = {.data = s.values, .stride = s.values_stride};
        void *d_a = d_pointers, *d_scalars = d_pointers + s.count;
        int h_info;
        LAD_TRY(lad_fill_pointers(call, d_pointers, (lad_batch_list){s.count, 1, .of = {s.a, scalars}}));
        LAD_TRY(lad_check_cublas(call, LAD_TYPED(call->dtype, cublasSgeqrfBatched, cublasDgeqrfBatched,
                                                 cublasCgeqrfBatched, cublasZgeqrfBatched,
                                                 call->context->blas, (int)s.m, (int)s.n, d_a, (int)s.m,
                                                 d_scalars, &h_info, (int)s.count)));
    }
    return LAD_OK;
}

static cusolverStatus_t query_geqrf(const lad_backend_context *context, const lad_size_key *key,
                                    lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype);
    return cusolverDnXgeqrf_bufferSize(context->solver, context->params, key->m, key->n, type, NULL, key->m,
                                       type, NULL, type, &sizes->device_bytes, &sizes->host_bytes);
}

lad_status lad_cuda_geqrf_looped(lad_library_call *call)
{
    const cudaDataType type = lad_cuda_type(call->dtype);
    const lad_size_key key = {.dtype = call->dtype, .m = call->args->m, .n = call->args->n};
    int *d_info = lad_take_workspace(call, 1, sizeof(int));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_geqrf, &key, NULL, &work));
    for (int64_t i = 0; !call->sizing && i < call->args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        LAD_TRY(lad_renew_solver_work(call, &work));
        LAD_TRY(lad_check_cusolver(call, cusolverDnXgeqrf(call->context->solver, call->context->params, s.m,
                                                          s.n, type, s.a.data, s.m, type, s.values, type,
                                                          work.d_memory, work.sizes.device_bytes,
                                                          work.h_memory, work.sizes.host_bytes, d_info)));
    }
    return LAD_OK;
}

static cusolverStatus_t query_orgqr(const lad_backend_context *context, const lad_size_key *key,
                                    lad_sizes *sizes)
{
    int elements = 0;
    const cusolverStatus_t code =
        LAD_TYPED(key->dtype, cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize,
                  cusolverDnCungqr_bufferSize, cusolverDnZungqr_bufferSize, context->solver, (int)key->m,
                  (int)key->n, (int)key->k, NULL, (int)key->lda, NULL, &elements);
    return lad_sizes_from_elements(code, elements, key->dtype, sizes);
}

lad_status lad_cuda_orgqr_looped(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const lad_size_key key = {
        .dtype = call->dtype, .m = args->m, .n = args->n, .k = args->k, .lda = args->a.ld};
    int *d_info = lad_take_workspace(call, 1, sizeof(int));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_orgqr, &key, NULL, &work));
    for (int64_t i = 0; !call->sizing && i < args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        LAD_TRY(lad_check_cusolver(call, LAD_TYPED(call->dtype, cusolverDnSorgqr, cusolverDnDorgqr,
                                                   cusolverDnCungqr, cusolverDnZungqr, call->context->solver,
                                                   (int)s.m, (int)s.n, (int)s.k, s.a.data, (int)s.a.ld,
                                                   s.values, work.d_memory, work.elements, d_info)));
    }
    return LAD_OK;
}

static cusolverStatus_t query_ormqr(const lad_backend_context *context, const lad_size_key *key,
                                    lad_sizes *sizes)
{
    int elements = 0;
    const cusolverStatus_t code = LAD_TYPED(
        key->dtype, cusolverDnSormqr_bufferSize, cusolverDnDormqr_bufferSize, cusolverDnCunmqr_bufferSize,
        cusolverDnZunmqr_bufferSize, context->solver, CUBLAS_SIDE_LEFT, key->option, (int)key->m, (int)key->n,
        (int)key->k, NULL, (int)key->lda, NULL, NULL, (int)key->ldb, &elements);
    return lad_sizes_from_elements(code, elements, key->dtype, sizes);
}

lad_status lad_cuda_ormqr_looped(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const cublasOperation_t op =
        lad_cuda_operation(call->dtype, args->trans_a == LAD_TRANS_N ? LAD_TRANS_N : LAD_TRANS_C);
    const int64_t width = lad_least(lad_least(args->n, MAX_ORMQR_COLUMNS), INT32_MAX / args->b.ld);
    const lad_size_key key = {
        .dtype = call->dtype,
        .m = args->m,
        .n = width,
        .k = args->k,
        .lda = args->a.ld,
        .ldb = args->b.ld,
        .option = (int)op,
    };
    lad_size_key last_key = key;
    last_key.n = lad_last_length(args->n, width);
    int *d_info = lad_take_workspace(call, 1, sizeof(int));
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_ormqr, &key, &last_key, &work));
    for (int64_t i = 0; !call->sizing && i < args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        for (int64_t column = 0; column < s.n; column += width) {
            void *d_b = (char *)s.b.data + (size_t)(column * s.b.ld) * lad_dtype_bytes(call->dtype);
            LAD_TRY(lad_check_cusolver(
                call, LAD_TYPED(call->dtype, cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr,
                                cusolverDnZunmqr, call->context->solver, CUBLAS_SIDE_LEFT, op, (int)s.m,
                                (int)lad_least(width, s.n - column), (int)s.k, s.a.data, (int)s.a.ld,
                                s.values, d_b, (int)s.b.ld, work.d_memory, work.elements, d_info)));
        }
    }
    return LAD_OK;
}
