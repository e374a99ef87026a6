/* Lets the host's C++ compiler build kernels, which then run on the simulated CUDA. */
#ifndef LAD_LAUNCH_H
#define LAD_LAUNCH_H

#include "tests/sim/launch/simcuda_kernel.h"

#include <math.h>
#include <string.h>
#include <type_traits>

/* Only one block runs at a time. Like the real thing, it finds what the one before left there. */
#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)

static constexpr int warpSize = SIMCUDA_WARP;

inline void __syncthreads(int line = __builtin_LINE())
{
    simcuda_barrier(0, line);
}

inline int __syncthreads_or(int predicate, int line = __builtin_LINE())
{
    return simcuda_barrier(predicate, line) != 0;
}

inline void __syncwarp(unsigned mask = ~0U)
{
    simcuda_shuffle(mask, 0, simcuda_lane());
}

namespace simcuda
{

/* `source` counts within a group of `width` lanes. A lane that names one outside it gets its own value. */
template <typename T> T shuffle(unsigned mask, T value, int source, int width)
{
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(uint64_t), "only numbers are shuffled");
    const int lane = simcuda_lane();
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = simcuda_shuffle(mask, bits, source < width ? lane - lane % width + source : lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Threads take turns only at barriers, so a plain update is atomic. */
template <typename T> T exchange(T *address, T value)
{
    const T old = *address;
    *address = value;
    return old;
}

/* Keeps an argument out of the deduction of T. */
template <typename T> using same = std::enable_if_t<true, T>;

/* Collects what could be pointers: each word of a struct, once its padding is cleared. Large structs are left
 * out, since GCC 12 misplaces the padding that follows a long array of structs. */
template <typename T> void collect_words([[maybe_unused]] T argument, [[maybe_unused]] void **&end)
{
    if constexpr (std::is_pointer_v<T>) {
        *end++ = const_cast<void *>(static_cast<const void *>(argument));
    } else if constexpr (std::is_class_v<T> && alignof(T) >= alignof(void *) && sizeof(T) <= 256) {
#if __has_builtin(__builtin_clear_padding)
        __builtin_clear_padding(&argument);
        memcpy(end, &argument, sizeof argument);
        end += sizeof argument / sizeof(void *);
#endif
    }
}

template <typename Call, typename... Args>
void launch(const char *name, Call call, dim3 grid, dim3 block, cudaStream_t stream, Args... args)
{
    const auto closure = [=] { call(args...); };
    using Closure = decltype(closure);
    constexpr size_t bytes = sizeof closure;
    static_assert(std::is_trivially_copyable_v<Closure> && bytes <= 32764,
                  "a kernel's arguments are copied byte by byte, and are limited in size");
    void *words[bytes / sizeof(void *) + 1] = {}, **end = words;
    (collect_words(args, end), ...);
    const simcuda_kernel kernel = {name, grid, block,
                                   [](const void *copy) { (*static_cast<const Closure *>(copy))(); }};
    simcuda_launch(&kernel, stream, &closure, bytes, words, static_cast<size_t>(end - words));
}

} // namespace simcuda

template <typename T> T __shfl_sync(unsigned mask, T value, int source, int width = warpSize)
{
    return simcuda::shuffle(mask, value, source & (width - 1), width);
}

template <typename T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize)
{
    return simcuda::shuffle(mask, value, simcuda_lane() % width + static_cast<int>(delta), width);
}

/* A lane may read from an earlier group, but not from a later one. */
template <typename T> T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize)
{
    const int lane = simcuda_lane();
    return simcuda::shuffle(mask, value, ((lane ^ lane_mask) % warpSize) - (lane - lane % width), width);
}

inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

/* The volatile product cannot be fused with a sum. */
inline float __fmul_rn(float x, float y)
{
    const volatile float product = x * y;
    return product;
}

inline double __dmul_rn(double x, double y)
{
    const volatile double product = x * y;
    return product;
}

template <typename T> T atomicExch(T *address, simcuda::same<T> value)
{
    return simcuda::exchange(address, value);
}

template <typename T> T atomicAdd(T *address, simcuda::same<T> value)
{
    return simcuda::exchange<T>(address, *address + value);
}

template <typename T> T atomicMin(T *address, simcuda::same<T> value)
{
    return simcuda::exchange(address, value < *address ? value : *address);
}

template <typename T> T atomicMax(T *address, simcuda::same<T> value)
{
    return simcuda::exchange(address, value > *address ? value : *address);
}

template <typename T> T atomicCAS(T *address, simcuda::same<T> expected, simcuda::same<T> value)
{
    return simcuda::exchange(address, *address == expected ? value : *address);
}

/* As with <<< >>>, an error is left for cudaGetLastError. */
#define LAD_LAUNCH(kernel, grid, block, stream, ...) \
    simcuda::launch(                                 \
        #kernel, [=](const auto &...copies) { kernel(copies...); }, grid, block, stream, __VA_ARGS__)

#endif
