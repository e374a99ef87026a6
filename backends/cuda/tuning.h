/* Every number that trades one speed for another. None of them changes what is computed. */
#ifndef LAD_BACKENDS_CUDA_TUNING_H
#define LAD_BACKENDS_CUDA_TUNING_H

#include <stddef.h>
#include <stdint.h>

#define LAD_MIB ((size_t)1 << 20)

/* The pinned ring. The bus is several times faster than one thread's memcpy, so a few slots hide it. A
 * slot takes far longer to fill than to enqueue, and the whole ring still fits in the processor's cache. */
#define LAD_RING_SLOTS 4
#define LAD_RING_SLOT_BYTES LAD_MIB
/* A transfer of this size is copied to and from the ring by several threads, which can keep up with the bus.
 */
#define LAD_RING_SHARED_BYTES (16 * LAD_MIB)
#define LAD_RING_THREADS 4

/* A wait polls for this long before the thread sleeps, since waking costs more than a small job. */
#define LAD_POLL_NS 100000

/* What cuBLAS asks for on Hopper and later. */
#define LAD_BLAS_WORKSPACE_BYTES (32 * LAD_MIB)
/* Host workspace that a context keeps between jobs. */
#define LAD_HOST_WORKSPACE_BYTES LAD_MIB

/* gemm with an operand that the batch shares: one product of this many multiplications fills the GPU. */
#define LAD_GEMM_LOOP_MIN_VOLUME (INT64_C(1) << 30)
/* Room for copies of a shared operand, where pointer arrays cannot be used. */
#define LAD_GEMM_COPIES_BYTES (32 * LAD_MIB)

/* Not measured on a card. Emulated f64 is for products whose time hides that of their check. It goes by
 * tiles, whose size bounds its workspace: 0.6 GB in f64. */
#define LAD_EMULATION_MIN_EXTENT 512
#define LAD_EMULATION_MIN_VOLUME (INT64_C(1) << 30)
#define LAD_EMULATION_TILE 2048
#define LAD_EMULATION_DEPTH 4096

#define LAD_TRSM_LOOP_MAX_COUNT 8
#define LAD_TRSM_LOOP_MIN_ORDER 64
/* So many right-hand sides fill the GPU from one matrix. */
#define LAD_TRSM_LOOP_MIN_SIDES 262144

/* The figures below are from `linalgd_bench --only routines` on an H200, in f64.
 *
 * A batched routine gives each matrix a small part of the GPU, so the larger the matrices, the more of
 * them it needs. It is preferred for two or more, while their order is at most count times this. */
#define LAD_POTRF_BATCH_ORDER 256
#define LAD_GETRF_BATCH_ORDER 64
#define LAD_SYEVD_BATCH_ORDER 32
/* Two Cholesky factorizations in turn are about as quick as a batch, at any order. */
#define LAD_POTRF_BATCH_MIN_COUNT 3
/* Like the orders above, for the elements of a matrix. */
#define LAD_GEQRF_BATCH_ELEMENTS 512
/* Up to this order XsyevBatched has a method of its own, which wins for any batch. */
#define LAD_SYEVD_SMALL_ORDER 128

/* The reflector kernel is preferred for one matrix too, while it has at most (count times this) squared
 * elements. It is not blocked, so it is for reflectors that stay in cache. */
#define LAD_REFLECTOR_ORDER 128
#define LAD_REFLECTOR_MAX_ELEMENTS 262144

/* From this order an upper Cholesky factor is computed as the transpose of a lower one. */
#define LAD_POTRF_TRANSPOSE_MIN_ORDER 64

/* The rest is not measured on a card.
 *
 * From this many reflectors, the workspace of cuSOLVER's ormqr is at most three times their size. */
#define LAD_ORMQR_LOOP_MIN_REFLECTORS 256
/* Xgesvdp is reported to be twice as fast as Xgesvd at order 400. */
#define LAD_POLAR_MIN_ORDER 256
/* So many matrices fill the GPU in syevjBatched, which takes 1029 elements of workspace beyond each. */
#define LAD_SYEVJ_SLICE 8192
/* A batch of larger eigenproblems is sliced until its workspace is no larger than this. */
#define LAD_SYEVD_WORKSPACE_BYTES (512 * LAD_MIB)

#endif
