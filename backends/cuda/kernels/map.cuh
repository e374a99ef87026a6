/* The kernels that every MAP shares, but for a transposing copy.
 *
 * An operation has INPUTS inputs, and says in DEPTH how many elements a thread loads at once. It gives
 * load(offsets of the inputs), and store(offset in the output, what was loaded). */
#ifndef LAD_BACKENDS_CUDA_KERNELS_MAP_CUH
#define LAD_BACKENDS_CUDA_KERNELS_MAP_CUH

#include "backends/cuda/kernels/scalars.cuh"

namespace lad
{

/* The functions that need no arithmetic: COPY and WHERE; and CAST. */
cudaError_t map_moves(cudaStream_t stream, lad_dtype dtype, const lad_map_args &args);
cudaError_t map_cast(cudaStream_t stream, lad_dtype dtype, const lad_map_args &args);

/* The dimension along which an input runs across the output, so that the map is best made in tiles; or -1. */
int crossing_dimension(const lad_map_args &args);
/* Such a copy. It may conjugate complex elements on the way. */
cudaError_t map_transposing(cudaStream_t stream, size_t element_bytes, const lad_map_args &args,
                            bool conjugates);

template <class T> struct input {
    const T *data;
    T constant;

    LAD_DEVICE T at(int64_t offset) const
    {
        return data ? data[offset] : constant;
    }
};

/* An input that the function does not have is a constant. */
template <class T> input<T> input_of(const lad_map_args &args, int which)
{
    input<T> x = {};
    if (which < args.input_count) {
        x.data = static_cast<const T *>(args.in[which].data);
        memcpy(&x.constant, args.in[which].constant, sizeof x.constant);
    }
    return x;
}

template <class T> struct pair {
    T x, y;
};

template <class Operation>
__global__ void __launch_bounds__(BLOCK) map_kernel(Operation operation, indexer<Operation::INPUTS + 1> index)
{
    struct loaded {
        int64_t offset;
        decltype(operation.load(nullptr)) value;
    };
    for_each_loaded<Operation::DEPTH>(
        index.count,
        [&](int64_t i) {
            int64_t offsets[Operation::INPUTS + 1];
            index.locate(i, offsets);
            return loaded{offsets[0], operation.load(offsets + 1)};
        },
        [&](const loaded &x) { operation.store(x.offset, x.value); });
}

/* Of the output, and then of N - 1 inputs. */
template <int N> struct map_strides {
    const int64_t *of[N];

    explicit map_strides(const lad_map_args &args) : of{args.out.stride}
    {
        static const int64_t unmoving[LAD_MAX_RANK] = {};
        for (int i = 0; i < N - 1; i++)
            of[i + 1] = i < args.input_count && args.in[i].data ? args.in[i].stride : unmoving;
    }
};

template <class Operation>
cudaError_t launch_map(cudaStream_t stream, const lad_map_args &args, const Operation &operation)
{
    const auto index = indexer_of(args.rank, args.shape, map_strides<Operation::INPUTS + 1>(args).of);
    return LAD_ENQUEUE(map_kernel<Operation>, threads_for(pieces(index.count, Operation::DEPTH)), stream,
                       operation, index);
}

constexpr int MAP_TILE = 32;

/* Square tiles over N tensors. An input runs fastest along p, and the output along q. */
template <int N> struct tiling {
    indexer<N> outer;
    cells tiles;
    int64_t p_extent, q_extent, p_stride[N], q_stride[N];

    struct corner {
        int64_t p_left, q_left, offset[N];
    };

    LAD_DEVICE corner corner_of(int64_t tile) const
    {
        const cell at = tiles.at(tile);
        const int64_t q = at.row * MAP_TILE, p = at.column * MAP_TILE;
        corner found = {p_extent - p, q_extent - q, {}};
        outer.locate(at.matrix, found.offset);
        for (int t = 0; t < N; t++)
            found.offset[t] = offset(found, t, p, q);
        return found;
    }

    LAD_DEVICE int64_t offset(const corner &from, int tensor, int64_t p, int64_t q) const
    {
        return from.offset[tensor] + p * p_stride[tensor] + q * q_stride[tensor];
    }
};

template <int N> tiling<N> tiling_of(const lad_map_args &args)
{
    const int p = crossing_dimension(args), q = args.rank - 1;
    const map_strides<N> strides(args);
    int64_t outer_shape[LAD_MAX_RANK];
    for (int d = 0; d < q; d++)
        outer_shape[d] = d == p ? 1 : args.shape[d];
    tiling<N> t = {indexer_of(q, outer_shape, strides.of), {}, args.shape[p], args.shape[q], {}, {}};
    t.tiles = cells_of(t.outer.count, pieces(t.q_extent, MAP_TILE), pieces(t.p_extent, MAP_TILE));
    for (int i = 0; i < N; i++) {
        t.p_stride[i] = strides.of[i][p];
        t.q_stride[i] = strides.of[i][q];
    }
    return t;
}

/* For operands that lie across one another. A warp has a patch of 4 by 8, which is whole sectors of memory
 * whichever way an operand runs, and the block's patches make a tile. */
template <class Operation>
__global__ void __launch_bounds__(BLOCK)
    tiled_map_kernel(Operation operation, tiling<Operation::INPUTS + 1> t)
{
    constexpr int WIDTH = BLOCK / MAP_TILE, DEPTH = MAP_TILE / WIDTH;
    const int p = (int)threadIdx.x / WIDTH, first_q = (int)threadIdx.x % WIDTH;
    for (int64_t tile = blockIdx.x; tile < t.tiles.count; tile += gridDim.x) {
        const auto corner = t.corner_of(tile);
        const int q_end = p < corner.p_left ? (int)least<int64_t>(corner.q_left, MAP_TILE) : 0;
        decltype(operation.load(nullptr)) loaded[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            int64_t offsets[Operation::INPUTS];
            for (int input = 0; input < Operation::INPUTS; input++)
                offsets[input] = t.offset(corner, input + 1, p, first_q + i * WIDTH);
            if (first_q + i * WIDTH < q_end)
                loaded[i] = operation.load(offsets);
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first_q + i * WIDTH < q_end)
                operation.store(t.offset(corner, 0, p, first_q + i * WIDTH), loaded[i]);
    }
}

template <class Operation>
cudaError_t launch_tiled_map(cudaStream_t stream, const lad_map_args &args, const Operation &operation)
{
    const auto t = tiling_of<Operation::INPUTS + 1>(args);
    return LAD_ENQUEUE(tiled_map_kernel<Operation>, blocks_of(t.tiles.count, BLOCK), stream, operation, t);
}

} // namespace lad

#endif
