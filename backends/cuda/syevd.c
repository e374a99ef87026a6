/* Eigenvalues of Hermitian matrices. */
#include "backends/cuda/solver.h"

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

static cusolverStatus_t syevd(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const cudaDataType type = lad_cuda_type(call->dtype), real = lad_cuda_type(lad_dtype_real(call->dtype));
    return LAD_STEP(cusolverDnXsyevd, s->info, lad_cuda_eig_mode(s->vectors), lad_cuda_fill(s->part), s->n,
                    type, s->a.data, s->n, real, s->values, type);
}

lad_status lad_cuda_syevd_looped(lad_library_call *call)
{
    return lad_solver_decompose(call, (lad_solver){syevd, .length = 1});
}

static cusolverStatus_t syev_batched(const lad_library_call *call, const lad_matrix_args *s,
                                     lad_solver *solver)
{
    const cudaDataType type = lad_cuda_type(call->dtype), real = lad_cuda_type(lad_dtype_real(call->dtype));
    if (solver->is_query)
        return cusolverDnXsyevBatched_bufferSize(LAD_HANDLES, lad_cuda_eig_mode(s->vectors),
                                                 lad_cuda_fill(s->part), s->n, type, NULL, s->n, real, NULL,
                                                 type, LAD_SIZES, s->count);
    return cusolverDnXsyevBatched(LAD_HANDLES, lad_cuda_eig_mode(s->vectors), lad_cuda_fill(s->part), s->n,
                                  type, s->a.data, s->n, real, s->values, type, LAD_WORKSPACES, s->info,
                                  s->count);
}

/* The workspace can be many times the size of the matrices, so it sets the length of a slice. */
lad_status lad_cuda_syevd_batched(lad_library_call *call)
{
    int64_t length = lad_sub_batch_length(call, call->args->n * call->args->n, MAX_SYEV_BATCH);
    for (; length > 1; length = (length + 1) / 2) {
        lad_solver solver = {.step = syev_batched};
        const lad_status status = lad_solver_fit(call, &solver, call->args, length);
        if (status != LAD_OK && status != LAD_UNAVAILABLE)
            return status;
        if (status == LAD_OK && solver.sizes.device_bytes <= LAD_SYEVD_WORKSPACE_BYTES)
            break;
    }
    return lad_solver_decompose(call, (lad_solver){syev_batched, .length = length});
}

static cusolverStatus_t jacobi(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const lad_backend_context *context = call->context;
    const int n = (int)s->n;
    if (solver->is_query)
        return LAD_TYPED(call->dtype, cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize,
                         cusolverDnCheevjBatched_bufferSize, cusolverDnZheevjBatched_bufferSize,
                         context->solver, lad_cuda_eig_mode(s->vectors), lad_cuda_fill(s->part), n, NULL, n,
                         NULL, &solver->elements, context->eigen_jacobi, (int)s->count);
    return LAD_TYPED(call->dtype, cusolverDnSsyevjBatched, cusolverDnDsyevjBatched, cusolverDnCheevjBatched,
                     cusolverDnZheevjBatched, context->solver, lad_cuda_eig_mode(s->vectors),
                     lad_cuda_fill(s->part), n, s->a.data, n, s->values, solver->d_memory, solver->elements,
                     s->info, context->eigen_jacobi, (int)s->count);
}

lad_status lad_cuda_syevd_batched_jacobi(lad_library_call *call)
{
    return lad_solver_decompose(
        call, (lad_solver){jacobi, .length = lad_least(call->args->count, LAD_SYEVJ_SLICE)});
}
