/* What the routines for eigenvalues and singular values share. */
#ifndef LAD_BACKENDS_CUDA_SPECTRAL_H
#define LAD_BACKENDS_CUDA_SPECTRAL_H

#include "backends/cuda/routines.h"

/* The largest matrices for cuSOLVER's batched Jacobi routines. */
#define LAD_MAX_JACOBI_ORDER 32
_Static_assert(LAD_MAX_JACOBI_ORDER <= LAD_MAX_UNPROBED_ORDER, "their info tells of failure");

/* As lad_renew_solver_work, and zeroes the workspaces. cuSOLVER has given wrong eigenvectors from a dirty
 * one, and a NaN that an earlier job left there could keep an iteration from ending. */
lad_status lad_clear_solver_work(const lad_library_call *call, lad_solver_work *work);

/* Unlike LAPACK, cuSOLVER does not promise to scale a matrix whose squares would overflow or vanish. The
 * first also clears info. d_exponents has room for one number for each matrix. */
lad_status lad_scale_matrices(const lad_library_call *call, int64_t rows, int32_t *d_exponents);
lad_status lad_unscale_values(const lad_library_call *call, lad_dtype dtype, const int32_t *d_exponents);

/* Whether the loaded cuSOLVER is older than that version of its own, or does not tell. */
bool lad_cuda_solver_is_before(int major, int minor, int patch);

#endif
