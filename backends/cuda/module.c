/* The module's one export. */
#include "backends/cuda/registry.h"
#include "backends/cuda/routine_list.h"

__attribute__((visibility("default"))) const lad_backend lad_module_backend = {
    .abi_version = LAD_BACKEND_ABI_VERSION,
    .name = "cuda",
    .routines = lad_cuda_routines,
    .routine_count = LAD_CUDA_ROUTINE_COUNT,
    .count_devices = lad_cuda_count_devices,
    .open_device = lad_cuda_open_device,
    .close_device = lad_cuda_close_device,
    .open_context = lad_cuda_open_context,
    .close_context = lad_cuda_close_context,
    .allocate = lad_cuda_allocate,
    .free = lad_cuda_free,
    .trim = lad_cuda_trim,
    .register_host = lad_cuda_register,
    .unregister_host = lad_cuda_unregister,
    .upload = lad_cuda_upload,
    .download = lad_cuda_download,
    .copy_peer = lad_cuda_copy_peer,
    .finish = lad_cuda_finish,
};
