#ifndef LAD_BACKENDS_CUDA_KERNELS_LOADING_H
#define LAD_BACKENDS_CUDA_KERNELS_LOADING_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Has the driver load a kernel that is compiled like the others, for the current GPU. */
cudaError_t lad_kernel_try_loading(void);

#ifdef __cplusplus
}
#endif

#endif
