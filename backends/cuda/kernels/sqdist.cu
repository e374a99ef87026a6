/* SQDIST. Both kernels add their terms in the order of the coordinates, so they agree exactly. */
#include "backends/cuda/kernels/scalars.cuh"

using namespace lad;

namespace
{

/* A block has a tile of distances, and a thread SPAN x SPAN of them, SIDE apart. */
constexpr int SIDE = 16, SPAN = 4, TILE = SIDE * SPAN, COORDINATES_AT_ONCE = 16, MIN_TILED_POINTS = 32;
static_assert(SIDE * SIDE == BLOCK, "a square of threads");

template <class R> using panel = R[COORDINATES_AT_ONCE][TILE + 1];

template <class R> LAD_DEVICE R plus_term(R sum, R difference, bool absolute)
{
    return absolute ? sum + fabs(difference) : sum + difference * difference;
}

template <class R> __global__ void sqdist_kernel(lad_matrix_args args, cells all)
{
    for_each(all.count, [&](int64_t i) {
        const cell at = all.at(i);
        const R *x = &element<R>(args.a, at.matrix, 0, at.row),
                *y = &element<R>(args.b, at.matrix, 0, at.column);
        R sum = 0;
        for (int64_t d = 0; d < args.k; d++)
            sum = plus_term(sum, x[d] - y[d], args.absolute);
        element<R>(args.c, at.matrix, at.row, at.column) = sum;
    });
}

/* `first` is the first coordinate of the first point. Points past the end are zeros. */
template <class R>
LAD_DEVICE void load_panel(panel<R> &to, const R *first, int64_t ld, int64_t points, int depth)
{
    const int d = (int)threadIdx.x % COORDINATES_AT_ONCE;
    for (int point = (int)threadIdx.x / COORDINATES_AT_ONCE; d < depth && point < TILE;
         point += BLOCK / COORDINATES_AT_ONCE)
        to[d][point] = point < points ? first[point * ld + d] : 0;
}

template <class R, bool ABSOLUTE>
__global__ void __launch_bounds__(BLOCK) tiled_sqdist_kernel(lad_matrix_args args, cells tiles)
{
    __shared__ panel<R> xs, ys;
    const int row = (int)threadIdx.x % SIDE, column = (int)threadIdx.x / SIDE;
    for (int64_t t = blockIdx.x; t < tiles.count; t += gridDim.x) {
        const cell at = tiles.at(t);
        const int64_t top = at.row * TILE, left = at.column * TILE;
        R sums[SPAN * SPAN] = {};
        for (int64_t first = 0; first < args.k; first += COORDINATES_AT_ONCE) {
            const int depth = (int)least<int64_t>(args.k - first, COORDINATES_AT_ONCE);
            load_panel(xs, &element<R>(args.a, at.matrix, first, top), args.a.ld, args.m - top, depth);
            load_panel(ys, &element<R>(args.b, at.matrix, first, left), args.b.ld, args.n - left, depth);
            __syncthreads();
            for (int d = 0; d < depth; d++) {
#pragma unroll
                for (int s = 0; s < SPAN * SPAN; s++) {
                    const R difference = xs[d][row + s % SPAN * SIDE] - ys[d][column + s / SPAN * SIDE];
                    sums[s] = plus_term(sums[s], difference, ABSOLUTE);
                }
            }
            __syncthreads();
        }
#pragma unroll
        for (int s = 0; s < SPAN * SPAN; s++) {
            const int64_t i = top + row + s % SPAN * (int64_t)SIDE,
                          j = left + column + s / SPAN * (int64_t)SIDE;
            if (i < args.m && j < args.n)
                element<R>(args.c, at.matrix, i, j) = sums[s];
        }
    }
}

} // namespace

cudaError_t lad_kernel_sqdist(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const cells all = cells_of(args.count, args.m, args.n),
                tiles = cells_of(args.count, pieces(args.m, TILE), pieces(args.n, TILE));
    return with_real_type(call->dtype, [&](auto zero) {
        using R = decltype(zero);
        if (least(args.m, args.n) < MIN_TILED_POINTS)
            return LAD_ENQUEUE(sqdist_kernel<R>, threads_for(all.count), stream, args, all);
        const auto tiled = args.absolute ? tiled_sqdist_kernel<R, true> : tiled_sqdist_kernel<R, false>;
        return LAD_ENQUEUE(tiled, blocks_of(tiles.count, BLOCK), stream, args, tiles);
    });
}
