/* The fused primitives for real matrices up to order 32, each in one launch that reads its inputs and writes
 * its outputs once.
 *
 * A team of N threads of one warp has a matrix, in a tile of shared memory. To factor it, each thread holds a
 * row in registers, and the pivot's column or row reaches the others through the tile. To solve, each thread
 * holds a right-hand side. Registers are indexed by constants alone, so the loops run to N, and what they
 * compute past the order is never used. */
#include "backends/cuda/kernels/scalars.cuh"
#include "backends/growth_limits.h"

#include <float.h>

using namespace lad;

namespace
{

/* With the largest tiles a block has 35 KiB of shared memory. */
constexpr int THREADS = 128, MAX_ORDER = WARP;

enum finding { BAD_INPUT = 1, BAD_FACTORS = 2, GROWTH = 4 };

struct fused_launch {
    lad_fused_args args;
    lad_part part; /* of a, that is read */
    bool solves;   /* else the output is the factors */
    double column_limit, row_limit;
};

template <class R, int N> struct matrix_tile {
    R entries[N][N + 1]; /* an odd length spreads a column over the banks */
    int pivots[N];       /* the row that step k swapped with row k */
    int sources[N];      /* the row of a that ends as row k */
    R padding;           /* keeps the teams of a warp on different banks */
};

template <class R>
LAD_DEVICE R &entry(const lad_packed &x, int64_t matrix, int rows, int columns, int i, int j)
{
    return static_cast<R *>(x.data)[matrix * x.stride + (x.by_rows ? i * columns + j : j * rows + i)];
}

/* Neighbouring threads take neighbours in memory. What is outside the part becomes zero. */
template <class R, int N>
LAD_DEVICE void load(matrix_tile<R, N> &t, const fused_launch &j, int64_t matrix, int thread)
{
    const int n = (int)j.args.m;
    const bool by_rows = j.args.a.by_rows;
    R loaded[N];
#pragma unroll
    for (int line = 0; line < N; line++) {
        const int row = by_rows ? line : thread, column = by_rows ? thread : line;
        const bool wanted =
            j.part == LAD_PART_ALL || (j.part == LAD_PART_LOWER ? column <= row : row <= column);
        loaded[line] = wanted && line < n && thread < n ? entry<R>(j.args.a, matrix, n, n, row, column) : 0;
    }
#pragma unroll
    for (int line = 0; line < N; line++)
        (by_rows ? t.entries[line][thread] : t.entries[thread][line]) = loaded[line];
    t.pivots[thread] = N;
    t.sources[thread] = thread;
    __syncwarp();
}

template <class R, int N>
LAD_DEVICE void store(const matrix_tile<R, N> &t, const fused_launch &j, int64_t matrix, int thread,
                      bool failed)
{
    const int n = (int)j.args.m;
    for (int line = 0; line < n && thread < n; line++) {
        const int row = j.args.out.by_rows ? line : thread, column = j.args.out.by_rows ? thread : line;
        entry<R>(j.args.out, matrix, n, n, row, column) = failed ? (R)NAN : t.entries[row][column];
    }
    if (j.args.pivots && thread < n)
        j.args.pivots[matrix * n + thread] = t.pivots[thread] + 1;
}

template <class R, int N> LAD_DEVICE int take_row(const matrix_tile<R, N> &t, int thread, R (&row)[N])
{
    bool finite = true;
#pragma unroll
    for (int k = 0; k < N; k++) {
        row[k] = t.entries[thread][k];
        finite &= isfinite(row[k]);
    }
    return finite ? 0 : BAD_INPUT;
}

/* Gives the first minor that is not positive, or 0. Every entry of a row goes into that row's pivot, so an
 * overflow anywhere shows there. */
template <class R, int N>
LAD_DEVICE int factor_positive(matrix_tile<R, N> &t, int n, int thread, int &findings)
{
    R row[N];
    int failure = 0;
    findings = take_row(t, thread, row);
#pragma unroll
    for (int k = 0; k < N; k++) {
        if (k >= n)
            break;
        const R pivot = __shfl_sync(WHOLE_WARP, row[k], k, N), root = sqrt(pivot);
        if (failure == 0 && !(pivot > 0 && isfinite(pivot)))
            failure = pivot <= 0 ? k + 1 : LAD_INFO_NOT_FINITE;
        const R own = thread == k ? root : row[k] / root;
        if (thread >= k)
            t.entries[thread][k] = own;
        __syncwarp();
#pragma unroll
        for (int column = k + 1; column < N; column++)
            row[column] -= own * t.entries[column][k];
    }
    return failure;
}

template <class R, int N> LAD_DEVICE R column_norm(const matrix_tile<R, N> &t, int column, int rows)
{
    R sum = 0;
    for (int i = 0; i < rows; i++)
        sum += fabs(t.entries[i][column]);
    return sum;
}

/* LU with LAPACK's pivots. A row stays in its thread, which keeps track of its place. */
template <class R, int N>
LAD_DEVICE int factor_general(matrix_tile<R, N> &t, const fused_launch &j, int thread)
{
    const int n = (int)j.args.m;
    R row[N], row_before = 0, row_after = 0;
    int findings = take_row(t, thread, row), place = thread;
    const R column_before = column_norm(t, thread, n);
#pragma unroll
    for (int k = 0; k < N; k++)
        row_before += fabs(row[k]);
    __syncwarp();
#pragma unroll
    for (int k = 0; k < N; k++) {
        if (k >= n)
            break;
        const R size = place < k || thread >= n ? -1 : isnan(row[k]) ? (R)INFINITY : fabs(row[k]);
        if (size == across_team(N, size, [](R x, R y) { return most(x, y); }))
            atomicMin(&t.pivots[k], place);
        __syncwarp();
        const int chosen = t.pivots[k];
        place = place == chosen ? k : place == k ? chosen : place;
        if (place == k) {
#pragma unroll
            for (int column = k; column < N; column++)
                t.entries[k][column] = row[column];
        }
        __syncwarp();
        /* Below a zero pivot all is zero already. */
        const R pivot = t.entries[k][k];
        if (place > k && pivot != 0) {
            row[k] /= pivot;
#pragma unroll
            for (int column = k + 1; column < N; column++)
                row[column] -= row[k] * t.entries[k][column];
        }
    }

#pragma unroll
    for (int k = 0; k < N; k++) {
        if (k < place)
            t.entries[place][k] = row[k];
        else
            row_after += fabs(row[k]);
        findings |= thread < n && !isfinite(row[k]) ? BAD_FACTORS : 0;
    }
    t.sources[place] = thread;
    __syncwarp();
    /* A row that is too small beside the largest has multipliers that underflow. */
    const R largest = across_team(N, row_before, [](R x, R y) { return most(x, y); });
    const bool has_grown = (row_before > 0 && isinf(largest / row_before)) ||
                           column_norm(t, thread, thread + 1) * (R)(1 / j.column_limit) > column_before ||
                           row_after * (R)(1 / j.row_limit) > row_before;
    return findings | (thread < n && has_grown ? GROWTH : 0);
}

/* Leaves the factors in the tile, and gives the matrix's info. */
template <class R, int N> LAD_DEVICE int factor(matrix_tile<R, N> &t, const fused_launch &j, int thread)
{
    const int n = (int)j.args.m;
    int findings = 0, info = 0;
    if (j.args.system == LAD_SYSTEM_POSITIVE)
        info = factor_positive(t, n, thread, findings);
    else if (j.args.system == LAD_SYSTEM_GENERAL)
        findings = factor_general(t, j, thread);
    for (int k = 0; k < n && info == 0 && !j.args.unit_diagonal; k++)
        info = t.entries[k][k] == 0 ? k + 1 : 0;
    findings = across_team(N, findings, [](int x, int y) { return x | y; });
    if (findings & BAD_INPUT)
        return LAD_INFO_NOT_FINITE;
    return findings != 0 ? LAD_INFO_RETRY : info;
}

/* x = s^-1 x, from the factors in the tile. */
template <class R, int N>
LAD_DEVICE void substitute(const matrix_tile<R, N> &t, const lad_fused_args &args, R (&x)[N])
{
    const int n = (int)args.m;
    const bool is_general = args.system == LAD_SYSTEM_GENERAL,
               is_triangle = args.system == LAD_SYSTEM_TRIANGLE;
#pragma unroll
    for (int k = 0; k < N; k++) {
        if (k >= n || args.upper)
            break;
        if (!is_general && !args.unit_diagonal)
            x[k] /= t.entries[k][k];
#pragma unroll
        for (int i = k + 1; i < N; i++)
            x[i] -= t.entries[i][k] * x[k];
    }
    if (is_triangle && !args.upper)
        return;
#pragma unroll
    for (int k = N - 1; k >= 0; k--) {
        if (k >= n)
            continue;
        if (!args.unit_diagonal)
            x[k] /= t.entries[k][k];
#pragma unroll
        for (int i = 0; i < k; i++)
            x[i] -= t.entries[i][k] * x[k];
    }
}

/* Tells whether one of the thread's solutions has overflowed. */
template <class R, int N>
LAD_DEVICE bool solve(matrix_tile<R, N> &t, const lad_fused_args &args, int64_t matrix, int thread,
                      bool is_active, bool failed)
{
    const int n = (int)args.m, sides = (int)args.n;
    /* The transpose of a Cholesky factor goes above it. */
    if (args.system == LAD_SYSTEM_FACTOR || args.system == LAD_SYSTEM_POSITIVE)
        for (int k = 0; k < thread; k++)
            t.entries[k][thread] = t.entries[thread][k];
    bool overflowed = false;
    for (int column = thread; column - thread < sides; column += N) {
        const bool has_column = is_active && column < sides;
        R x[N];
        bool finite = true;
#pragma unroll
        for (int k = 0; k < N; k++) {
            x[k] = 0;
            if (has_column && k < n)
                x[k] = (R)args.alpha * (args.b.data ? entry<R>(args.b, matrix, n, sides, t.sources[k], column)
                                                    : t.sources[k] == column);
            finite &= isfinite(x[k]);
        }
        __syncwarp(); /* out may be b, lying the other way */
        if (!has_column)
            continue;
        substitute(t, args, x);
#pragma unroll
        for (int k = 0; k < N; k++)
            if (k < n) {
                overflowed |= finite && !isfinite(x[k]);
                entry<R>(args.out, matrix, n, sides, k, column) = failed ? (R)NAN : x[k];
            }
    }
    return overflowed;
}

template <class R, int N> __global__ void __launch_bounds__(THREADS) small_kernel(fused_launch j)
{
    __shared__ matrix_tile<R, N> tiles[THREADS / N];
    matrix_tile<R, N> &t = tiles[threadIdx.x / N];
    teams{j.args.count, N}.for_each_one([&](int64_t matrix, int thread, bool is_active) {
        load(t, j, matrix, thread);
        int info = factor(t, j, thread);
        __syncwarp();
        if (j.solves) {
            const int overflowed = solve(t, j.args, matrix, thread, is_active, info != 0);
            if (team_sum(N, overflowed) > 0 && info == 0)
                info = LAD_INFO_RETRY;
        } else if (is_active) {
            /* A singular matrix keeps its LU factors. */
            store(t, j, matrix, thread, j.args.pivots ? info < 0 : info != 0);
        }
        if (is_active && thread == 0)
            j.args.info[matrix] = info;
        __syncwarp();
    });
}

template <class R, int N> cudaError_t launch_for(cudaStream_t stream, const fused_launch &j)
{
    if constexpr (N > 4)
        if (j.args.m <= N / 2)
            return launch_for<R, N / 2>(stream, j);
    const int threads = (int)least<int64_t>(pieces(j.args.count * N, WARP) * WARP, THREADS);
    return LAD_ENQUEUE((small_kernel<R, N>), blocks_of(pieces(j.args.count * N, THREADS), threads), stream,
                       j);
}

cudaError_t launch(cudaStream_t stream, const lad_call *call, lad_system system, bool solves)
{
    const int64_t n = call->fused->m;
    fused_launch j = {*call->fused, LAD_PART_ALL, solves, lad_column_growth_limit(n),
                      lad_row_growth_limit(n, call->dtype == LAD_F32 ? FLT_EPSILON : DBL_EPSILON)};
    j.args.system = system;
    if (system != LAD_SYSTEM_GENERAL)
        j.part = j.args.upper ? LAD_PART_UPPER : LAD_PART_LOWER;
    return with_real_type(call->dtype,
                          [&](auto zero) { return launch_for<decltype(zero), MAX_ORDER>(stream, j); });
}

} // namespace

/* A matrix that a batch shares is better factored once, and applied to all the columns in one call. */
bool lad_kernel_takes_small(const lad_call *call)
{
    const lad_fused_args &args = *call->fused;
    if (args.system == LAD_SYSTEM_LU || args.rcond || (call->primitive == LAD_FUSED_LU && args.m != args.n))
        return false;
    return args.m <= MAX_ORDER && args.n <= MAX_ORDER && (args.count == 1 || args.a.stride != 0);
}

cudaError_t lad_kernel_fused_cholesky(cudaStream_t stream, const lad_call *call)
{
    return launch(stream, call, LAD_SYSTEM_POSITIVE, false);
}

cudaError_t lad_kernel_fused_lu(cudaStream_t stream, const lad_call *call)
{
    return launch(stream, call, LAD_SYSTEM_GENERAL, false);
}

cudaError_t lad_kernel_fused_solve(cudaStream_t stream, const lad_call *call)
{
    return launch(stream, call, call->fused->system, true);
}
