/* The host memory that is registered with CUDA, for all GPUs. Any thread. backends/backend.h has the
 * contracts. */
#ifndef LAD_BACKENDS_CUDA_REGISTRY_H
#define LAD_BACKENDS_CUDA_REGISTRY_H

#include "backends/cuda/device.h"

lad_status lad_cuda_register(lad_backend_device *device, void *h_memory, size_t bytes, lad_error *err);
lad_status lad_cuda_unregister(lad_backend_device *device, void *h_memory, lad_error *err);

/* How many bytes from this address on, up to `most`, lie in one registration. A copy may not span two. */
size_t lad_cuda_registered_bytes(const void *h_memory, size_t most);

#endif
