/* Matrix products. cuBLAS's strided routine must not be given a stride of 0, so a batch that shares an
 * operand is looped, or goes through pointer arrays, or gets copies of that operand. */
#include "backends/cuda/routines.h"

/* What the three cuBLAS entry points have in common. */
typedef struct gemm_options {
    cublasOperation_t op_a, op_b;
    lad_cuda_scalar alpha, beta;
    cudaDataType type;
    cublasComputeType_t compute;
} gemm_options;

static gemm_options options_of(lad_dtype dtype, const lad_matrix_args *args)
{
    const lad_dtype real = lad_dtype_real(dtype);
    return (gemm_options){
        .op_a = lad_cuda_operation(dtype, args->trans_a),
        .op_b = lad_cuda_operation(dtype, args->trans_b),
        .alpha = lad_cuda_scalar_of(dtype, args->alpha),
        .beta = lad_cuda_scalar_of(dtype, args->beta),
        .type = lad_cuda_type(dtype),
        .compute = real == LAD_F64                 ? CUBLAS_COMPUTE_64F
                   : real == LAD_F32 && args->fast ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                   : CUBLAS_COMPUTE_32F,
    };
}

static bool shares_operand(const lad_matrix_args *args)
{
    return args->count > 1 && (args->a.stride == 0 || args->b.stride == 0);
}

/* cuBLAS 13.1 can be wrong once a leading dimension spans 2 GiB. */
bool lad_cuda_gemm_accepts(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const int64_t limit = INT32_MAX / (int64_t)lad_dtype_bytes(call->dtype);
    return args->a.ld <= limit && args->b.ld <= limit && args->c.ld <= limit;
}

bool lad_cuda_gemm_prefers_loop(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return args->count == 1 ||
           (shares_operand(args) && args->m * args->n > (LAD_GEMM_LOOP_MIN_VOLUME - 1) / args->k);
}

bool lad_cuda_gemm_prefers_pointers(const lad_call *call)
{
    return shares_operand(call->matrix);
}

static cublasStatus_t multiply(const lad_library_call *call, const lad_matrix_args *s, const gemm_options *p)
{
    return cublasGemmEx_64(call->context->blas, p->op_a, p->op_b, s->m, s->n, s->k, &p->alpha, s->a.data,
                           p->type, s->a.ld, s->b.data, p->type, s->b.ld, &p->beta, s->c.data, p->type,
                           s->c.ld, p->compute, CUBLAS_GEMM_DEFAULT);
}

lad_status lad_cuda_gemm_looped(lad_library_call *call)
{
    const gemm_options p = options_of(call->dtype, call->args);
    for (int64_t i = 0; !call->sizing && i < call->args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        LAD_TRY(lad_check_cublas(call, multiply(call, &s, &p)));
    }
    return LAD_OK;
}

lad_status lad_cuda_herk_looped(lad_library_call *call)
{
    const gemm_options p = options_of(call->dtype, call->args);
    const void *alpha = &p.alpha, *beta = &p.beta;
    for (int64_t i = 0; !call->sizing && i < call->args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        LAD_TRY(lad_check_cublas(call,
                                 LAD_TYPED(call->dtype, cublasSsyrk_64, cublasDsyrk_64, cublasCherk_64,
                                           cublasZherk_64, call->context->blas, lad_cuda_fill(s.part), p.op_a,
                                           s.n, s.k, alpha, s.a.data, s.a.ld, beta, s.c.data, s.c.ld)));
    }
    return LAD_OK;
}

lad_status lad_gemm_in(const lad_library_call *call, const lad_matrix_args *s, cublasComputeType_t compute)
{
    const gemm_options usual = options_of(call->dtype, s);
    gemm_options asked = usual;
    asked.compute = compute;
    const cublasStatus_t code = multiply(call, s, &asked);
    const bool refused = code == CUBLAS_STATUS_NOT_SUPPORTED || code == CUBLAS_STATUS_INVALID_VALUE ||
                         code == CUBLAS_STATUS_ARCH_MISMATCH;
    return lad_check_cublas(call, refused ? multiply(call, s, &usual) : code);
}

lad_status lad_gemm_by_pointers(const lad_library_call *call, const lad_matrix_args *s, void **d_pointers)
{
    const gemm_options p = options_of(call->dtype, s);
    for (int64_t i = 0; i < s->count; i += LAD_MAX_BATCH) {
        const void *const *d_a = (const void *const *)d_pointers + i;
        LAD_TRY(lad_check_cublas(
            call, cublasGemmBatchedEx_64(
                      call->context->blas, p.op_a, p.op_b, s->m, s->n, s->k, &p.alpha, d_a, p.type, s->a.ld,
                      d_a + s->count, p.type, s->b.ld, &p.beta, d_pointers + 2 * s->count + i, p.type,
                      s->c.ld, lad_least(s->count - i, LAD_MAX_BATCH), p.compute, CUBLAS_GEMM_DEFAULT)));
    }
    return LAD_OK;
}

static bool is_aligned_for_tensor_cores(lad_matrices x, lad_dtype dtype)
{
    return ((uintptr_t)x.data | (size_t)x.stride * lad_dtype_bytes(dtype)) % 16 == 0;
}

lad_status lad_cuda_gemm_pointers(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const int64_t length = lad_least(args->count, LAD_MAX_BATCH);
    void **d_pointers = lad_take_workspace(call, 3 * length, sizeof(void *));
    if (call->sizing)
        return LAD_OK;
    /* cuBLAS cannot see pointers that are on the device, and below full precision it assumes the best. */
    const bool fast = args->fast && is_aligned_for_tensor_cores(args->a, call->dtype) &&
                      is_aligned_for_tensor_cores(args->b, call->dtype) &&
                      is_aligned_for_tensor_cores(args->c, call->dtype);
    for (int64_t i = 0; i < args->count; i += length) {
        lad_matrix_args s = lad_sub_batch(call, i, length);
        s.fast = fast;
        LAD_TRY(lad_fill_pointers(call, d_pointers, (lad_batch_list){s.count, 1, .of = {s.a, s.b, s.c}}));
        LAD_TRY(lad_gemm_by_pointers(call, &s, d_pointers));
    }
    return LAD_OK;
}

/* An input as it is stored, and its packed copies if the batch shares it. */
typedef struct stored_factor {
    lad_matrices given, copies;
    int64_t rows, columns;
    bool shared;
} stored_factor;

static stored_factor factor_of(const lad_library_call *call, lad_matrices given, lad_trans trans,
                               int64_t rows, int64_t columns)
{
    const int64_t stored_rows = trans == LAD_TRANS_N ? rows : columns;
    return (stored_factor){
        .given = given,
        .copies = {.ld = stored_rows, .stride = rows * columns},
        .rows = stored_rows,
        .columns = rows * columns / stored_rows,
        .shared = given.stride == 0 && call->args->count > 1,
    };
}

static int64_t copies_that_fit(const lad_library_call *call, const stored_factor *x)
{
    const int64_t fitting =
        (int64_t)(LAD_GEMM_COPIES_BYTES / lad_dtype_bytes(call->dtype)) / x->copies.stride;
    return !x->shared ? LAD_MAX_BATCH : fitting > 0 ? fitting : 1;
}

/* A lone matrix may come with stride 0 too. */
static lad_matrices with_stride(lad_matrices x, int64_t columns)
{
    return (lad_matrices){x.data, x.ld, x.stride ? x.stride : x.ld * columns};
}

lad_status lad_cuda_gemm_strided(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    stored_factor in[] = {factor_of(call, args->a, args->trans_a, args->m, args->k),
                          factor_of(call, args->b, args->trans_b, args->k, args->n)};
    const int64_t length = lad_least(lad_least(args->count, LAD_MAX_BATCH),
                                     lad_least(copies_that_fit(call, &in[0]), copies_that_fit(call, &in[1])));
    for (size_t i = 0; i < LAD_COUNT_OF(in); i++)
        if (in[i].shared)
            in[i].copies.data =
                lad_take_workspace(call, length * in[i].copies.stride, lad_dtype_bytes(call->dtype));
    if (call->sizing)
        return LAD_OK;
    for (size_t i = 0; i < LAD_COUNT_OF(in); i++)
        if (in[i].shared)
            LAD_TRY(lad_copy_matrices(call, length, in[i].rows, in[i].columns, in[i].copies, in[i].given));

    const gemm_options p = options_of(call->dtype, args);
    for (int64_t i = 0; i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        const lad_matrices a = in[0].shared ? in[0].copies : with_stride(s.a, in[0].columns),
                           b = in[1].shared ? in[1].copies : with_stride(s.b, in[1].columns),
                           c = with_stride(s.c, s.n);
        LAD_TRY(lad_check_cublas(
            call, cublasGemmStridedBatchedEx_64(call->context->blas, p.op_a, p.op_b, s.m, s.n, s.k, &p.alpha,
                                                a.data, p.type, a.ld, a.stride, b.data, p.type, b.ld,
                                                b.stride, &p.beta, c.data, p.type, c.ld, c.stride, s.count,
                                                p.compute, CUBLAS_GEMM_DEFAULT)));
    }
    return LAD_OK;
}
