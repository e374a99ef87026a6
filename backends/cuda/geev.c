/* Eigenvalues of general matrices. */
#include "backends/cuda/spectral.h"

#include <pthread.h>

static cusolverStatus_t query_geev(const lad_backend_context *context, const lad_size_key *key,
                                   lad_sizes *sizes)
{
    const cudaDataType type = lad_cuda_type(key->dtype);
    return cusolverDnXgeev_bufferSize(context->solver, context->params, CUSOLVER_EIG_MODE_NOVECTOR,
                                      lad_cuda_eig_mode(key->vectors), key->n, type, NULL, key->n,
                                      lad_cuda_type(lad_dtype_complex(key->dtype)), NULL, type, NULL, key->n,
                                      type, NULL, key->n, type, &sizes->device_bytes, &sizes->host_bytes);
}

/* Before CUDA 13.0 Update 1, Xgeev races between threads even if each has a handle of its own. */
static cusolverStatus_t call_geev(const lad_library_call *call, const lad_matrix_args *s, void *d_vectors,
                                  const lad_solver_work *work)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    const bool races = lad_cuda_solver_is_before(12, 0, 4);
    const cudaDataType type = lad_cuda_type(call->dtype);
    if (races)
        pthread_mutex_lock(&one_at_a_time);
    const cusolverStatus_t code = cusolverDnXgeev(
        call->context->solver, call->context->params, CUSOLVER_EIG_MODE_NOVECTOR,
        lad_cuda_eig_mode(s->vectors), s->n, type, s->a.data, s->n,
        lad_cuda_type(lad_dtype_complex(call->dtype)), s->values, type, NULL, s->n, type, d_vectors, s->n,
        type, work->d_memory, work->sizes.device_bytes, work->h_memory, work->sizes.host_bytes, s->info);
    if (races)
        pthread_mutex_unlock(&one_at_a_time);
    return code;
}

/* For a real matrix cuSOLVER gives complex eigenvalues, but packs the vectors into a real matrix. */
lad_status lad_cuda_geev_looped(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const lad_dtype complex_dtype = lad_dtype_complex(call->dtype);
    const bool vectors = args->vectors != LAD_VECTORS_NONE, packed = vectors && call->dtype != complex_dtype;
    const lad_size_key key = {.dtype = call->dtype, .n = args->n, .vectors = args->vectors};
    int32_t *d_exponents = lad_take_workspace(call, args->count, sizeof(int32_t));
    void *d_packed =
        packed ? lad_take_workspace(call, args->n * args->n, lad_dtype_bytes(call->dtype)) : NULL;
    lad_solver_work work;
    LAD_TRY(lad_take_solver_work(call, query_geev, &key, NULL, &work));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_scale_matrices(call, args->n, d_exponents));
    for (int64_t i = 0; i < args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        void *d_vectors = vectors && !packed ? s.b.data : d_packed;
        LAD_TRY(lad_clear_solver_work(call, &work));
        LAD_TRY(lad_check_cusolver(call, call_geev(call, &s, d_vectors, &work)));
        if (packed)
            LAD_TRY(lad_check_runtime(
                call, lad_kernel_unpack_eigenvectors(call->stream, call->dtype, &s, d_packed)));
    }
    return lad_unscale_values(call, complex_dtype, d_exponents);
}
