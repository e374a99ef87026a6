/* The runtime's devices, versions and errors. */
#include "tests/sim/core/calls.h"
#include "tests/sim/core/cards.h"

#include <cuda_runtime_api.h>
#include <stdio.h>

/* A failing call leaves the count unwritten. */
cudaError_t cudaGetDeviceCount(int *count)
{
    SIM_CALL();
    if (sim_machine.driver_version && sim_machine.driver_version / 1000 < CUDART_VERSION / 1000)
        return sim_error(cudaErrorInsufficientDriver);
    if (sim_machine.device_count == 0)
        return sim_error(cudaErrorNoDevice);
    *count = sim_machine.device_count;
    return cudaSuccess;
}

static int check_ordinal(int device)
{
    return device >= 0 && device < sim_machine.device_count ? 0 : sim_error(cudaErrorInvalidDevice);
}

static bool was_reset[SIM_MAX_DEVICES];

/* Stricter than CUDA: the card may never be selected again. */
cudaError_t cudaDeviceReset(void)
{
    SIM_CALL();
    was_reset[sim_current_device] = true;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    SIM_CALL();
    SIM_TRY(check_ordinal(device));
    SIM_REQUIRE(!was_reset[device], "the device has been reset");
    const int code = sim_card_error(device, __func__);
    if (code)
        return sim_error(code);
    sim_current_device = device;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    SIM_CALL();
    SIM_TRY(check_ordinal(device));
    *prop = (struct cudaDeviceProp){
        .totalGlobalMem = sim_machine.device_bytes,
        .major = sim_card_is(device, "too_old") ? 6 : 9,
        .multiProcessorCount = 4,
        .warpSize = 32,
        .maxThreadsPerBlock = 1024,
        .memoryPoolsSupported = !sim_card_is(device, "no_pools"),
    };
    snprintf(prop->name, sizeof prop->name, "Simulated CUDA device %d (%s)", device, sim_card_model(device));
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    SIM_CALL();
    SIM_REQUIRE(func, "there is no kernel");
    *attr = (struct cudaFuncAttributes){.maxThreadsPerBlock = 1024};
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    SIM_CALL();
    *driverVersion = sim_machine.driver_version ? sim_machine.driver_version : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    SIM_CALL();
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    sim_lock();
    const int code = sim_sticky_error ? sim_sticky_error : sim_last_error;
    sim_last_error = 0;
    sim_unlock();
    return code;
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    default:
        return "a simulated error";
    }
}
