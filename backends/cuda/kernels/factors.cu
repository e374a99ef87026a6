/* Kernels that apply what a factorization leaves: LU's row swaps and QR's reflectors. */
#include "backends/cuda/kernels/scalars.cuh"

using namespace lad;

namespace
{

__global__ void narrow_pivots_kernel(int32_t *pivots, const int64_t *wide, int64_t m, cells all)
{
    for_each(all.count, [&](int64_t i) {
        const int64_t own = all.at(i).row + 1;
        pivots[i] = (int32_t)(wide[i] >= own && wide[i] <= m ? wide[i] : own);
    });
}

/* Swaps are sequential, and each waits for memory. So past this many, every row finds its own way through
 * them, which needs only the pivots, and each column is then permuted at once. */
constexpr int64_t MAX_DIRECT_SWAPS = 32;
/* The columns in transit should stay in cache. */
constexpr int64_t TRANSIT_BYTES = 32 << 20;

template <class W> __global__ void swap_rows_kernel(lad_matrix_args args, divisor columns)
{
    const int64_t swaps = least(args.k, args.m);
    for_each(args.count * args.n, [&](int64_t matrix) {
        const int64_t j = columns.take_remainder(matrix);
        W *column = &element<W>(args.b, matrix, 0, j);
        for (int64_t turn = 0; turn < swaps; turn++) {
            const int64_t row = args.reverse ? swaps - 1 - turn : turn;
            const int64_t other = (int64_t)args.pivots[matrix * args.pivots_stride + row] - 1;
            if (other != row && other >= 0 && other < args.m)
                exchange(column[row], column[other]);
        }
    });
}

/* sources[i] = the row that ends up in row i, found by undoing the swaps. */
__global__ void trace_rows_kernel(lad_matrix_args args, int64_t tables, divisor rows, uint32_t *sources)
{
    const uint32_t m = (uint32_t)args.m, swaps = (uint32_t)least(args.k, args.m);
    for_each(tables * args.m, [&](int64_t i) {
        int64_t table = i;
        uint32_t place = (uint32_t)rows.take_remainder(table);
        const int32_t *pivots = args.pivots + table * args.pivots_stride;
#pragma unroll 16
        for (uint32_t turn = 0; turn < swaps; turn++) {
            const uint32_t row = args.reverse ? turn : swaps - 1 - turn, pivot = (uint32_t)pivots[row] - 1;
            const uint32_t other = pivot < m ? pivot : row;
            place = place == row ? other : place == other ? row : place;
        }
        sources[i] = place;
    });
}

/* A block takes one column at a time through its own part of `transit`. */
template <class W>
__global__ void __launch_bounds__(1024)
    permute_columns_kernel(lad_matrix_args args, divisor columns, const uint32_t *__restrict__ sources,
                           W *__restrict__ transit)
{
    W *held = transit + blockIdx.x * args.m;
    for (int64_t i = blockIdx.x; i < args.count * args.n; i += gridDim.x) {
        int64_t matrix = i;
        const int64_t j = columns.take_remainder(matrix);
        W *column = &element<W>(args.b, matrix, 0, j);
        const uint32_t *source = sources + (args.pivots_stride ? matrix * args.m : 0);
#pragma unroll 4
        for (int64_t row = threadIdx.x; row < args.m; row += blockDim.x)
            held[row] = column[source[row]];
        __syncthreads();
#pragma unroll 4
        for (int64_t row = threadIdx.x; row < args.m; row += blockDim.x)
            column[row] = held[row];
    }
}

struct permutation {
    bool direct;
    int64_t tables;
    launch_shape shape;
    size_t transit_at, bytes;
};

permutation permutation_of(const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    if (args.k <= MAX_DIRECT_SWAPS || args.m > INT32_MAX)
        return {true, 0, threads_for(args.count * args.n), 0, 0};
    const int64_t tables = args.pivots_stride ? args.count : 1;
    const int64_t column_bytes = args.m * (int64_t)lad_dtype_bytes(call->dtype);
    const launch_shape shape = blocks_of(least(args.count * args.n, pieces(TRANSIT_BYTES, column_bytes)),
                                         most(WARP, power_of_two(pieces(args.m, 8), 1024)));
    const int64_t transit_at =
        pieces(tables * args.m * (int64_t)sizeof(uint32_t), LAD_ALIGNMENT) * LAD_ALIGNMENT;
    return {false, tables, shape, (size_t)transit_at, (size_t)(transit_at + shape.blocks * column_bytes)};
}

/* Q = H_0 ... H_(k-1), where H_j = I - tau_j v v^H, and v is 0 above row j, 1 there, and stored below. */
struct reflection {
    lad_matrices vectors, scalars, target;
    int64_t m, k;
    divisor columns;
    bool adjoint, from_identity;
};

/* A team has one column, and each thread always the same rows of it, so that no thread reads what another
 * wrote.
 */
template <class T> __global__ void reflect_kernel(reflection q, teams team)
{
    team.for_each_one([&](int64_t matrix, int thread, bool is_active) {
        const int64_t own = q.columns.take_remainder(matrix), m = is_active ? q.m : 0;
        T *column = &element<T>(q.target, matrix, 0, own);
        for (int64_t i = thread; q.from_identity && i < m; i += team.threads)
            column[i] = make<T>(i == own ? 1 : 0);
        for (int64_t turn = 0; turn < q.k; turn++) {
            const int64_t j = q.adjoint ? turn : q.k - 1 - turn,
                          first = j + ((thread - j) & (team.threads - 1));
            const int64_t end =
                q.from_identity && j > own ? 0 : m; /* such a column is still 0 from row j down */
            const T *v = &element<T>(q.vectors, matrix, 0, j), tau = element<T>(q.scalars, matrix, j, 0);
            T dot = {};
            for (int64_t i = first; i < end; i += team.threads)
                dot = dot + (i == j ? column[i] : conjugate(v[i]) * column[i]);
            const T weight = (q.adjoint ? conjugate(tau) : tau) * team_sum(team.threads, dot);
            for (int64_t i = first; i < end && !is_zero(tau); i += team.threads)
                column[i] = column[i] - (i == j ? weight : v[i] * weight);
        }
    });
}

cudaError_t reflect(cudaStream_t stream, const lad_call *call, lad_matrices vectors, lad_matrices target,
                    bool from_identity)
{
    const lad_matrix_args &args = *call->matrix;
    const reflection q = {vectors,
                          {args.values, 0, args.values_stride},
                          target,
                          args.m,
                          args.k,
                          divisor_of(args.n),
                          !from_identity && args.trans_a != LAD_TRANS_N,
                          from_identity};
    const teams team = teams_of(args.count * args.n, args.m);
    return LAD_ENQUEUE_TYPED(with_type, call->dtype, reflect_kernel, team.shape(), stream, q, team);
}

template <class T> __global__ void unpack_panel_kernel(lad_matrix_args args, lad_panel panel, cells all)
{
    for_each(all.count, [&](int64_t i) {
        const cell at = all.at(i);
        const int64_t j = panel.first + at.column;
        static_cast<T *>(panel.d_vectors)[i] = j >= args.k || at.row < j ? T{}
                                               : at.row == j             ? make<T>(1)
                                                             : element<T>(args.a, at.matrix, at.row, j);
    });
}

/* Each reflector meets a column as the earlier ones left it, which the products among the vectors tell. */
template <class T> __global__ void weigh_panel_kernel(lad_matrix_args args, lad_panel panel, divisor columns)
{
    const int64_t width = panel.width, used = least(width, args.k - panel.first);
    const bool adjoint = args.trans_a != LAD_TRANS_N;
    for_each(args.count * args.n, [&](int64_t matrix) {
        const int64_t own = columns.take_remainder(matrix);
        T *gram = static_cast<T *>(panel.d_products) + matrix * width * (width + args.n),
          *y = gram + (width + own) * width;
        const T *taus = static_cast<const T *>(args.values) + matrix * args.values_stride + panel.first;
        for (int64_t turn = 0; turn < used; turn++) {
            const int64_t j = adjoint ? turn : used - 1 - turn;
            T along = y[j];
            for (int64_t i = adjoint ? 0 : j + 1; i < (adjoint ? j : used); i++)
                along = along - gram[i * width + j] * y[i];
            y[j] = (adjoint ? conjugate(taus[j]) : taus[j]) * along;
        }
    });
}

} // namespace

cudaError_t lad_kernel_narrow_pivots(cudaStream_t stream, const lad_matrix_args *args, const int64_t *d_wide)
{
    const cells all = cells_of(args->count, least(args->m, args->n), 1);
    return LAD_ENQUEUE(narrow_pivots_kernel, threads_for(all.count), stream, args->pivots, d_wide, args->m,
                       all);
}

size_t lad_kernel_laswp_bytes(const lad_call *call)
{
    return permutation_of(call).bytes;
}

cudaError_t lad_kernel_laswp(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const permutation p = permutation_of(call);
    uint32_t *sources = static_cast<uint32_t *>(call->workspace);
    if (!p.direct)
        LAD_TRY_LAUNCH(trace_rows_kernel, threads_for(p.tables * args.m), stream, args, p.tables,
                       divisor_of(args.m), sources);
    return with_wide_word(lad_dtype_bytes(call->dtype), [&](auto word) {
        using W = decltype(word);
        if (p.direct)
            return LAD_ENQUEUE(swap_rows_kernel<W>, p.shape, stream, args, divisor_of(args.n));
        return LAD_ENQUEUE(permute_columns_kernel<W>, p.shape, stream, args, divisor_of(args.n), sources,
                           static_cast<W *>(call->workspace) + p.transit_at / sizeof(W));
    });
}

size_t lad_kernel_orgqr_bytes(const lad_call *call)
{
    return (size_t)(call->matrix->count * call->matrix->m * call->matrix->k) * lad_dtype_bytes(call->dtype);
}

/* Q overwrites its reflectors, so it is formed from a copy of them. */
cudaError_t lad_kernel_orgqr(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const lad_matrices copy = {call->workspace, args.m, args.m * args.k};
    const cudaError_t code = lad_kernel_map_matrices(stream, call->dtype, LAD_FN_COPY, args.count, args.m,
                                                     args.k, copy, args.a, false);
    return code != cudaSuccess ? code : reflect(stream, call, copy, args.a, true);
}

cudaError_t lad_kernel_ormqr(cudaStream_t stream, const lad_call *call)
{
    return reflect(stream, call, call->matrix->a, call->matrix->b, false);
}

cudaError_t lad_kernel_unpack_panel(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                    const lad_panel *panel)
{
    const cells all = cells_of(args->count, args->m, panel->width);
    return LAD_ENQUEUE_TYPED(with_type, dtype, unpack_panel_kernel, threads_for(all.count), stream, *args,
                             *panel, all);
}

cudaError_t lad_kernel_weigh_panel(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                   const lad_panel *panel)
{
    return LAD_ENQUEUE_TYPED(with_type, dtype, weigh_panel_kernel, threads_for(args->count * args->n), stream,
                             *args, *panel, divisor_of(args->n));
}
