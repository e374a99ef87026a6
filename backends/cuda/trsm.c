/* Triangular solves. */
#include "backends/cuda/routines.h"

typedef struct solve {
    cublasSideMode_t side;
    cublasFillMode_t fill;
    cublasOperation_t op;
    cublasDiagType_t diagonal;
    lad_cuda_scalar alpha;
} solve;

static solve solve_of(const lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    return (solve){
        .side = args->right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT,
        .fill = lad_cuda_fill(args->part),
        .op = lad_cuda_operation(call->dtype, args->trans_a),
        .diagonal = args->unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,
        .alpha = lad_cuda_scalar_of(call->dtype, args->alpha),
    };
}

static int64_t order_of(const lad_matrix_args *args)
{
    return args->right ? args->n : args->m;
}

bool lad_cuda_trsm_prefers_loop(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return (order_of(args) >= LAD_TRSM_LOOP_MIN_ORDER && args->count <= LAD_TRSM_LOOP_MAX_COUNT) ||
           (args->right ? args->m : args->n) >= LAD_TRSM_LOOP_MIN_SIDES;
}

bool lad_cuda_trsm_accepts_batch(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_cuda_is_addressable(args->a.ld, order_of(args)) &&
           lad_cuda_is_addressable(args->b.ld, args->n);
}

lad_status lad_cuda_trsm_looped(lad_library_call *call)
{
    if (call->sizing)
        return LAD_OK;
    const solve t = solve_of(call);
    const void *alpha = &t.alpha;
    for (int64_t i = 0; i < call->args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        LAD_TRY(lad_check_cublas(call,
                                 LAD_TYPED(call->dtype, cublasStrsm_64, cublasDtrsm_64, cublasCtrsm_64,
                                           cublasZtrsm_64, call->context->blas, t.side, t.fill, t.op,
                                           t.diagonal, s.m, s.n, alpha, s.a.data, s.a.ld, s.b.data, s.b.ld)));
    }
    return LAD_OK;
}

lad_status lad_cuda_trsm_batched(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int64_t length = lad_sub_batch_length(
        call, args->a.stride > args->b.stride ? args->a.stride : args->b.stride, LAD_MAX_BATCH);
    void **d_pointers = lad_take_workspace(call, 2 * length, sizeof(void *));
    if (call->sizing)
        return LAD_OK;
    const solve t = solve_of(call);
    const void *alpha = &t.alpha;
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        void *d_a = d_pointers, *d_b = d_pointers + s.count;
        LAD_TRY(lad_fill_pointers(call, d_pointers, (lad_batch_list){s.count, 1, .of = {s.a, s.b}}));
        LAD_TRY(lad_check_cublas(call, LAD_TYPED(call->dtype, cublasStrsmBatched_64, cublasDtrsmBatched_64,
                                                 cublasCtrsmBatched_64, cublasZtrsmBatched_64,
                                                 call->context->blas, t.side, t.fill, t.op, t.diagonal, s.m,
                                                 s.n, alpha, d_a, s.a.ld, d_b, s.b.ld, s.count)));
    }
    return LAD_OK;
}
