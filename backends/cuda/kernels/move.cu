/* The kernels that move elements without reading them as numbers, and so go by their size. */
#include "backends/cuda/kernels/map.cuh"

using namespace lad;

namespace
{

template <class W> struct copy {
    static constexpr int INPUTS = 1, DEPTH = 4;
    W *out;
    input<W> x;

    LAD_DEVICE W load(const int64_t *offsets) const
    {
        return x.at(offsets[0]);
    }

    LAD_DEVICE void store(int64_t offset, W value) const
    {
        out[offset] = value;
    }
};

template <class W> struct where {
    static constexpr int INPUTS = 3, DEPTH = 2;
    W *out;
    input<uint8_t> mask;
    input<W> x, y;

    LAD_DEVICE W load(const int64_t *offsets) const
    {
        const W a = x.at(offsets[1]), b = y.at(offsets[2]);
        return mask.at(offsets[0]) ? a : b;
    }

    LAD_DEVICE void store(int64_t offset, W value) const
    {
        out[offset] = value;
    }
};

bool comes_in_pairs(const lad_strided &x, int rank, size_t bytes)
{
    if (!x.data)
        return true;
    int64_t outer_strides = 0;
    for (int d = 0; d < rank - 1; d++)
        outer_strides |= x.stride[d];
    return x.stride[rank - 1] == 1 && outer_strides % 2 == 0 && (uintptr_t)x.data % (2 * bytes) == 0;
}

/* Joins neighbouring elements of a copy into words of up to 16 bytes, and gives their size. */
size_t widen(lad_map_args &args, size_t bytes)
{
    int64_t &length = args.shape[args.rank - 1];
    while (bytes < sizeof(word128) && length % 2 == 0 && comes_in_pairs(args.out, args.rank, bytes) &&
           comes_in_pairs(args.in[0], args.rank, bytes)) {
        for (int d = 0; d < args.rank - 1; d++) {
            args.out.stride[d] /= 2;
            args.in[0].stride[d] /= 2;
        }
        memcpy(reinterpret_cast<char *>(args.in[0].constant) + bytes, args.in[0].constant, bytes);
        length /= 2;
        bytes *= 2;
    }
    return bytes;
}

/* A tile goes through shared memory, so that a warp reads neighbours and writes neighbours. Its extra column
 * spreads a row over the banks. */
constexpr int TILE = MAP_TILE, TILE_ROWS_AT_ONCE = BLOCK / TILE, MIN_TILED_EXTENT = 16;

template <class W> using tile = W[TILE][TILE + 1];

/* visit(along, across) for this thread's part of a tile. A warp runs along. */
template <class Visit> LAD_DEVICE void for_each_in_tile(int64_t along_left, int64_t across_left, Visit visit)
{
    const int along = (int)threadIdx.x % TILE;
#pragma unroll
    for (int i = 0; i < TILE / TILE_ROWS_AT_ONCE; i++) {
        const int across = (int)threadIdx.x / TILE + i * TILE_ROWS_AT_ONCE;
        if (along < along_left && across < across_left)
            visit(along, across);
    }
}

/* The last bit of a complex number is the sign of its imaginary part. */
template <class W> LAD_DEVICE W with_last_bit_flipped(W word)
{
    if constexpr (sizeof(W) == sizeof(word128))
        return {word.low, word.high ^ UINT64_C(1) << 63};
    else
        return (W)(word ^ (W)1 << (8 * sizeof(W) - 1));
}

template <class W>
__global__ void __launch_bounds__(BLOCK)
    transposing_copy_kernel(W *out, const W *in, tiling<2> t, bool conjugates)
{
    __shared__ tile<W> held;
    for (int64_t i = blockIdx.x; i < t.tiles.count; i += gridDim.x) {
        const auto corner = t.corner_of(i);
        for_each_in_tile(corner.p_left, corner.q_left,
                         [&](int p, int q) { held[q][p] = in[t.offset(corner, 1, p, q)]; });
        __syncthreads();
        for_each_in_tile(corner.q_left, corner.p_left, [&](int q, int p) {
            out[t.offset(corner, 0, p, q)] = conjugates ? with_last_bit_flipped(held[q][p]) : held[q][p];
        });
        __syncthreads();
    }
}

/* A block has a tile of the triangle `from`, and writes its mirror image. */
template <class W>
__global__ void __launch_bounds__(BLOCK)
    mirror_kernel(lad_matrices a, int64_t n, cells tiles, bool from_lower, bool clears)
{
    __shared__ tile<W> held;
    for (int64_t t = blockIdx.x; t < tiles.count; t += gridDim.x) {
        const cell at = tiles.at(t);
        if (from_lower ? at.row < at.column : at.row > at.column)
            continue;
        const int64_t p0 = at.row * TILE, q0 = at.column * TILE;
        W *source = &element<W>(a, at.matrix, p0, q0), *image = &element<W>(a, at.matrix, q0, p0);
        const auto moves = [&](int p, int q) { return p0 != q0 || (from_lower ? p > q : p < q); };
        for_each_in_tile(n - p0, n - q0, [&](int p, int q) { held[q][p] = source[q * a.ld + p]; });
        __syncthreads();
        for_each_in_tile(n - q0, n - p0, [&](int q, int p) {
            if (moves(p, q))
                image[p * a.ld + q] = held[q][p];
        });
        for_each_in_tile(n - p0, n - q0, [&](int p, int q) {
            if (clears && moves(p, q))
                source[q * a.ld + p] = W{};
        });
        __syncthreads();
    }
}

/* A block swaps a tile on or below the diagonal with its mirror image. */
template <class W>
__global__ void __launch_bounds__(BLOCK) swap_tiles_kernel(lad_matrices a, int64_t n, cells tiles)
{
    __shared__ tile<W> lower, upper;
    for (int64_t t = blockIdx.x; t < tiles.count; t += gridDim.x) {
        const cell at = tiles.at(t);
        if (at.row < at.column)
            continue;
        const int64_t p0 = at.row * TILE, q0 = at.column * TILE;
        const auto below = [&](int p, int q) -> W & { return element<W>(a, at.matrix, p0 + p, q0 + q); };
        const auto above = [&](int q, int p) -> W & { return element<W>(a, at.matrix, q0 + q, p0 + p); };
        for_each_in_tile(n - p0, n - q0, [&](int p, int q) { lower[q][p] = below(p, q); });
        for_each_in_tile(n - q0, n - p0, [&](int q, int p) { upper[p][q] = above(q, p); });
        __syncthreads();
        for_each_in_tile(n - p0, n - q0, [&](int p, int q) { below(p, q) = upper[p][q]; });
        if (at.row != at.column)
            for_each_in_tile(n - q0, n - p0, [&](int q, int p) { above(q, p) = lower[q][p]; });
        __syncthreads();
    }
}

template <class W> __global__ void swap_elements_kernel(lad_matrices a, cells all)
{
    for_each(all.count, [&](int64_t i) {
        const cell at = all.at(i);
        if (at.row > at.column)
            exchange(element<W>(a, at.matrix, at.row, at.column),
                     element<W>(a, at.matrix, at.column, at.row));
    });
}

__global__ void point_at_kernel(void **pointers, lad_batch_list batches, cells all, int64_t bytes)
{
    for_each(all.count, [&](int64_t i) {
        const cell at = all.at(i);
#pragma unroll
        for (int j = 0; j < 3; j++)
            if (batches.of[j].data)
                pointers[j * all.count + i] =
                    static_cast<char *>(batches.of[j].data) +
                    (at.matrix * batches.of[j].stride + at.row * batches.steps[j]) * bytes;
    });
}

} // namespace

int lad::crossing_dimension(const lad_map_args &args)
{
    const int q = args.rank - 1;
    for (int i = 0; i < args.input_count; i++) {
        const int64_t *stride = args.in[i].stride;
        int p = q;
        for (int d = 0; args.in[i].data && d < q; d++)
            if (stride[d] != 0 && llabs(stride[d]) < llabs(stride[p]))
                p = d;
        if (p != q && args.shape[p] >= MIN_TILED_EXTENT && args.shape[q] >= MIN_TILED_EXTENT)
            return p;
    }
    return -1;
}

cudaError_t lad::map_transposing(cudaStream_t stream, size_t element_bytes, const lad_map_args &args,
                                 bool conjugates)
{
    const tiling<2> t = tiling_of<2>(args);
    return with_word(element_bytes, [&](auto word) {
        using W = decltype(word);
        return LAD_ENQUEUE(transposing_copy_kernel<W>, blocks_of(t.tiles.count, BLOCK), stream,
                           static_cast<W *>(args.out.data), static_cast<const W *>(args.in[0].data), t,
                           conjugates);
    });
}

cudaError_t lad::map_moves(cudaStream_t stream, lad_dtype dtype, const lad_map_args &args)
{
    const size_t bytes = lad_dtype_bytes(dtype);
    if (args.function == LAD_FN_WHERE)
        return with_word(bytes, [&](auto word) {
            using W = decltype(word);
            return launch_map(stream, args,
                              where<W>{static_cast<W *>(args.out.data), input_of<uint8_t>(args, 0),
                                       input_of<W>(args, 1), input_of<W>(args, 2)});
        });
    if (crossing_dimension(args) >= 0)
        return map_transposing(stream, bytes, args, false);
    lad_map_args wide = args;
    return with_word(widen(wide, bytes), [&](auto word) {
        using W = decltype(word);
        return launch_map(stream, wide, copy<W>{static_cast<W *>(wide.out.data), input_of<W>(wide, 0)});
    });
}

cudaError_t lad_kernel_transpose(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const cells all = cells_of(args.count, args.n, args.n),
                tiles = cells_of(args.count, pieces(args.n, TILE), pieces(args.n, TILE));
    return with_wide_word(lad_dtype_bytes(call->dtype), [&](auto word) {
        using W = decltype(word);
        if (args.n < MIN_TILED_EXTENT)
            return LAD_ENQUEUE(swap_elements_kernel<W>, threads_for(all.count), stream, args.a, all);
        return LAD_ENQUEUE(swap_tiles_kernel<W>, blocks_of(tiles.count, BLOCK), stream, args.a, args.n,
                           tiles);
    });
}

cudaError_t lad_kernel_mirror(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                              lad_part from, bool clears)
{
    const cells tiles = cells_of(args->count, pieces(args->n, TILE), pieces(args->n, TILE));
    return LAD_ENQUEUE_TYPED(with_wide_word, lad_dtype_bytes(dtype), mirror_kernel,
                             blocks_of(tiles.count, BLOCK), stream, args->a, args->n, tiles,
                             from == LAD_PART_LOWER, clears);
}

cudaError_t lad_kernel_point_at(cudaStream_t stream, lad_dtype dtype, void **d_pointers,
                                const lad_batch_list *batches)
{
    const cells all = cells_of(batches->count, batches->pieces, 1);
    return LAD_ENQUEUE(point_at_kernel, threads_for(all.count), stream, d_pointers, *batches, all,
                       (int64_t)lad_dtype_bytes(dtype));
}

cudaError_t lad_kernel_map_matrices(cudaStream_t stream, lad_dtype dtype, lad_function function,
                                    int64_t count, int64_t rows, int64_t columns, lad_matrices to,
                                    lad_matrices from, bool transposes)
{
    lad_map_args map = {};
    map.function = function;
    map.out_dtype = dtype;
    map.input_count = 1;
    map.rank = 3;
    map.shape[0] = count, map.shape[1] = columns, map.shape[2] = rows;
    map.out = {to.data, {to.stride, to.ld, 1}, {}};
    map.in[0] = {from.data, {from.stride, transposes ? 1 : from.ld, transposes ? from.ld : 1}, {}};
    lad_call call = {};
    call.dtype = dtype;
    call.map = &map;
    return lad_kernel_map(stream, &call);
}
