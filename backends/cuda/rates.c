#include "backends/cuda/cost.h"

#include "protocol/status.h"

#include <cuda_runtime_api.h>

/* Multiply-adds of one multiprocessor in one cycle. A row holds up to the next one's compute capability. */
static const struct generation {
    int capability; /* 86 is 8.6 */
    int f32, half_tensor;
    int f64_tensor_gain; /* of its tensor cores over its f64 units */
    int usual_f64_ratio;
} generations[] = {
    {0, 64, 512, 1, 2},      /* V100 */
    {75, 64, 512, 1, 32},    /* T4, RTX 20 */
    {80, 64, 1024, 2, 2},    /* A100 */
    {86, 128, 512, 1, 64},   /* A10, L4, L40, RTX 30 and 40 */
    {90, 128, 2048, 2, 2},   /* H100, H200 */
    {100, 128, 4096, 1, 2},  /* B200 */
    {103, 128, 4096, 1, 64}, /* B300 */
    {110, 128, 512, 1, 64},  /* RTX 50, RTX PRO */
};

static int attribute(int ordinal, enum cudaDeviceAttr which, int otherwise)
{
    int value = 0;
    if (cudaDeviceGetAttribute(&value, which, ordinal) != cudaSuccess)
        cudaGetLastError();
    return value > 0 ? value : otherwise;
}

lad_rates lad_cuda_rates(int ordinal)
{
    const int capability = 10 * attribute(ordinal, cudaDevAttrComputeCapabilityMajor, 7) +
                           attribute(ordinal, cudaDevAttrComputeCapabilityMinor, 0);
    const struct generation *kind = &generations[LAD_COUNT_OF(generations) - 1];
    while (kind->capability > capability)
        kind--;
    const int processors = attribute(ordinal, cudaDevAttrMultiProcessorCount, 40);
    const int ratio = attribute(ordinal, cudaDevAttrSingleToDoublePrecisionPerfRatio, kind->usual_f64_ratio);
    /* Clocks are in kHz. A multiply-add is two flops, and the memory transfers twice in a cycle. */
    const double flops_per_unit = 2e-6 * attribute(ordinal, cudaDevAttrClockRate, 1500000) * processors;
    const double transfers_per_ns = 2e-6 * attribute(ordinal, cudaDevAttrMemoryClockRate, 5000000);
    const double f32 = flops_per_unit * kind->f32, f64 = f32 / ratio;
    return (lad_rates){
        .processors = processors,
        .half = {f32, flops_per_unit * kind->half_tensor},
        .f32 = {f32, f32},
        .f64 = {f64, f64 * kind->f64_tensor_gain},
        .bytes_per_ns = transfers_per_ns * attribute(ordinal, cudaDevAttrGlobalMemoryBusWidth, 256) / 8,
    };
}
