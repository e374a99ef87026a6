/* The module's one export, and its table of routines, made from their list. */
#include "backends/cuda/cost.h"
#include "backends/cuda/registry.h"
#include "backends/cuda/routines.h"
#include "backends/cuda_routines.h"

#define LAPACK LAD_DTYPES_LAPACK
#define DOUBLE (LAD_DTYPE_BIT(LAD_F64) | LAD_DTYPE_BIT(LAD_C128))
#define FLOATING (LAD_DTYPES_LAPACK | LAD_DTYPES_HALF)

static size_t no_bytes(const lad_call *call)
{
    (void)call;
    return 0;
}

/* Sizes the routine's workspace if `bytes` is given, and else runs it. */
static lad_status size_or_run(lad_cuda_body *body, const char *name, lad_backend_context *context,
                              const lad_call *call, size_t *bytes, lad_error *err)
{
    lad_library_call library_call = {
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
    if (!library_call.sizing)
        LAD_TRY(lad_cuda_begin_routine(context, err));
    LAD_TRY(body(&library_call));
    if (bytes)
        *bytes = library_call.taken_bytes;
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
        return size_or_run(lad_cuda_##name##_##way, #name "." #way, context, call, bytes, err);              \
    }                                                                                                        \
    static lad_status run_##name##_##way(lad_backend_context *context, const lad_call *call, lad_error *err) \
    {                                                                                                        \
        return size_or_run(lad_cuda_##name##_##way, #name "." #way, context, call, NULL, err);               \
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

#define LIBRARY_ROW(primitive, name, way, dtypes, accepts, prefers)            \
    {#name "." #way,      primitive,          dtypes,        accepts, prefers, \
     size_##name##_##way, run_##name##_##way, lad_cuda_cost, NULL},
#define KERNEL_ROW(primitive, name, dtypes, accepts, prefers, workspace) \
    {#name ".kernel", primitive, dtypes, accepts, prefers, size_##name, run_##name, lad_cuda_cost, NULL},

ROUTINES(LIBRARY_ENTRIES, KERNEL_ENTRIES)

static const lad_routine routines[] = {ROUTINES(LIBRARY_ROW, KERNEL_ROW)};

__attribute__((visibility("default"))) const lad_backend lad_module_backend = {
    .abi_version = LAD_BACKEND_ABI_VERSION,
    .name = "cuda",
    .routines = routines,
    .routine_count = LAD_COUNT_OF(routines),
    .count_devices = lad_cuda_count_devices,
    .open_device = lad_cuda_open_device,
    .close_device = lad_cuda_close_device,
    .release_device = lad_cuda_release_device,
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
