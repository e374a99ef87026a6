/* Cholesky factorizations. */
#include "backends/cuda/solver.h"

bool lad_cuda_accepts_square(const lad_call *call)
{
    return lad_cuda_is_addressable(call->matrix->n, call->matrix->n);
}

bool lad_cuda_potrf_prefers_batch(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return args->count >= LAD_POTRF_BATCH_MIN_COUNT &&
           lad_cuda_fills_batch(args->count, args->n, LAD_POTRF_BATCH_ORDER);
}

bool lad_cuda_potrf_accepts_transpose(const lad_call *call)
{
    return call->matrix->part == LAD_PART_UPPER && lad_cuda_accepts_square(call);
}

bool lad_cuda_potrf_prefers_transpose(const lad_call *call)
{
    return call->matrix->n >= LAD_POTRF_TRANSPOSE_MIN_ORDER;
}

/* cuSOLVER does not promise to ignore the imaginary parts of the diagonal. */
static lad_status prepare(const lad_library_call *call)
{
    return lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? lad_keep_triangle(call, call->args->part) : LAD_OK;
}

/* cuSOLVER may report success after a NaN or a zero pivot. */
static lad_status conclude(const lad_library_call *call)
{
    return LAD_RUN_KERNEL(call, lad_kernel_check_cholesky, call->args);
}

lad_status lad_cuda_potrf_batched(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int64_t length = lad_sub_batch_length(call, args->n * args->n, LAD_MAX_BATCH);
    void *d_pointers = lad_take_workspace(call, length, sizeof(void *));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(prepare(call));
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        LAD_TRY(lad_fill_pointers(call, d_pointers, (lad_batch_list){s.count, 1, .of = {s.a}}));
        LAD_TRY(lad_check_cusolver(
            call, LAD_TYPED(call->dtype, cusolverDnSpotrfBatched, cusolverDnDpotrfBatched,
                            cusolverDnCpotrfBatched, cusolverDnZpotrfBatched, call->context->solver,
                            lad_cuda_fill(s.part), (int)s.n, d_pointers, (int)s.n, s.info, (int)s.count)));
    }
    /* The other triangle is this routine's scratch. */
    LAD_TRY(lad_keep_triangle(call, args->part));
    return conclude(call);
}

static cusolverStatus_t potrf(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver)
{
    const cudaDataType type = lad_cuda_type(call->dtype);
    return LAD_STEP(cusolverDnXpotrf, s->info, lad_cuda_fill(s->part), s->n, type, s->a.data, s->n, type);
}

lad_status lad_cuda_potrf_looped(lad_library_call *call)
{
    lad_solver solver = {potrf, .length = 1};
    LAD_TRY(lad_solver_take(call, &solver));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(prepare(call));
    LAD_TRY(lad_solver_run(call, &solver));
    LAD_TRY(lad_keep_triangle(call, call->args->part));
    return conclude(call);
}

static cusolverStatus_t potrf_of_lower(const lad_library_call *call, const lad_matrix_args *s,
                                       lad_solver *solver)
{
    lad_matrix_args lower = *s;
    lower.part = LAD_PART_LOWER;
    return potrf(call, &lower, solver);
}

/* If A = U^H U, then A^T = L L^H with L = U^T: the lower triangle can stand in for the upper. */
lad_status lad_cuda_potrf_transposed(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    lad_solver solver = {potrf_of_lower, .length = 1};
    LAD_TRY(lad_solver_take(call, &solver));
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(prepare(call));
    LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_mirror, args, LAD_PART_UPPER, false));
    LAD_TRY(lad_solver_run(call, &solver));
    LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_mirror, args, LAD_PART_LOWER, true));
    return conclude(call);
}
