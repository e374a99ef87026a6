#include "backends/cuda/solver.h"

#include <pthread.h>

static lad_status ask(const lad_library_call *call, lad_solver query, const lad_matrix_args *shape,
                      lad_sizes *sizes)
{
    LAD_TRY(lad_cuda_select(call->context->device, call->err));
    const cusolverStatus_t code = query.step(call, shape, &query);
    /* A count in an int may have wrapped, and a huge size is such an int that the library has widened. */
    if (code == CUSOLVER_STATUS_INVALID_VALUE || code == CUSOLVER_STATUS_NOT_SUPPORTED ||
        query.elements < 0 || query.sizes.device_bytes > SIZE_MAX / 4 ||
        query.sizes.host_bytes > SIZE_MAX / 4)
        return LAD_FAIL(call->err, LAD_UNAVAILABLE, "%s: cuSOLVER does not take %s at this size", call->name,
                        lad_dtype_label(call->dtype));
    *sizes = query.sizes;
    sizes->device_bytes += (size_t)query.elements * lad_dtype_bytes(call->dtype);
    return lad_check_cusolver(call, code);
}

lad_status lad_solver_fit(const lad_library_call *call, lad_solver *solver, const lad_matrix_args *args,
                          int64_t count)
{
    lad_size_entry wanted = {.key = {(intptr_t)solver->step, call->dtype, count, args->m, args->n, args->k,
                                     args->a.ld, args->b.ld, args->part, args->trans_a, args->vectors}};
    uint64_t hash = 0;
    for (size_t i = 0; i < LAD_COUNT_OF(wanted.key); i++)
        hash = (hash ^ (uint64_t)wanted.key[i]) * UINT64_C(0x9e3779b97f4a7c15);
    lad_size_entry *entry = &call->context->sizes[hash >> (64 - LAD_SIZE_CACHE_BITS)];
    if (memcmp(entry->key, wanted.key, sizeof wanted.key) != 0) {
        lad_matrix_args shape = *args;
        shape.count = count;
        shape.a.data = shape.b.data = shape.c.data = shape.values = NULL;
        LAD_TRY(ask(call, (lad_solver){solver->step, .is_query = true}, &shape, &wanted.sizes));
        *entry = wanted;
    }
    if (entry->sizes.device_bytes > solver->sizes.device_bytes)
        solver->sizes.device_bytes = entry->sizes.device_bytes;
    if (entry->sizes.host_bytes > solver->sizes.host_bytes)
        solver->sizes.host_bytes = entry->sizes.host_bytes;
    return LAD_OK;
}

lad_status lad_solver_take(lad_library_call *call, lad_solver *solver)
{
    const int64_t last = lad_last_length(call->args->count, solver->length);
    LAD_TRY(lad_solver_fit(call, solver, call->args, solver->length));
    if (last != solver->length) /* a smaller slice may need more */
        LAD_TRY(lad_solver_fit(call, solver, call->args, last));
    const size_t bytes = solver->sizes.device_bytes;
    solver->d_memory = lad_take_workspace(call, 1, bytes);
    solver->elements = (int)lad_least((int64_t)(bytes / lad_dtype_bytes(call->dtype)), INT32_MAX);
    /* A query that failed while the call was sized may succeed now, and lead to longer slices. */
    if (!call->sizing && call->taken_bytes > call->workspace_bytes)
        return LAD_FAIL(call->err, LAD_INTERNAL,
                        "%s: cuSOLVER needs %zu bytes of workspace for a call that it had sized at %zu",
                        call->name, call->taken_bytes, call->workspace_bytes);
    return LAD_OK;
}

static lad_status zero(const lad_library_call *call, void *d_memory, size_t bytes)
{
    return bytes ? lad_check_runtime(call, cudaMemsetAsync(d_memory, 0, bytes, call->stream)) : LAD_OK;
}

lad_status lad_solver_run(const lad_library_call *call, lad_solver *solver)
{
    /* cuSOLVER has given wrong eigenvectors from a dirty workspace, and a NaN that an earlier job left there
     * could keep an iteration from ending. */
    const bool clears =
        call->primitive == LAD_SYEVD || call->primitive == LAD_GEEV || call->primitive == LAD_GESVD;
    for (int64_t i = 0; !call->sizing && i < call->args->count; i += solver->length) {
        const lad_matrix_args s = lad_sub_batch(call, i, solver->length);
        LAD_TRY(
            lad_cuda_host_workspace(call->context, solver->sizes.host_bytes, &solver->h_memory, call->err));
        if (clears && solver->h_memory)
            memset(solver->h_memory, 0, solver->sizes.host_bytes);
        if (clears)
            LAD_TRY(zero(call, solver->d_memory, solver->sizes.device_bytes));
        const cusolverStatus_t code = solver->step(call, &s, solver);
        LAD_TRY(solver->conclude ? solver->conclude(call, &s, solver, code) : lad_check_cusolver(call, code));
    }
    return LAD_OK;
}

/* Unlike LAPACK, cuSOLVER does not promise to scale a matrix whose squares would overflow or vanish. */
lad_status lad_solver_decompose(lad_library_call *call, lad_solver solver)
{
    const lad_matrix_args *args = call->args;
    const bool hermitian = call->primitive == LAD_SYEVD;
    const int64_t rows = call->primitive == LAD_GESVD ? args->m : args->n;
    int32_t *d_exponents = lad_take_workspace(call, args->count, sizeof(int32_t));
    int32_t *d_sources = hermitian ? lad_take_workspace(call, args->count * args->n, sizeof(int32_t)) : NULL;
    LAD_TRY(lad_solver_take(call, &solver));
    if (call->sizing)
        return LAD_OK;
    if (hermitian)
        LAD_TRY(lad_keep_triangle(call, args->part));
    LAD_TRY(zero(call, args->info, (size_t)args->count * sizeof *args->info));
    LAD_TRY(zero(call, d_exponents, (size_t)args->count * sizeof *d_exponents));
    LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_scale_matrices, args->a.data, args->count, rows * args->n,
                           d_exponents));
    LAD_TRY(lad_solver_run(call, &solver));
    if (hermitian) /* cuSOLVER leaves eigenvalues that are nearly equal out of order */
        LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_sort_eigenpairs, args, d_sources));
    const lad_dtype of_values =
        (call->primitive == LAD_GEEV ? lad_dtype_complex : lad_dtype_real)(call->dtype);
    return lad_check_runtime(call, lad_kernel_unscale_values(call->stream, of_values, args->values,
                                                             args->count, args->n, d_exponents));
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
