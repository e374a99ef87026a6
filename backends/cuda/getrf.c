/* LU factorizations with partial pivoting. */
#include "backends/cuda/solver.h"

/* A singular matrix of a batch is factored again by one block of threads, unblocked. At this order that is 45
 * million updates, and nothing can interrupt it. */
#define MAX_BATCHED_ORDER 512

bool lad_cuda_accepts_matrix(const lad_call *call)
{
    return lad_cuda_is_addressable(call->matrix->m, call->matrix->n);
}

bool lad_cuda_getrf_accepts_batch(const lad_call *call)
{
    return call->matrix->m == call->matrix->n && call->matrix->n <= MAX_BATCHED_ORDER;
}

bool lad_cuda_getrf_prefers_batch(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_fills_batch(args->count, args->n, LAD_GETRF_BATCH_ORDER);
}

/* cuBLAS's factors of a singular matrix are wrong, so a kernel makes those again, from copies. */
lad_status lad_cuda_getrf_batched(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int64_t length = lad_sub_batch_length(call, args->n * args->n, LAD_MAX_BATCH);
    const size_t matrix_bytes = (size_t)(args->n * args->n) * lad_dtype_bytes(call->dtype);
    void *d_pointers = lad_take_workspace(call, length, sizeof(void *));
    void *d_originals = lad_take_workspace(call, length, matrix_bytes);
    if (call->sizing)
        return LAD_OK;
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        LAD_TRY(lad_copy_matrices(call, s.count, s.n, s.n, (lad_matrices){d_originals, s.n, s.n * s.n}, s.a));
        LAD_TRY(lad_fill_pointers(call, d_pointers, (lad_batch_list){s.count, 1, .of = {s.a}}));
        LAD_TRY(lad_check_cublas(call,
                                 LAD_TYPED(call->dtype, cublasSgetrfBatched, cublasDgetrfBatched,
                                           cublasCgetrfBatched, cublasZgetrfBatched, call->context->blas,
                                           (int)s.n, d_pointers, (int)s.n, s.pivots, s.info, (int)s.count)));
        LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_check_lu, &s));
        LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_redo_singular, &s, d_originals));
    }
    return LAD_OK;
}

static cusolverStatus_t getrf(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const cudaDataType type = lad_cuda_type(call->dtype);
    if (solver->is_query)
        return cusolverDnXgetrf_bufferSize(LAD_HANDLES, s->m, s->n, type, NULL, s->m, type, LAD_SIZES);
    int64_t *d_pivots = (int64_t *)solver->d_own[0] + (s->info - call->args->info) * lad_least(s->m, s->n);
    return cusolverDnXgetrf(LAD_HANDLES, s->m, s->n, type, s->a.data, s->m, d_pivots, type, LAD_WORKSPACES,
                            s->info);
}

lad_status lad_cuda_getrf_looped(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    void *d_wide_pivots =
        lad_take_workspace(call, args->count * lad_least(args->m, args->n), sizeof(int64_t));
    lad_solver solver = {getrf, 1, .d_own = {d_wide_pivots}};
    LAD_TRY(lad_solver_take(call, &solver));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_solver_run(call, &solver));
    LAD_TRY(lad_check_runtime(call, lad_kernel_narrow_pivots(call->stream, args, d_wide_pivots)));
    /* cuSOLVER's info may name any zero pivot, so the first is read from the factor itself. */
    return LAD_RUN_KERNEL(call, lad_kernel_check_lu, args);
}
