#include "backends/selftest/residual.h"
#include "backends/selftest/selftest.h"

#include <stdio.h>

#define ONE(primitive, ...)                           \
    {                                                 \
        primitive, .args = {.count = 1, __VA_ARGS__ } \
    }

/* Extents are odd, so that the kernels' edges run too. OpenBLAS has other kernels for products with
 * m n k up to a million, and cuts an extent into blocks of up to 768. LAPACK's QR is blocked past 128
 * columns, and its eigenvalues and SVD are divided and conquered past 25. A larger matrix times a vector
 * would not reach OpenBLAS. */
static const lad_residual_case cases[] = {
    ONE(LAD_GEMM, .m = 263, .n = 211, .k = 203),
    ONE(LAD_GEMM, .m = 811, .n = 41, .k = 37, .trans_b = LAD_TRANS_C),
    ONE(LAD_GEMM, .m = 37, .n = 811, .k = 41, .trans_a = LAD_TRANS_C, .trans_b = LAD_TRANS_C),
    ONE(LAD_GEMM, .m = 41, .n = 37, .k = 811, .trans_a = LAD_TRANS_C),
    ONE(LAD_GEMM, .m = 79, .n = 47, .k = 43),
    ONE(LAD_GEMM, .m = 131, .n = 1, .k = 59),
    ONE(LAD_GEMM, .m = 59, .n = 1, .k = 131, .trans_a = LAD_TRANS_C),
    ONE(LAD_TRSM, .m = 101, .n = 47, .part = LAD_PART_LOWER, .unit_diagonal = true),
    ONE(LAD_TRSM, .m = 101, .n = 47, .part = LAD_PART_LOWER, .trans_a = LAD_TRANS_C),
    ONE(LAD_TRSM, .m = 47, .n = 101, .part = LAD_PART_UPPER, .right = true),
    ONE(LAD_TRSM, .m = 47, .n = 101, .part = LAD_PART_UPPER, .right = true, .trans_a = LAD_TRANS_C),
    ONE(LAD_TRSM, .m = 79, .n = 1, .part = LAD_PART_UPPER),
    ONE(LAD_POTRF, .m = 139, .n = 139, .part = LAD_PART_LOWER),
    ONE(LAD_POTRF, .m = 139, .n = 139, .part = LAD_PART_UPPER),
    ONE(LAD_GETRF, .m = 211, .n = 211),
    ONE(LAD_GEQRF, .m = 133, .n = 129),
    ONE(LAD_ORGQR, .m = 133, .n = 129, .k = 129),
    ONE(LAD_ORMQR, .m = 133, .n = 35, .k = 35, .trans_a = LAD_TRANS_C),
    ONE(LAD_SYEVD, .m = 47, .n = 47, .part = LAD_PART_LOWER, .vectors = LAD_VECTORS_THIN),
    ONE(LAD_GEEV, .m = 37, .n = 37, .vectors = LAD_VECTORS_THIN),
    ONE(LAD_GESVD, .m = 53, .n = 41, .vectors = LAD_VECTORS_THIN),
};

lad_status lad_blas_check(const lad_backend *backend, lad_backend_context *context, lad_blas_case *current,
                          lad_error *err)
{
    for (lad_dtype dtype = 0; dtype < LAD_DTYPE_COUNT; dtype++) {
        for (size_t i = 0; lad_dtype_in(dtype, LAD_DTYPES_LAPACK) && i < LAD_COUNT_OF(cases); i++) {
            const lad_routine *routine = backend->routines;
            while (routine->primitive != cases[i].primitive)
                routine++;
            snprintf(current->text, sizeof current->text, "%s in %s (%d x %d)", routine->name,
                     lad_dtype_label(dtype), (int)cases[i].args.m, (int)cases[i].args.n);
            LAD_TRY(lad_residual_check(backend, context, routine, dtype, &cases[i], err));
        }
    }
    return LAD_OK;
}
