/* The CUDA module's routines, as a list to expand: into the module's table, and into the names that the
 * daemon checks its settings against without loading CUDA. */
#ifndef LAD_BACKENDS_CUDA_ROUTINE_LIST_H
#define LAD_BACKENDS_CUDA_ROUTINE_LIST_H

/* clang-format off */
/* In the order in which they are offered a call.
 * LIBRARY(primitive, name, way, dtypes, accepts, prefers) is the body lad_cuda_<name>_<way>.
 * KERNEL(primitive, name, dtypes, accepts, prefers, workspace) is the launcher lad_kernel_<name>. */
#define ROUTINES(LIBRARY, KERNEL)                                                                            \
    LIBRARY(LAD_GEMM, gemm, emulated, DOUBLE, lad_cuda_gemm_accepts_emulation,                               \
            lad_cuda_gemm_prefers_emulation)                                                                 \
    LIBRARY(LAD_GEMM, gemm, looped, FLOATING, lad_cuda_gemm_accepts, lad_cuda_gemm_prefers_loop)             \
    LIBRARY(LAD_GEMM, gemm, pointers, LAPACK, lad_cuda_gemm_accepts, lad_cuda_gemm_prefers_pointers)         \
    LIBRARY(LAD_GEMM, gemm, strided, FLOATING, lad_cuda_gemm_accepts, NULL)                                  \
    LIBRARY(LAD_HERK, herk, looped, LAPACK, lad_cuda_gemm_accepts, NULL)                                     \
    LIBRARY(LAD_TRSM, trsm, looped, LAPACK, NULL, lad_cuda_trsm_prefers_loop)                                \
    LIBRARY(LAD_TRSM, trsm, batched, LAPACK, lad_cuda_trsm_accepts_batch, NULL)                              \
    KERNEL(LAD_POTRF, potrf, LAPACK, lad_kernel_holds_matrix, NULL, no_bytes)                                \
    LIBRARY(LAD_POTRF, potrf, batched, LAPACK, lad_cuda_accepts_square, lad_cuda_potrf_prefers_batch)        \
    LIBRARY(LAD_POTRF, potrf, transposed, LAPACK, lad_cuda_potrf_accepts_transpose,                          \
            lad_cuda_potrf_prefers_transpose)                                                                \
    LIBRARY(LAD_POTRF, potrf, looped, LAPACK, lad_cuda_accepts_square, NULL)                                 \
    KERNEL(LAD_GETRF, getrf, LAPACK, lad_kernel_holds_matrix, NULL, no_bytes)                                \
    LIBRARY(LAD_GETRF, getrf, batched, LAPACK, lad_cuda_getrf_accepts_batch, lad_cuda_getrf_prefers_batch)   \
    LIBRARY(LAD_GETRF, getrf, looped, LAPACK, lad_cuda_accepts_matrix, NULL)                                 \
    KERNEL(LAD_LASWP, laswp, LAPACK, NULL, NULL, lad_kernel_laswp_bytes)                                     \
    LIBRARY(LAD_GEQRF, geqrf, batched, LAPACK, lad_cuda_accepts_matrix, lad_cuda_geqrf_prefers_batch)        \
    LIBRARY(LAD_GEQRF, geqrf, looped, LAPACK, lad_cuda_accepts_matrix, NULL)                                 \
    KERNEL(LAD_ORGQR, orgqr, LAPACK, NULL, lad_cuda_prefers_reflector_kernel, lad_kernel_orgqr_bytes)        \
    LIBRARY(LAD_ORGQR, orgqr, looped, LAPACK, lad_cuda_accepts_matrix, NULL)                                 \
    KERNEL(LAD_ORMQR, ormqr, LAPACK, NULL, lad_cuda_prefers_reflector_kernel, no_bytes)                      \
    LIBRARY(LAD_ORMQR, ormqr, blocked, LAPACK, lad_cuda_ormqr_accepts_blocks, lad_cuda_ormqr_prefers_blocks) \
    LIBRARY(LAD_ORMQR, ormqr, looped, LAPACK, lad_cuda_ormqr_accepts_loop, NULL)                             \
    LIBRARY(LAD_SYEVD, syevd, batched_jacobi, LAPACK, lad_cuda_syevd_accepts_jacobi,                         \
            lad_cuda_syevd_prefers_batch)                                                                    \
    LIBRARY(LAD_SYEVD, syevd, batched, LAPACK, lad_cuda_syevd_accepts_batch, lad_cuda_syevd_prefers_batch)   \
    LIBRARY(LAD_SYEVD, syevd, looped, LAPACK, lad_cuda_syevd_accepts_loop, NULL)                             \
    LIBRARY(LAD_GEEV, geev, looped, LAPACK, lad_cuda_accepts_square, NULL)                                   \
    LIBRARY(LAD_GESVD, gesvd, batched, LAPACK, lad_cuda_gesvd_accepts_batch, NULL)                           \
    LIBRARY(LAD_GESVD, gesvd, polar, LAPACK, lad_cuda_gesvd_accepts_polar, lad_cuda_gesvd_prefers_polar)     \
    LIBRARY(LAD_GESVD, gesvd, looped, LAPACK, lad_cuda_gesvd_accepts_loop, NULL)                             \
    KERNEL(LAD_FUSED_CHOLESKY, fused_cholesky, LAD_DTYPES_REAL, lad_kernel_takes_small, NULL, no_bytes)      \
    KERNEL(LAD_FUSED_LU, fused_lu, LAD_DTYPES_REAL, lad_kernel_takes_small, NULL, no_bytes)                  \
    KERNEL(LAD_FUSED_SOLVE, fused_solve, LAD_DTYPES_REAL, lad_kernel_takes_small, NULL, no_bytes)            \
    KERNEL(LAD_SCREEN, screen, LAPACK, NULL, NULL, no_bytes)                                                 \
    KERNEL(LAD_SCREEN_DIAGONAL, screen_diagonal, LAPACK, NULL, NULL, no_bytes)                               \
    KERNEL(LAD_REPLACE, replace, LAPACK, NULL, NULL, no_bytes)                                               \
    KERNEL(LAD_TRANSPOSE, transpose, LAPACK, NULL, NULL, no_bytes)                                           \
    KERNEL(LAD_LOGDET, logdet, LAPACK, NULL, NULL, no_bytes)                                                 \
    KERNEL(LAD_UPDATE_FACTOR, update_factor, LAPACK, NULL, NULL, lad_kernel_update_factor_bytes)             \
    KERNEL(LAD_SQDIST, sqdist, LAD_DTYPES_REAL, NULL, NULL, no_bytes)                                        \
    KERNEL(LAD_MAP, map, LAD_DTYPES_ALL, NULL, NULL, no_bytes)                                               \
    KERNEL(LAD_REDUCE, reduce, LAD_DTYPES_ALL, NULL, NULL, lad_kernel_reduce_bytes)                                  \
    KERNEL(LAD_EVALUATE, evaluate, LAD_DTYPES_ALL, NULL, NULL, lad_kernel_evaluate_bytes)                    \
    KERNEL(LAD_SCAN, scan, LAD_DTYPES_ALL, NULL, NULL, lad_kernel_scan_bytes)                                \
    KERNEL(LAD_SORT, sort, LAD_DTYPES_ALL, lad_kernel_takes_sort, NULL, lad_kernel_sort_bytes)               \
    KERNEL(LAD_SEARCH, search, LAD_DTYPES_ALL, NULL, NULL, no_bytes)                                         \
    KERNEL(LAD_SEQUENCE, sequence, LAD_DTYPES_NUMBERS, NULL, NULL, no_bytes)                                 \
    KERNEL(LAD_GATHER, gather, LAD_DTYPES_ALL, NULL, NULL, no_bytes)                                         \
    KERNEL(LAD_RANDOM, random, LAPACK, NULL, NULL, no_bytes)                                                 \
    KERNEL(LAD_CHECK_INDICES, check_indices, LAD_DTYPES_INDEX, NULL, NULL, no_bytes)                         \
    KERNEL(LAD_SCATTER, scatter, LAD_DTYPES_ALL, lad_kernel_takes_scatter, NULL, lad_kernel_scatter_bytes)   \
    KERNEL(LAD_COUNT_NONZERO, count_nonzero, LAD_DTYPE_BIT(LAD_BOOL), NULL, NULL, no_bytes)                  \
    KERNEL(LAD_GATHER_NONZERO, gather_nonzero, LAD_DTYPE_BIT(LAD_BOOL), NULL, NULL,                          \
           lad_kernel_gather_nonzero_bytes)
/* clang-format on */

#endif
