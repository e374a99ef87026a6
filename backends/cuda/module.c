/* The module's one export, and its table of routines. */
#include "backends/cuda/routines.h"

#define LAPACK LAD_DTYPES_LAPACK
#define FLOATING (LAD_DTYPES_LAPACK | LAD_DTYPES_HALF)

/* clang-format off */
/* In the order in which they are offered a call.
 * LIBRARY(primitive, name, way, dtypes, accepts, prefers) is the body lad_cuda_<name>_<way>.
 * KERNEL(primitive, name, dtypes, accepts, prefers, workspace) is the launcher lad_kernel_<name>. */
#define ROUTINES(LIBRARY, KERNEL)                                                                            \
    LIBRARY(LAD_GEMM, gemm, looped, FLOATING, lad_cuda_gemm_accepts, lad_cuda_gemm_prefers_loop)             \
    LIBRARY(LAD_GEMM, gemm, pointers, LAPACK, lad_cuda_gemm_accepts, lad_cuda_gemm_prefers_pointers)         \
    LIBRARY(LAD_GEMM, gemm, strided, FLOATING, lad_cuda_gemm_accepts, NULL)                                  \
    LIBRARY(LAD_TRSM, trsm, looped, LAPACK, NULL, lad_cuda_trsm_prefers_loop)                                \
    LIBRARY(LAD_TRSM, trsm, batched, LAPACK, lad_cuda_trsm_accepts_batch, NULL)                              \
    KERNEL(LAD_POTRF, potrf, LAPACK, lad_kernel_holds_matrix, NULL, no_bytes)                                \
    LIBRARY(LAD_POTRF, potrf, batched, LAPACK, lad_cuda_accepts_square, lad_cuda_potrf_prefers_batch)        \
    LIBRARY(LAD_POTRF, potrf, transposed, LAPACK, lad_cuda_potrf_accepts_transpose,                          \
            lad_cuda_potrf_prefers_transpose)                                                                \
    LIBRARY(LAD_POTRF, potrf, looped, LAPACK, lad_cuda_accepts_square, NULL)                                 \
    KERNEL(LAD_GETRF, getrf, LAPACK, lad_kernel_holds_matrix, NULL, no_bytes)                                \
    LIBRARY(LAD_GETRF, getrf, batched, LAPACK, lad_cuda_getrf_accepts_batch, lad_cuda_getrf_prefers_batch)   \
    LIBRARY(LAD_GETRF, getrf, looped, LAPACK, lad_cuda_accepts_matrix, NULL)                                 \
    KERNEL(LAD_LASWP, laswp, LAPACK, NULL, NULL, lad_kernel_laswp_bytes)                                     \
    LIBRARY(LAD_GEQRF, geqrf, batched, LAPACK, lad_cuda_accepts_matrix, lad_cuda_geqrf_prefers_batch)        \
    LIBRARY(LAD_GEQRF, geqrf, looped, LAPACK, lad_cuda_accepts_matrix, NULL)                                 \
    KERNEL(LAD_ORGQR, orgqr, LAPACK, NULL, lad_cuda_prefers_reflector_kernel, lad_kernel_orgqr_bytes)        \
    LIBRARY(LAD_ORGQR, orgqr, looped, LAPACK, lad_cuda_accepts_matrix, NULL)                                 \
    KERNEL(LAD_ORMQR, ormqr, LAPACK, NULL, lad_cuda_prefers_reflector_kernel, no_bytes)                      \
    LIBRARY(LAD_ORMQR, ormqr, looped, LAPACK, lad_cuda_ormqr_accepts_loop, NULL)                             \
    LIBRARY(LAD_SYEVD, syevd, batched, LAPACK, lad_cuda_accepts_square, lad_cuda_syevd_prefers_batch)        \
    LIBRARY(LAD_SYEVD, syevd, looped, LAPACK, lad_cuda_accepts_square, NULL)                                 \
    LIBRARY(LAD_GEEV, geev, looped, LAPACK, lad_cuda_accepts_square, NULL)                                   \
    LIBRARY(LAD_GESVD, gesvd, batched, LAPACK, lad_cuda_gesvd_accepts_batch, NULL)                           \
    LIBRARY(LAD_GESVD, gesvd, looped, LAPACK, lad_cuda_gesvd_accepts_loop, NULL)                             \
    KERNEL(LAD_SCREEN, screen, LAPACK, NULL, NULL, no_bytes)                                                 \
    KERNEL(LAD_SCREEN_DIAGONAL, screen_diagonal, LAPACK, NULL, NULL, no_bytes)                               \
    KERNEL(LAD_REPLACE, replace, LAPACK, NULL, NULL, no_bytes)                                               \
    KERNEL(LAD_TRANSPOSE, transpose, LAPACK, NULL, NULL, no_bytes)                                           \
    KERNEL(LAD_LOGDET, logdet, LAPACK, NULL, NULL, no_bytes)                                                 \
    KERNEL(LAD_SQDIST, sqdist, LAD_DTYPES_REAL, NULL, NULL, no_bytes)                                        \
    KERNEL(LAD_MAP, map, LAD_DTYPES_ALL, NULL, NULL, no_bytes)                                               \
    KERNEL(LAD_REDUCE, reduce, LAPACK, NULL, NULL, lad_kernel_reduce_bytes)                                  \
    KERNEL(LAD_RANDOM, random, LAPACK, NULL, NULL, no_bytes)                                                 \
    KERNEL(LAD_CHECK_INDICES, check_indices, LAD_DTYPES_INDEX, NULL, NULL, no_bytes)                         \
    KERNEL(LAD_SCATTER, scatter, LAD_DTYPES_ALL, NULL, NULL, lad_kernel_scatter_bytes)                       \
    KERNEL(LAD_COUNT_NONZERO, count_nonzero, LAD_DTYPES_ALL, NULL, NULL, no_bytes)                           \
    KERNEL(LAD_GATHER_NONZERO, gather_nonzero, LAD_DTYPES_ALL, NULL, NULL, lad_kernel_gather_nonzero_bytes)
/* clang-format on */

static size_t no_bytes(const lad_call *call)
{
    (void)call;
    return 0;
}

/* Sizes the routine's workspace if `bytes` is given, and else runs it. */
static lad_status perform(lad_cuda_body *body, const char *name, lad_backend_context *context,
                          const lad_call *call, size_t *bytes, lad_error *err)
{
    lad_task task = {
        .name = name,
        .context = context,
        .stream = context->stream,
        .primitive = call->primitive,
        .dtype = call->dtype,
        .args = call->matrix,
        .sizing = bytes != NULL,
        .d_workspace = call->workspace,
        .workspace_bytes = call->workspace_bytes,
        .err = err,
    };
    if (!task.sizing)
        LAD_TRY(lad_cuda_begin_routine(context, err));
    LAD_TRY(body(&task));
    if (bytes)
        *bytes = task.taken_bytes;
    return LAD_OK;
}

static lad_status launch(lad_kernel *kernel, const char *name, lad_backend_context *context,
                         const lad_call *call, lad_error *err)
{
    LAD_TRY(lad_cuda_begin_routine(context, err));
    return lad_cuda_check(kernel(context->stream, call), name, err);
}

#define LIBRARY_ENTRIES(primitive, name, way, ...)                                                           \
    static lad_status size_##name##_##way(lad_backend_context *context, const lad_call *call, size_t *bytes, \
                                          lad_error *err)                                                    \
    {                                                                                                        \
        return perform(lad_cuda_##name##_##way, #name "." #way, context, call, bytes, err);                  \
    }                                                                                                        \
    static lad_status run_##name##_##way(lad_backend_context *context, const lad_call *call, lad_error *err) \
    {                                                                                                        \
        return perform(lad_cuda_##name##_##way, #name "." #way, context, call, NULL, err);                   \
    }

#define KERNEL_ENTRIES(primitive, name, dtypes, accepts, prefers, workspace)                         \
    static lad_status size_##name(lad_backend_context *context, const lad_call *call, size_t *bytes, \
                                  lad_error *err)                                                    \
    {                                                                                                \
        (void)context, (void)err;                                                                    \
        *bytes = workspace(call);                                                                    \
        return LAD_OK;                                                                               \
    }                                                                                                \
    static lad_status run_##name(lad_backend_context *context, const lad_call *call, lad_error *err) \
    {                                                                                                \
        return launch(lad_kernel_##name, #name ".kernel", context, call, err);                       \
    }

#define LIBRARY_ROW(primitive, name, way, dtypes, accepts, prefers) \
    {#name "." #way, primitive, dtypes, accepts, prefers, size_##name##_##way, run_##name##_##way},
#define KERNEL_ROW(primitive, name, dtypes, accepts, prefers, workspace) \
    {#name ".kernel", primitive, dtypes, accepts, prefers, size_##name, run_##name},

ROUTINES(LIBRARY_ENTRIES, KERNEL_ENTRIES)

static const lad_routine routines[] = {ROUTINES(LIBRARY_ROW, KERNEL_ROW)};
_Static_assert(LAD_COUNT_OF(routines) <= LAD_MAX_ROUTINES, "the engine has a switch for each routine");

__attribute__((visibility("default"))) const lad_backend lad_module_backend = {
    .abi_version = LAD_BACKEND_ABI_VERSION,
    .name = "cuda",
    .routines = routines,
    .routine_count = LAD_COUNT_OF(routines),
    .count_devices = lad_cuda_count_devices,
    .open_device = lad_cuda_open_device,
    .close_device = lad_cuda_close_device,
    .open_context = lad_cuda_open_context,
    .close_context = lad_cuda_close_context,
    .allocate = lad_cuda_allocate,
    .free = lad_cuda_free,
    .trim = lad_cuda_trim,
    .upload = lad_cuda_upload,
    .download = lad_cuda_download,
    .finish = lad_cuda_finish,
};
