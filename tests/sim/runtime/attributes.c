/* The attributes of each simulated card, which are those of the model that LADSIM_MODELS names for it. */
#include "tests/sim/core/calls.h"
#include "tests/sim/core/cards.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

/* From NVIDIA's data sheets, but for the last. Clocks are in kHz. */
static const struct model {
    const char *name;
    int major, minor, processors, clock, f64_ratio, memory_clock, bus_bits;
} models[] = {
    {"H100", 9, 0, 132, 1980000, 2, 2619000, 5120},   {"A100", 8, 0, 108, 1410000, 2, 1593000, 5120},
    {"V100", 7, 0, 80, 1530000, 2, 877000, 4096},     {"RTX4090", 8, 9, 128, 2520000, 64, 10501000, 384},
    {"RTX3090", 8, 6, 82, 1695000, 64, 9751000, 384}, {"L4", 8, 9, 58, 2040000, 64, 6251000, 192},
    {"T4", 7, 5, 40, 1590000, 32, 5001000, 256},      {"slow", 8, 9, 1, 100000, 64, 6251000, 192},
};

/* The list's last name stands for the cards after it too. */
static const struct model *model_of(int device)
{
    const char *name = getenv("LADSIM_MODELS");
    if (!name)
        return &models[0];
    for (; device > 0 && strchr(name, ','); device--)
        name = strchr(name, ',') + 1;
    const size_t length = strcspn(name, ",");
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if (strlen(models[i].name) == length && strncmp(models[i].name, name, length) == 0)
            return &models[i];
    sim_fatal("LADSIM_MODELS: there is no model \"%.*s\"", (int)length, name);
}

const char *sim_card_model(int device)
{
    return model_of(device)->name;
}

/* -1 for one that is not simulated. */
static int value_of(const struct model *model, enum cudaDeviceAttr attr)
{
    switch (attr) {
    case cudaDevAttrComputeCapabilityMajor:
        return model->major;
    case cudaDevAttrComputeCapabilityMinor:
        return model->minor;
    case cudaDevAttrMultiProcessorCount:
        return model->processors;
    case cudaDevAttrClockRate:
        return model->clock;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio:
        return model->f64_ratio;
    case cudaDevAttrMemoryClockRate:
        return model->memory_clock;
    case cudaDevAttrGlobalMemoryBusWidth:
        return model->bus_bits;
    default:
        return -1;
    }
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    SIM_CALL();
    if (device < 0 || device >= sim_machine.device_count)
        return sim_error(cudaErrorInvalidDevice);
    const int known = value_of(model_of(device), attr);
    SIM_REQUIRE(known >= 0, "attribute %d is not simulated", (int)attr);
    *value = known;
    return cudaSuccess;
}
