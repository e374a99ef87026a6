/* Eigenvalues of general matrices. */
#include "backends/cuda/solver.h"

#include <pthread.h>

/* Before CUDA 13.0 Update 1, Xgeev races between threads even if each has a handle of its own. */
static cusolverStatus_t geev(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    const bool races = !solver->is_query && lad_cuda_solver_is_before(12, 0, 4);
    const cudaDataType type = lad_cuda_type(call->dtype);
    void *d_vectors = solver->d_own[0] || s->vectors == LAD_VECTORS_NONE ? solver->d_own[0] : s->b.data;
    if (races)
        pthread_mutex_lock(&one_at_a_time);
    const cusolverStatus_t code =
        LAD_STEP(cusolverDnXgeev, s->info, CUSOLVER_EIG_MODE_NOVECTOR, lad_cuda_eig_mode(s->vectors), s->n,
                 type, s->a.data, s->n, lad_cuda_type(lad_dtype_complex(call->dtype)), s->values, type, NULL,
                 s->n, type, d_vectors, s->n, type);
    if (races)
        pthread_mutex_unlock(&one_at_a_time);
    return code;
}

static lad_status unpack(const lad_library_call *call, const lad_matrix_args *s, const lad_solver *solver,
                         cusolverStatus_t code)
{
    LAD_TRY(lad_check_cusolver(call, code));
    return LAD_RUN_KERNEL(call, lad_kernel_unpack_eigenvectors, s, solver->d_own[0]);
}

/* For a real matrix cuSOLVER gives complex eigenvalues, but packs the vectors into a real matrix. */
lad_status lad_cuda_geev_looped(lad_library_call *call)
{
    if (call->args->vectors == LAD_VECTORS_NONE || lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX))
        return lad_solver_decompose(call, (lad_solver){geev, .length = 1});
    void *d_packed = lad_take_workspace(call, call->args->n * call->args->n, lad_dtype_bytes(call->dtype));
    return lad_solver_decompose(call, (lad_solver){geev, 1, unpack, .d_own = {d_packed}});
}
