#include "backends/cuda/spectral.h"

#include <pthread.h>

static lad_status zero(const lad_library_call *call, void *d_memory, size_t bytes)
{
    return bytes ? lad_check_runtime(call, cudaMemsetAsync(d_memory, 0, bytes, call->stream)) : LAD_OK;
}

lad_status lad_clear_solver_work(const lad_library_call *call, lad_solver_work *work)
{
    LAD_TRY(lad_renew_solver_work(call, work));
    if (work->h_memory)
        memset(work->h_memory, 0, work->sizes.host_bytes);
    return zero(call, work->d_memory, work->sizes.device_bytes);
}

lad_status lad_scale_matrices(const lad_library_call *call, int64_t rows, int32_t *d_exponents)
{
    const lad_matrix_args *args = call->args;
    LAD_TRY(zero(call, args->info, (size_t)args->count * sizeof *args->info));
    LAD_TRY(zero(call, d_exponents, (size_t)args->count * sizeof *d_exponents));
    return lad_check_runtime(call, lad_kernel_scale_matrices(call->stream, call->dtype, args->a.data,
                                                             args->count, rows * args->n, d_exponents));
}

lad_status lad_unscale_values(const lad_library_call *call, lad_dtype dtype, const int32_t *d_exponents)
{
    const lad_matrix_args *args = call->args;
    return lad_check_runtime(call, lad_kernel_unscale_values(call->stream, dtype, args->values, args->count,
                                                             args->n, d_exponents));
}

static int solver_version;

static int version_number(int major, int minor, int patch)
{
    return (major * 1000 + minor) * 1000 + patch;
}

static void read_solver_version(void)
{
    int major, minor, patch;
    if (cusolverGetProperty(MAJOR_VERSION, &major) == CUSOLVER_STATUS_SUCCESS &&
        cusolverGetProperty(MINOR_VERSION, &minor) == CUSOLVER_STATUS_SUCCESS &&
        cusolverGetProperty(PATCH_LEVEL, &patch) == CUSOLVER_STATUS_SUCCESS)
        solver_version = version_number(major, minor, patch);
}

bool lad_cuda_solver_is_before(int major, int minor, int patch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_solver_version);
    return solver_version < version_number(major, minor, patch);
}
