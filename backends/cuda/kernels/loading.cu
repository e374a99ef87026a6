#include "backends/cuda/kernels/kernels.h"

#include <lad_launch.h>

namespace
{

__global__ void empty_kernel()
{
}

} // namespace

cudaError_t lad_kernel_try_loading(void)
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(empty_kernel));
}
