/* Fast products in double precision, which cuBLAS can make of products of 8-bit integers. That pays on cards
 * with few f64 units. Where the card or the library cannot, or would not gain, the product is native. */
#include "backends/cuda/routines.h"

/* From CUDA 13.0 Update 2. */
#define HAS_EMULATION (CUBLAS_VERSION >= 130100)
#if HAS_EMULATION
#define EMULATED CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT
#else
#define EMULATED CUBLAS_COMPUTE_64F
#endif

/* cuBLAS keeps up to 79 bits and a sign of each entry, and computes natively where it would need more. */
#define BYTES_KEPT 10

bool lad_cuda_gemm_accepts_emulation(const lad_call *call)
{
    return call->matrix->fast && lad_cuda_gemm_accepts(call);
}

bool lad_cuda_gemm_prefers_emulation(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return lad_least(lad_least(args->m, args->n), args->k) >= LAD_EMULATION_MIN_EXTENT &&
           args->m * args->n > (LAD_EMULATION_MIN_VOLUME - 1) / args->k;
}

bool lad_cuda_gemm_emulates(const lad_matrix_args *args, const lad_rates *rates)
{
    return HAS_EMULATION && lad_rates_weak_at_f64(rates) &&
           lad_cuda_gemm_prefers_emulation(&(lad_call){.matrix = args});
}

static size_t rounded_up(int64_t extent, int64_t limit, int64_t unit)
{
    return (size_t)((lad_least(extent, limit) + unit - 1) / unit * unit);
}

/* The bound of cuBLAS's manual, for one tile: the factors' bytes, an i32 sum for each byte of a result, and a
 * margin. With less, cuBLAS would allocate for itself, outside everyone's quota. */
static size_t workspace_bytes(const lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const size_t parts = call->dtype == LAD_C128 ? 2 : 1, k = rounded_up(args->k, LAD_EMULATION_DEPTH, 128);
    const size_t m = parts * rounded_up(args->m, LAD_EMULATION_TILE, 1024),
                 n = parts * rounded_up(args->n, LAD_EMULATION_TILE, 1024);
    const size_t bytes = BYTES_KEPT * ((m + n) * k + m * n * sizeof(int32_t)) + (m + n) * sizeof(int32_t);
    return bytes + bytes / 4 + 128 * LAD_MIB;
}

/* The part of op(x) from that row and column on. */
static lad_matrices corner(lad_matrices x, lad_trans trans, int64_t row, int64_t column, lad_dtype dtype)
{
    return lad_matrices_from(x, trans == LAD_TRANS_N ? row + column * x.ld : column + row * x.ld, dtype);
}

static lad_status multiply_tile(const lad_library_call *call, const lad_matrix_args *s, int64_t row,
                                int64_t column)
{
    lad_matrix_args tile = *s;
    tile.m = lad_least(s->m - row, LAD_EMULATION_TILE);
    tile.n = lad_least(s->n - column, LAD_EMULATION_TILE);
    tile.c = corner(s->c, LAD_TRANS_N, row, column, call->dtype);
    for (int64_t inner = 0; inner < s->k; inner += LAD_EMULATION_DEPTH) {
        tile.k = lad_least(s->k - inner, LAD_EMULATION_DEPTH);
        tile.a = corner(s->a, s->trans_a, row, inner, call->dtype);
        tile.b = corner(s->b, s->trans_b, inner, column, call->dtype);
        LAD_TRY(lad_gemm_in(call, &tile, EMULATED));
        tile.beta[0] = 1;
        tile.beta[1] = 0;
    }
    return LAD_OK;
}

static lad_status multiply_tiles(const lad_library_call *call)
{
    for (int64_t i = 0; i < call->args->count; i++) {
        const lad_matrix_args s = lad_sub_batch(call, i, 1);
        for (int64_t column = 0; column < s.n; column += LAD_EMULATION_TILE)
            for (int64_t row = 0; row < s.m; row += LAD_EMULATION_TILE)
                LAD_TRY(multiply_tile(call, &s, row, column));
    }
    return LAD_OK;
}

lad_status lad_cuda_gemm_emulated(lad_library_call *call)
{
    if (!lad_cuda_gemm_emulates(call->args, &call->context->device->rates))
        return lad_cuda_gemm_looped(call);
    const lad_backend_context *context = call->context;
    const size_t bytes = workspace_bytes(call);
    void *d_workspace = lad_take_workspace(call, 1, bytes);
    if (call->sizing)
        return LAD_OK;
    LAD_TRY(lad_check_cublas(call, cublasSetWorkspace(context->blas, d_workspace, bytes)));
    const lad_status status = multiply_tiles(call);
    /* The handle must not keep the job's memory. Setting its stream makes it forget any workspace. */
    if (cublasSetWorkspace(context->blas, context->d_blas_workspace, LAD_BLAS_WORKSPACE_BYTES) !=
        CUBLAS_STATUS_SUCCESS)
        LAD_TRY(lad_check_cublas(call, cublasSetStream(context->blas, call->stream)));
    return status;
}
