/* How work is spread over threads. Grids are one-dimensional, sized to the work and capped, and kernels
 * stride over what is left, so no count is too large. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_GRID_CUH
#define LAD_BACKENDS_CUDA_KERNELS_GRID_CUH

#include <lad_launch.h>

#include "backends/cuda/kernels/kernels.h"

#define LAD_DEVICE __device__ __forceinline__
/* For long functions with several callers. */
#define LAD_CALLED inline __device__ __attribute__((noinline))

/* Returns from the calling function if the call, or the launch, fails. */
#define LAD_TRY_CUDA(call)                \
    do {                                  \
        const cudaError_t code_ = (call); \
        if (code_ != cudaSuccess)         \
            return code_;                 \
    } while (0)
/* Launches a kernel, and gives the launch's error. */
#define LAD_ENQUEUE(kernel, shape, stream, ...) \
    (LAD_LAUNCH(kernel, (shape).blocks, (shape).threads, stream, __VA_ARGS__), cudaGetLastError())
#define LAD_TRY_LAUNCH(...) LAD_TRY_CUDA(LAD_ENQUEUE(__VA_ARGS__))

namespace lad
{

constexpr int WARP = 32, BLOCK = 256;
constexpr unsigned WHOLE_WARP = 0xffffffffU;
/* Many times what a GPU runs at once, so that the last wave of blocks is a small part of the time. */
constexpr int64_t MAX_BLOCKS = 16384;

template <class T> __host__ __device__ constexpr T least(T x, T y)
{
    return y < x ? y : x;
}

template <class T> __host__ __device__ constexpr T most(T x, T y)
{
    return x < y ? y : x;
}

template <class T> LAD_DEVICE void exchange(T &x, T &y)
{
    const T held = x;
    x = y;
    y = held;
}

__host__ __device__ constexpr int64_t pieces(int64_t total, int64_t piece)
{
    return (total + piece - 1) / piece;
}

/* The least power of two that reaches `wanted`, or `limit` if that is less. */
inline int power_of_two(int64_t wanted, int limit)
{
    int power = 1;
    while (power < wanted && power < limit)
        power *= 2;
    return power;
}

struct launch_shape {
    unsigned blocks, threads;
};

inline launch_shape blocks_of(int64_t blocks, int threads)
{
    return {(unsigned)least(blocks, MAX_BLOCKS), (unsigned)threads};
}

/* Whole warps. */
inline launch_shape threads_for(int64_t threads)
{
    return blocks_of(pieces(threads, BLOCK), (int)least<int64_t>(pieces(threads, WARP) * WARP, BLOCK));
}

template <class Visit> LAD_DEVICE void for_each(int64_t count, Visit visit)
{
    const int64_t step = (int64_t)gridDim.x * blockDim.x;
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step)
        visit(i);
}

/* A thread loads DEPTH elements before it uses any: one load a thread leaves memory half idle.
 * Launch pieces(count, DEPTH) threads. */
template <int DEPTH, class Load, class Use> LAD_DEVICE void for_each_loaded(int64_t count, Load load, Use use)
{
    const int64_t span = (int64_t)blockDim.x * DEPTH;
    for (int64_t first = blockIdx.x * span + threadIdx.x; first < count; first += gridDim.x * span) {
        decltype(load(first)) loaded[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + (int64_t)i * blockDim.x < count)
                loaded[i] = load(first + (int64_t)i * blockDim.x);
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + (int64_t)i * blockDim.x < count)
                use(loaded[i]);
    }
}

/* Divides by a multiplication where both numbers fit in 31 bits (Granlund and Montgomery, 1994). */
struct divisor {
    int64_t value;
    uint32_t magic, shift;

    /* Leaves the quotient in n. */
    LAD_DEVICE int64_t take_remainder(int64_t &n) const
    {
        if ((n | value) >> 31) {
            const int64_t whole = n;
            n = (int64_t)((uint64_t)whole / (uint64_t)value);
            return whole - n * value;
        }
        const uint32_t whole = (uint32_t)n,
                       quotient = ((uint32_t)((uint64_t)whole * magic >> 32) + whole) >> shift;
        n = quotient;
        return whole - quotient * (uint32_t)value;
    }
};

inline divisor divisor_of(int64_t value)
{
    if (value >> 31)
        return {value, 0, 0};
    uint32_t shift = 0;
    while ((INT64_C(1) << shift) < value)
        shift++;
    return {value, (uint32_t)((((INT64_C(1) << shift) - value) << 32) / value + 1), shift};
}

/* Turns a flat index, last dimension fastest, into an offset in each of N strided tensors. */
template <int N> struct indexer {
    int rank;
    int64_t count;
    divisor shape[LAD_MAX_RANK];
    int64_t stride[LAD_MAX_RANK][N];

    LAD_DEVICE void locate(int64_t index, int64_t (&offset)[N]) const
    {
        for (int t = 0; t < N; t++)
            offset[t] = 0;
#pragma unroll 1
        for (int d = rank - 1; d > 0; d--) {
            const int64_t coordinate = shape[d].take_remainder(index);
            for (int t = 0; t < N; t++)
                offset[t] += coordinate * stride[d][t];
        }
        for (int t = 0; t < N; t++)
            offset[t] += index * stride[0][t];
    }

    /* Likewise for several indices in one more tensor of that shape. It adds to `offset`. */
    template <int M>
    LAD_DEVICE void add_offsets(const int64_t (&indices)[M], const int64_t (&steps)[LAD_MAX_RANK],
                                int64_t (&offset)[M]) const
    {
        int64_t rest[M];
        for (int i = 0; i < M; i++)
            rest[i] = indices[i];
#pragma unroll 1
        for (int d = rank - 1; d > 0; d--)
#pragma unroll
            for (int i = 0; i < M; i++)
                offset[i] += shape[d].take_remainder(rest[i]) * steps[d];
        for (int i = 0; i < M; i++)
            offset[i] += rest[i] * steps[0];
    }
};

template <int N> indexer<N> indexer_of(int rank, const int64_t *shape, const int64_t *const (&strides)[N])
{
    indexer<N> x = {};
    x.rank = rank;
    x.count = 1;
    for (int d = 0; d < rank; d++) {
        x.count *= shape[d];
        x.shape[d] = divisor_of(shape[d]);
        for (int t = 0; t < N; t++)
            x.stride[d][t] = strides[t][d];
    }
    return x;
}

struct cell {
    int64_t matrix, row, column;
};

/* The cells of a batch of matrices, in the order of packed storage. */
struct cells {
    int64_t count;
    divisor rows, columns;

    LAD_DEVICE cell at(int64_t index) const
    {
        const int64_t row = rows.take_remainder(index), column = columns.take_remainder(index);
        return {index, row, column};
    }
};

inline cells cells_of(int64_t matrices, int64_t rows, int64_t columns)
{
    return {matrices * rows * columns, divisor_of(rows), divisor_of(columns)};
}

template <class T> LAD_DEVICE T &element(const lad_matrices &x, int64_t matrix, int64_t row, int64_t column)
{
    return static_cast<T *>(x.data)[matrix * x.stride + column * x.ld + row];
}

/* For work that most matrices do not need: a thread has a share of one matrix, and decides once. */
struct shares {
    int64_t count, elements;
    divisor per_matrix;

    /* visit(matrix, first, step) covers the matrix's elements first, first + step, ... */
    template <class Visit> LAD_DEVICE void for_each_one(Visit visit) const
    {
        for_each(count, [&](int64_t matrix) {
            const int64_t first = per_matrix.take_remainder(matrix);
            visit(matrix, first, per_matrix.value);
        });
    }
};

inline shares shares_of(int64_t matrices, int64_t elements)
{
    const int64_t per_matrix = pieces(elements, 32);
    return {matrices * per_matrix, elements, divisor_of(per_matrix)};
}

/* A team of neighbouring threads of one warp for each of `count` items. */
struct teams {
    int64_t count;
    int threads;

    launch_shape shape() const
    {
        return threads_for(count * threads);
    }

    /* visit(item, thread, is_active). Teams past the end repeat the last item, since a shuffle takes the
     * whole warp; they must not write. */
    template <class Visit> LAD_DEVICE void for_each_one(Visit visit) const
    {
        const int per_block = (int)blockDim.x / threads, team = (int)threadIdx.x / threads;
        for (int64_t first = (int64_t)blockIdx.x * per_block; first < count;
             first += (int64_t)gridDim.x * per_block)
            visit(least(first + team, count - 1), (int)threadIdx.x % threads, first + team < count);
    }
};

/* About eight of an item's `length` steps for each thread. */
inline teams teams_of(int64_t count, int64_t length)
{
    return {count, power_of_two(pieces(length, 8), WARP)};
}

template <class T> LAD_DEVICE T from_partner(T value, int distance)
{
    return __shfl_xor_sync(WHOLE_WARP, value, distance);
}

/* Every thread of the team gets the result. */
template <class T, class Combine> LAD_DEVICE T across_team(int threads, T value, Combine combine)
{
    for (int distance = threads / 2; distance > 0; distance /= 2)
        value = combine(value, from_partner(value, distance));
    return value;
}

template <class T> LAD_DEVICE T team_sum(int threads, T value)
{
    return across_team(threads, value, [](T x, T y) { return x + y; });
}

} // namespace lad

#endif
