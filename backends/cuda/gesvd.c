/* Singular values. Only the routine for tiny matrices is of cuSOLVER's 32-bit interface, through which large
 * ones have come out wrong. */
#include "backends/cuda/event.h"
#include "backends/cuda/solver.h"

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

static cusolverStatus_t gesvd(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    static const signed char jobs[] = {
        [LAD_VECTORS_NONE] = 'N', [LAD_VECTORS_THIN] = 'S', [LAD_VECTORS_FULL] = 'A'};
    const cudaDataType type = lad_cuda_type(call->dtype), real = lad_cuda_type(lad_dtype_real(call->dtype));
    return LAD_STEP(cusolverDnXgesvd, s->info, jobs[s->vectors], jobs[s->vectors], s->m, s->n, type,
                    s->a.data, s->m, real, s->values, type, s->b.data, s->m, type, s->c.data, s->n, type);
}

lad_status lad_cuda_gesvd_looped(lad_library_call *call)
{
    return lad_solver_decompose(call, (lad_solver){gesvd, .length = 1});
}

static cusolverStatus_t jacobi(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const lad_backend_context *context = call->context;
    const int m = (int)s->m, n = (int)s->n;
    if (solver->is_query)
        return LAD_TYPED(call->dtype, cusolverDnSgesvdjBatched_bufferSize,
                         cusolverDnDgesvdjBatched_bufferSize, cusolverDnCgesvdjBatched_bufferSize,
                         cusolverDnZgesvdjBatched_bufferSize, context->solver, lad_cuda_eig_mode(s->vectors),
                         m, n, NULL, m, NULL, NULL, m, NULL, n, &solver->elements, context->jacobi,
                         (int)s->count);
    return LAD_TYPED(call->dtype, cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched,
                     cusolverDnCgesvdjBatched, cusolverDnZgesvdjBatched, context->solver,
                     lad_cuda_eig_mode(s->vectors), m, n, s->a.data, m, s->values, solver->d_own[0], m,
                     solver->d_own[1], n, solver->d_memory, solver->elements, s->info, context->jacobi,
                     (int)s->count);
}

static lad_status conclude_jacobi(const lad_library_call *call, const lad_matrix_args *s,
                                  const lad_solver *solver, cusolverStatus_t code)
{
    LAD_TRY(lad_check_cusolver(call, code));
    if (s->vectors == LAD_VECTORS_NONE)
        return LAD_OK;
    return LAD_RUN_KERNEL(call, lad_kernel_unpack_singular_vectors, s, solver->d_own[0], solver->d_own[1]);
}

/* The routine always wants room for a square U and for V, even for values alone, and gives V, not V^H. */
lad_status lad_cuda_gesvd_batched(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int64_t length = lad_least(args->count, MAX_JACOBI_BATCH);
    void *d_u = lad_take_workspace(call, length * args->m * args->m, lad_dtype_bytes(call->dtype));
    void *d_v = lad_take_workspace(call, length * args->n * args->n, lad_dtype_bytes(call->dtype));
    return lad_solver_decompose(call, (lad_solver){jacobi, length, conclude_jacobi, .d_own = {d_u, d_v}});
}

static cusolverStatus_t polar(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const cudaDataType type = lad_cuda_type(call->dtype), real = lad_cuda_type(lad_dtype_real(call->dtype));
    const bool thin = s->vectors == LAD_VECTORS_THIN;
    if (solver->is_query)
        return cusolverDnXgesvdp_bufferSize(LAD_HANDLES, CUSOLVER_EIG_MODE_VECTOR, thin, s->m, s->n, type,
                                            NULL, s->m, real, NULL, type, NULL, s->m, type, NULL, s->n, type,
                                            LAD_SIZES);
    call->context->h_perturbation = 0;
    return cusolverDnXgesvdp(LAD_HANDLES, CUSOLVER_EIG_MODE_VECTOR, thin, s->m, s->n, type, s->a.data, s->m,
                             real, s->values, type, s->b.data, s->m, type, s->c.data, s->n, type,
                             LAD_WORKSPACES, s->info, &call->context->h_perturbation);
}

/* Xgesvdp perturbs a matrix that is nearly singular, and tells the host by how much. That, and an error of
 * cuSOLVER's own, become a failure in info, after which the caller takes the sturdy method. The routine gives
 * V, which becomes V^H by way of the destroyed a. */
static lad_status conclude_polar(const lad_library_call *call, const lad_matrix_args *s,
                                 const lad_solver *solver, cusolverStatus_t code)
{
    (void)solver;
    lad_error err;
    const lad_status status = lad_cuda_check_solver(code, call->stream, call->name, &err);
    if (status != LAD_OK && status != LAD_INTERNAL)
        return LAD_FAIL(call->err, status, "%s", err.message);
    LAD_TRY(lad_cuda_event_record(call->context->drained, call->stream, call->err));
    LAD_TRY(lad_cuda_event_wait(call->context->drained, call->err));
    if (status != LAD_OK || !(call->context->h_perturbation <= lad_epsilon(call->dtype)))
        LAD_TRY(lad_check_runtime(call, cudaMemsetAsync(s->info, 1, sizeof *s->info, call->stream)));
    LAD_TRY(lad_copy_matrices(call, 1, s->n, s->n, s->a, s->c));
    return LAD_RUN_KERNEL(call, lad_kernel_map_matrices, LAD_FN_CONJ, 1, s->n, s->n, s->c, s->a, true);
}

/* By a polar decomposition and an eigenproblem, which are rich in products. A shape for which cuSOLVER
 * refuses that goes to Xgesvd, which needs less workspace. */
lad_status lad_cuda_gesvd_polar(lad_library_call *call)
{
    lad_solver solver = {polar, 1, .conclude = conclude_polar};
    const lad_status status = lad_solver_fit(call, &solver, call->args, 1);
    if (status == LAD_UNAVAILABLE)
        return lad_cuda_gesvd_looped(call);
    return status == LAD_OK ? lad_solver_decompose(call, solver) : status;
}
