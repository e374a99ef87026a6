/* QR factorizations, and products with their reflectors. The libraries' info reports only bad arguments
 * here, which their status does too, so it is not read. */
#include "backends/cuda/solver.h"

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

/* A matrix at a time, with a place of its own for the info. */
static lad_status run_each(lad_library_call *call, lad_solver solver)
{
    solver.length = 1;
    solver.d_own[0] = lad_take_workspace(call, 1, sizeof(int));
    LAD_TRY(lad_solver_take(call, &solver));
    return lad_solver_run(call, &solver);
}

static cusolverStatus_t geqrf(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const cudaDataType type = lad_cuda_type(call->dtype);
    return LAD_STEP(cusolverDnXgeqrf, solver->d_own[0], s->m, s->n, type, s->a.data, s->m, type, s->values,
                    type);
}

lad_status lad_cuda_geqrf_looped(lad_library_call *call)
{
    return run_each(call, (lad_solver){.step = geqrf});
}

static cusolverStatus_t orgqr(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    return LAD_TYPED_STEP(cusolverDnSorgqr, cusolverDnDorgqr, cusolverDnCungqr, cusolverDnZungqr,
                          solver->d_own[0], (int)s->m, (int)s->n, (int)s->k, s->a.data, (int)s->a.ld,
                          s->values);
}

lad_status lad_cuda_orgqr_looped(lad_library_call *call)
{
    return run_each(call, (lad_solver){.step = orgqr});
}

static int64_t columns_at_once(const lad_matrix_args *args)
{
    return lad_least(MAX_ORMQR_COLUMNS, INT32_MAX / args->b.ld);
}

/* A query is for the first columns alone. */
static cusolverStatus_t ormqr(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const cublasOperation_t op =
        lad_cuda_operation(call->dtype, s->trans_a == LAD_TRANS_N ? LAD_TRANS_N : LAD_TRANS_C);
    const int64_t width = columns_at_once(s), end = solver->is_query ? 1 : s->n;
    cusolverStatus_t code = CUSOLVER_STATUS_SUCCESS;
    for (int64_t column = 0; column < end && code == CUSOLVER_STATUS_SUCCESS; column += width) {
        void *d_b = lad_matrices_from(s->b, column * s->b.ld, call->dtype).data;
        code = LAD_TYPED_STEP(cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr, cusolverDnZunmqr,
                              solver->d_own[0], CUBLAS_SIDE_LEFT, op, (int)s->m,
                              (int)lad_least(width, s->n - column), (int)s->k, s->a.data, (int)s->a.ld,
                              s->values, d_b, (int)s->b.ld);
    }
    return code;
}

lad_status lad_cuda_ormqr_looped(lad_library_call *call)
{
    lad_solver solver = {.step = ormqr};
    lad_matrix_args last = *call->args;
    last.n = lad_last_length(last.n, columns_at_once(&last));
    LAD_TRY(lad_solver_fit(call, &solver, &last, 1));
    return run_each(call, solver);
}
