#include "backends/cuda/call.h"

lad_status lad_check_runtime(const lad_library_call *call, cudaError_t code)
{
    return lad_cuda_check(code, call->name, call->err);
}

lad_status lad_check_cublas(const lad_library_call *call, cublasStatus_t code)
{
    return lad_cuda_check_blas(code, call->stream, call->name, call->err);
}

lad_status lad_check_cusolver(const lad_library_call *call, cusolverStatus_t code)
{
    return lad_cuda_check_solver(code, call->stream, call->name, call->err);
}

void *lad_take_workspace(lad_library_call *call, int64_t count, size_t element_bytes)
{
    const size_t at = call->taken_bytes, bytes = (size_t)count * element_bytes;
    call->taken_bytes += lad_aligned(bytes ? bytes : 1);
    return call->sizing ? NULL : call->d_workspace + at;
}

static void *advanced(void *data, int64_t elements, lad_dtype dtype)
{
    return data ? (char *)data + (size_t)elements * lad_dtype_bytes(dtype) : NULL;
}

lad_matrices lad_matrices_from(lad_matrices x, int64_t element, lad_dtype dtype)
{
    return (lad_matrices){advanced(x.data, element, dtype), x.ld, x.stride};
}

lad_matrix_args lad_sub_batch(const lad_library_call *call, int64_t first, int64_t limit)
{
    const lad_dtype b_dtype = call->primitive == LAD_GEEV ? lad_dtype_complex(call->dtype) : call->dtype;
    const bool real_values = call->primitive == LAD_SYEVD || call->primitive == LAD_GESVD;
    lad_matrix_args slice = *call->args;
    slice.count = lad_least(slice.count - first, limit);
    slice.a.data = advanced(slice.a.data, first * slice.a.stride, call->dtype);
    slice.b.data = advanced(slice.b.data, first * slice.b.stride, b_dtype);
    slice.c.data = advanced(slice.c.data, first * slice.c.stride, call->dtype);
    slice.values =
        advanced(slice.values, first * slice.values_stride, real_values ? lad_dtype_real(b_dtype) : b_dtype);
    slice.pivots = advanced(slice.pivots, first * slice.pivots_stride, LAD_I32);
    slice.info = advanced(slice.info, first, LAD_I32);
    return slice;
}

int64_t lad_sub_batch_length(const lad_library_call *call, int64_t elements, int64_t limit)
{
    const int64_t fitting = INT32_MAX / (int64_t)lad_dtype_bytes(call->dtype) / (elements > 0 ? elements : 1);
    return fitting < 1 ? 1 : lad_least(lad_least(fitting, limit), call->args->count);
}

int64_t lad_last_length(int64_t count, int64_t length)
{
    return (count - 1) % length + 1;
}

lad_status lad_fill_pointers(const lad_library_call *call, void **d_pointers, lad_batch_list batches)
{
    return LAD_RUN_KERNEL(call, lad_kernel_point_at, d_pointers, &batches);
}

lad_status lad_copy_matrices(const lad_library_call *call, int64_t count, int64_t rows, int64_t columns,
                             lad_matrices to, lad_matrices from)
{
    return LAD_RUN_KERNEL(call, lad_kernel_map_matrices, LAD_FN_COPY, count, rows, columns, to, from, false);
}

lad_status lad_keep_triangle(const lad_library_call *call, lad_part part)
{
    const lad_matrix_args *args = call->args;
    const lad_matrix_args screen = {
        .count = args->count,
        .m = args->n,
        .n = args->n,
        .a = args->a,
        .b = args->a,
        .part = part,
        .real_diagonal = true,
    };
    return lad_check_runtime(
        call, lad_kernel_screen(call->stream, &(lad_call){.dtype = call->dtype, .matrix = &screen}));
}

bool lad_cuda_is_addressable(int64_t ld, int64_t columns)
{
    return ld <= INT32_MAX / columns;
}

bool lad_cuda_fills_batch(int64_t count, int64_t size, int64_t size_per_matrix)
{
    return count > 1 && (size - 1) / size_per_matrix < count;
}

lad_cuda_scalar lad_cuda_scalar_of(lad_dtype dtype, const double value[2])
{
    if (lad_dtype_real(dtype) == LAD_F64)
        return (lad_cuda_scalar){.f64 = {value[0], value[1]}};
    return (lad_cuda_scalar){.f32 = {(float)value[0], (float)value[1]}};
}

cudaDataType lad_cuda_type(lad_dtype dtype)
{
    static const cudaDataType types[] = {
        [LAD_F16] = CUDA_R_16F, [LAD_BF16] = CUDA_R_16BF, [LAD_F32] = CUDA_R_32F,
        [LAD_F64] = CUDA_R_64F, [LAD_C64] = CUDA_C_32F,   [LAD_C128] = CUDA_C_64F,
    };
    return types[dtype];
}

cublasOperation_t lad_cuda_operation(lad_dtype dtype, lad_trans trans)
{
    if (trans == LAD_TRANS_N)
        return CUBLAS_OP_N;
    return trans == LAD_TRANS_C && lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

cublasFillMode_t lad_cuda_fill(lad_part part)
{
    return part == LAD_PART_UPPER ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}
