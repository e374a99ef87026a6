/* The launchers of our own kernels. Each enqueues its work and gives the first error of a launch. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_KERNELS_H
#define LAD_BACKENDS_CUDA_KERNELS_KERNELS_H

#include "backends/primitives.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Has the driver load a kernel that is compiled like the others, for the current GPU. */
cudaError_t lad_kernel_try_loading(void);

/* Whole primitives, as backends/primitives.h describes them. call->primitive is not read. */
typedef cudaError_t lad_kernel(cudaStream_t stream, const lad_call *call);
lad_kernel lad_kernel_potrf, lad_kernel_getrf, lad_kernel_laswp, lad_kernel_orgqr, lad_kernel_ormqr,
    lad_kernel_screen, lad_kernel_screen_diagonal, lad_kernel_replace, lad_kernel_transpose,
    lad_kernel_logdet, lad_kernel_sqdist, lad_kernel_map, lad_kernel_reduce, lad_kernel_random,
    lad_kernel_check_indices, lad_kernel_scatter, lad_kernel_count_nonzero, lad_kernel_gather_nonzero,
    lad_kernel_fused_cholesky, lad_kernel_fused_lu, lad_kernel_fused_solve, lad_kernel_evaluate,
    lad_kernel_scan, lad_kernel_sort, lad_kernel_search, lad_kernel_sequence, lad_kernel_gather;

/* Whether a POTRF or GETRF is small enough for its kernel. */
bool lad_kernel_holds_matrix(const lad_call *call);
/* Likewise for a fused primitive. */
bool lad_kernel_takes_small(const lad_call *call);
/* False for long lines with 2^31 elements or more in all. */
bool lad_kernel_takes_sort(const lad_call *call);
/* Likewise for the sort that a SCATTER may need, and whether its kernels end within some seconds. */
bool lad_kernel_takes_scatter(const lad_call *call);

/* The workspace of those that need one. */
typedef size_t lad_kernel_bytes(const lad_call *call);
lad_kernel_bytes lad_kernel_laswp_bytes, lad_kernel_orgqr_bytes, lad_kernel_reduce_bytes,
    lad_kernel_scatter_bytes, lad_kernel_gather_nonzero_bytes, lad_kernel_evaluate_bytes,
    lad_kernel_scan_bytes, lad_kernel_sort_bytes;

lad_kernel lad_kernel_update_factor;
lad_kernel_bytes lad_kernel_update_factor_bytes;

/* Up to three batches of `count` matrices. Each matrix has `pieces` parts, which are `steps` apart. */
typedef struct lad_batch_list {
    int64_t count, pieces;
    lad_matrices of[3];
    int64_t steps[3];
} lad_batch_list;

/* Writes the addresses of the parts, batch after batch, for the batches that have data. */
cudaError_t lad_kernel_point_at(cudaStream_t stream, lad_dtype dtype, void **d_pointers,
                                const lad_batch_list *batches);
/* to = function(from), for `count` matrices. `from` is read transposed if `transposes`, and may be shared. */
cudaError_t lad_kernel_map_matrices(cudaStream_t stream, lad_dtype dtype, lad_function function,
                                    int64_t count, int64_t rows, int64_t columns, lad_matrices to,
                                    lad_matrices from, bool transposes);

/* Corrects POTRF's info where the factor's diagonal shows a failure that the library let pass. */
cudaError_t lad_kernel_check_cholesky(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args);
/* Sets GETRF's info to the first zero on U's diagonal, where there is one. */
cudaError_t lad_kernel_check_lu(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args);

/* Factors again, from packed copies of them, the matrices of a GETRF whose info is not 0. */
cudaError_t lad_kernel_redo_singular(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                     const void *d_originals);

/* Copies the triangle `from` of each a (n x n) onto its mirror image. With `clears`, zeros are left behind.
 */
cudaError_t lad_kernel_mirror(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                              lad_part from, bool clears);

/* Writes GETRF's pivots from packed 64-bit ones. Xgetrf has given wrong pivots for singular matrices, so one
 * that names no row at or below its own becomes no swap. */
cudaError_t lad_kernel_narrow_pivots(cudaStream_t stream, const lad_matrix_args *args, const int64_t *d_wide);

/* A panel of an ORMQR: `width` reflectors from the `first`, of which those from k on are taken for zero. */
typedef struct lad_panel {
    int64_t first, width;
    void *d_vectors;  /* V, packed, m x width, with its zeros and ones */
    void *d_products; /* V^H [V b], packed, width x (width + n) */
} lad_panel;

/* Writes d_vectors. */
cudaError_t lad_kernel_unpack_panel(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                    const lad_panel *panel);
/* Turns V^H b, in d_products, into the y for which the panel's reflectors make b - V y of b. */
cudaError_t lad_kernel_weigh_panel(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                   const lad_panel *panel);

/* Scales each of `count` packed matrices by a power of two, if its largest entry is very far from 1.
 * d_exponents, one for each, start as zeros; the second function undoes their effect on `length` packed
 * eigenvalues or singular values of each matrix. */
cudaError_t lad_kernel_scale_matrices(cudaStream_t stream, lad_dtype dtype, void *d_matrices, int64_t count,
                                      int64_t elements, int32_t *d_exponents);
cudaError_t lad_kernel_unscale_values(cudaStream_t stream, lad_dtype dtype, void *d_values, int64_t count,
                                      int64_t length, const int32_t *d_exponents);

/* Puts SYEVD's values in ascending order, and its vectors with them. d_sources has room for an index for each
 * value. */
cudaError_t lad_kernel_sort_eigenpairs(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                       int32_t *d_sources);

/* Writes GEEV's b for one real matrix. In d_packed the vectors of a conjugate pair of eigenvalues share two
 * columns, which hold the real and the imaginary parts of the first. */
cudaError_t lad_kernel_unpack_eigenvectors(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                           const void *d_packed);
/* Writes GESVD's b and c from packed U (m x m) and V. Columns of U that no singular value above the noise
 * determines are made orthonormal. */
cudaError_t lad_kernel_unpack_singular_vectors(cudaStream_t stream, lad_dtype dtype,
                                               const lad_matrix_args *args, void *d_u, void *d_v);

#ifdef __cplusplus
}
#endif

#endif
