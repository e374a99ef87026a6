/* The routines that are built on cuBLAS and cuSOLVER, and the rules for choosing among them. */
#ifndef LAD_BACKENDS_CUDA_ROUTINES_H
#define LAD_BACKENDS_CUDA_ROUTINES_H

#include "backends/cuda/call.h"

typedef lad_status lad_cuda_body(lad_library_call *call);
typedef bool lad_cuda_rule(const lad_call *call);

/* gemm.c */
lad_cuda_body lad_cuda_gemm_looped, lad_cuda_gemm_pointers, lad_cuda_gemm_strided, lad_cuda_herk_looped;
lad_cuda_rule lad_cuda_gemm_accepts, lad_cuda_gemm_prefers_loop, lad_cuda_gemm_prefers_pointers;
/* One product in that arithmetic, or in the usual one if cuBLAS refuses. */
lad_status lad_gemm_in(const lad_library_call *call, const lad_matrix_args *s, cublasComputeType_t compute);
/* Products at the addresses in three arrays of s->count pointers, for a, b and c, that follow one another. */
lad_status lad_gemm_by_pointers(const lad_library_call *call, const lad_matrix_args *s, void **d_pointers);

/* gemm_emulated.c */
lad_cuda_body lad_cuda_gemm_emulated;
lad_cuda_rule lad_cuda_gemm_accepts_emulation, lad_cuda_gemm_prefers_emulation;
/* False where gemm.emulated makes a native product. */
bool lad_cuda_gemm_emulates(const lad_matrix_args *args, const lad_rates *rates);

/* trsm.c */
lad_cuda_body lad_cuda_trsm_looped, lad_cuda_trsm_batched;
lad_cuda_rule lad_cuda_trsm_prefers_loop, lad_cuda_trsm_accepts_batch;

/* potrf.c */
lad_cuda_body lad_cuda_potrf_batched, lad_cuda_potrf_transposed, lad_cuda_potrf_looped;
lad_cuda_rule lad_cuda_accepts_square, lad_cuda_potrf_prefers_batch, lad_cuda_potrf_accepts_transpose,
    lad_cuda_potrf_prefers_transpose;

/* getrf.c */
lad_cuda_body lad_cuda_getrf_batched, lad_cuda_getrf_looped;
lad_cuda_rule lad_cuda_accepts_matrix, lad_cuda_getrf_accepts_batch, lad_cuda_getrf_prefers_batch;

/* qr.c */
lad_cuda_body lad_cuda_geqrf_batched, lad_cuda_geqrf_looped, lad_cuda_orgqr_looped, lad_cuda_ormqr_looped;
lad_cuda_rule lad_cuda_geqrf_prefers_batch, lad_cuda_prefers_reflector_kernel, lad_cuda_ormqr_accepts_loop;

/* ormqr_blocked.c */
lad_cuda_body lad_cuda_ormqr_blocked;
lad_cuda_rule lad_cuda_ormqr_accepts_blocks, lad_cuda_ormqr_prefers_blocks;

/* syevd.c */
lad_cuda_body lad_cuda_syevd_batched_jacobi, lad_cuda_syevd_batched, lad_cuda_syevd_looped;
lad_cuda_rule lad_cuda_syevd_accepts_jacobi, lad_cuda_syevd_accepts_batch, lad_cuda_syevd_prefers_batch,
    lad_cuda_syevd_accepts_loop;

/* geev.c */
lad_cuda_body lad_cuda_geev_looped;

/* gesvd.c */
lad_cuda_body lad_cuda_gesvd_batched, lad_cuda_gesvd_polar, lad_cuda_gesvd_looped;
lad_cuda_rule lad_cuda_gesvd_accepts_batch, lad_cuda_gesvd_accepts_polar, lad_cuda_gesvd_prefers_polar,
    lad_cuda_gesvd_accepts_loop;

#endif
