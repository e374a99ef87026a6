#include "backends/cuda/errors.h"

#include <stdbool.h>

/* After one of these, every call on the GPU fails until the process ends. One that has left the bus gives
 * cudaErrorUnknown. */
static bool is_sticky(cudaError_t code)
{
    switch (code) {
    case cudaErrorECCUncorrectable:
    case cudaErrorContained:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorTensorMemoryLeak:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorContextIsDestroyed:
    case cudaErrorUnknown:
        return true;
    default:
        return false;
    }
}

/* What an administrator can do about it, as the end of a message. */
static const char *advice(cudaError_t code)
{
    switch (code) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
        return "; update the driver, or build linalgd with an older CUDA toolkit";
    case cudaErrorUnsupportedPtxVersion:
        return "; update the driver, or build linalgd on this box";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
        return "; build linalgd with this GPU in CMAKE_CUDA_ARCHITECTURES";
    case cudaErrorInitializationError:
        return "; see that nvidia-smi works, and that this account may open /dev/nvidia*";
    case cudaErrorStubLibrary:
        return "; take the toolkit's stubs folder off the library path";
    case cudaErrorDevicesUnavailable:
        return "; if its compute mode is prohibited or exclusive, run nvidia-smi -c DEFAULT";
    case cudaErrorSystemNotReady:
        return "; start nvidia-fabricmanager, then restart linalgd";
    case cudaErrorSystemDriverMismatch:
        return "; the loaded driver is not the installed one, so reboot";
    case cudaErrorCompatNotSupportedOnDevice:
        return "; remove the cuda-compat package, or update the driver";
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorUnknown:
        return "; look for Xid in the kernel's log";
    default:
        return "";
    }
}

lad_status lad_cuda_check(cudaError_t code, const char *what, lad_error *err)
{
    if (code == cudaSuccess)
        return LAD_OK;
    cudaGetLastError();
    const lad_status status = is_sticky(code)                     ? LAD_DEVICE_LOST
                              : code == cudaErrorMemoryAllocation ? LAD_QUOTA_EXCEEDED
                                                                  : LAD_INTERNAL;
    return LAD_FAIL(err, status, "%s: %s (CUDA error %d)%s", what, cudaGetErrorString(code), (int)code,
                    advice(code));
}

typedef enum cuda_library { BLAS, SOLVER } cuda_library;

static const char *describe_status(cuda_library library, int code)
{
    static const struct {
        int codes[2];
        const char *text;
    } statuses[] = {
        {{CUBLAS_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_NOT_INITIALIZED}, " (not initialized)"},
        {{CUBLAS_STATUS_INVALID_VALUE, CUSOLVER_STATUS_INVALID_VALUE}, " (invalid value)"},
        {{CUBLAS_STATUS_ARCH_MISMATCH, CUSOLVER_STATUS_ARCH_MISMATCH}, " (architecture mismatch)"},
        {{CUBLAS_STATUS_EXECUTION_FAILED, CUSOLVER_STATUS_EXECUTION_FAILED}, " (execution failed)"},
        {{CUBLAS_STATUS_INTERNAL_ERROR, CUSOLVER_STATUS_INTERNAL_ERROR}, " (internal error)"},
        {{CUBLAS_STATUS_NOT_SUPPORTED, CUSOLVER_STATUS_NOT_SUPPORTED}, " (not supported)"},
    };
    for (size_t i = 0; i < LAD_COUNT_OF(statuses); i++)
        if (statuses[i].codes[library] == code)
            return statuses[i].text;
    return "";
}

static lad_status library_failed(cuda_library library, int code, bool out_of_memory, cudaStream_t stream,
                                 const char *what, lad_error *err)
{
    const char *name = library == BLAS ? "cuBLAS" : "cuSOLVER";
    cudaGetLastError();
    if (lad_cuda_check(cudaStreamSynchronize(stream), what, err) == LAD_DEVICE_LOST)
        return LAD_DEVICE_LOST;
    if (out_of_memory)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "%s: %s is out of memory", what, name);
    return LAD_FAIL(err, LAD_INTERNAL, "%s: %s failed with status %d%s", what, name, code,
                    describe_status(library, code));
}

lad_status lad_cuda_check_blas(cublasStatus_t code, cudaStream_t stream, const char *what, lad_error *err)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return LAD_OK;
    return library_failed(BLAS, (int)code, code == CUBLAS_STATUS_ALLOC_FAILED, stream, what, err);
}

lad_status lad_cuda_check_solver(cusolverStatus_t code, cudaStream_t stream, const char *what, lad_error *err)
{
    if (code == CUSOLVER_STATUS_SUCCESS)
        return LAD_OK;
    return library_failed(SOLVER, (int)code, code == CUSOLVER_STATUS_ALLOC_FAILED, stream, what, err);
}
