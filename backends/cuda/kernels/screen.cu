/* The kernels that find out which matrices have failed, and act on it. */
#include "backends/cuda/kernels/complex_math.cuh"
#include "backends/wide_product.h"

using namespace lad;

namespace
{

constexpr int SCREEN_DEPTH = 4;

/* A thread has SCREEN_DEPTH entries of one column, `threads` apart, so that it finds its place only once. The
 * rows of `all` count the threads of a column. */
template <class T>
__global__ void __launch_bounds__(BLOCK) screen_kernel(lad_matrix_args args, cells all, int threads)
{
    const bool in_place =
        args.b.data == args.a.data && args.b.ld == args.a.ld && args.b.stride == args.a.stride;
    for_each(all.count, [&](int64_t index) {
        const cell at = all.at(index);
        const int thread = (int)at.row & (threads - 1);
        const int64_t top = (at.row - thread) * SCREEN_DEPTH + thread;
        /* Rows from here on are counted from `top`. */
        const int64_t reach = (int64_t)SCREEN_DEPTH * WARP;
        const int end = (int)least(args.m - top, reach),
                  diagonal = (int)least(most<int64_t>(at.column - top, -1), reach);
        const int first = args.part == LAD_PART_LOWER ? diagonal : 0,
                  last = args.part == LAD_PART_UPPER ? least(diagonal, end - 1) : end - 1;
        const int made_real = is_complex<T> && args.real_diagonal ? diagonal : -1;
        const T *from = &element<T>(args.a, at.matrix, top, at.column);
        T values[SCREEN_DEPTH] = {};
#pragma unroll
        for (int i = 0; i < SCREEN_DEPTH; i++) {
            const int row = i * threads;
            if (row >= first && row <= last && (args.info || !in_place || row == made_real))
                values[i] = from[row];
        }
        T *to = args.b.data ? &element<T>(args.b, at.matrix, top, at.column) : nullptr;
        bool all_finite = true;
#pragma unroll
        for (int i = 0; i < SCREEN_DEPTH; i++) {
            const int row = i * threads;
            const T value = row == made_real ? make<T>(real(values[i])) : values[i];
            if (to && row < end && (!in_place || row < first || row > last || row == made_real))
                to[row] = value;
            all_finite &= is_finite(is_complex<T> ? value + value : value);
        }
        if (args.info && !all_finite && args.info[at.matrix] == 0)
            atomicCAS(&args.info[at.matrix], 0, LAD_INFO_NOT_FINITE);
    });
}

enum class diagonal_test { KEEP_EARLIER, LU, CHOLESKY };

/* cuBLAS does not promise to divide, rather than multiply by a reciprocal, which may overflow or vanish. */
template <class T> LAD_DEVICE bool is_no_divisor(T x)
{
    const real_of<T> size = larger_part(x);
    return is_finite(x) && (isinf(1 / size) || (is_complex<T> && isinf(2 * size)));
}

/* Looks for the first zero on each diagonal; for a Cholesky factor, for anything else that is not positive
 * too, and for a given triangle, for what TRSM cannot divide by. Where the library has seen a failure itself
 * the factor may hold anything, so then only a zero ahead of that failure is believed. */
template <class T>
__global__ void diagonal_kernel(lad_matrices a, int64_t length, int32_t *info, diagonal_test kind, teams team)
{
    team.for_each_one([&](int64_t matrix, int thread, bool is_active) {
        const int32_t before = is_active ? info[matrix] : 0;
        const bool must_be_positive = kind == diagonal_test::CHOLESKY && before == 0;
        int32_t first = INT32_MAX;
#pragma unroll 4
        for (int64_t i = thread; i < length; i += team.threads) {
            const T pivot = element<T>(a, matrix, i, i);
            if (must_be_positive                      ? !(real(pivot) > 0)
                : kind == diagonal_test::KEEP_EARLIER ? is_no_divisor(pivot)
                                                      : is_zero(pivot))
                first = least(first, (int32_t)(i + 1));
        }
        first = across_team(team.threads, first, [](int32_t x, int32_t y) { return least(x, y); });
        const bool stands = before != 0 && (kind == diagonal_test::KEEP_EARLIER ||
                                            (kind == diagonal_test::CHOLESKY && before < first));
        if (is_active && thread == 0 && first != INT32_MAX && !stands)
            info[matrix] = first;
    });
}

cudaError_t check_diagonals(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args &args, int64_t length,
                            diagonal_test kind)
{
    const teams team = teams_of(args.count, length);
    return LAD_ENQUEUE_TYPED(with_type, dtype, diagonal_kernel, team.shape(), stream, args.a, length,
                             args.info, kind, team);
}

template <class T> __global__ void replace_kernel(lad_matrix_args args, shares share, divisor rows)
{
    share.for_each_one([&](int64_t matrix, int64_t first, int64_t step) {
        const int32_t info = args.info[matrix];
        if (info == 0 || (info > 0 && args.only_not_finite))
            return;
        for (int64_t i = first; i < share.elements; i += step) {
            int64_t column = i;
            const int64_t row = rows.take_remainder(column);
            element<T>(args.a, matrix, row, column) =
                args.identity ? make<T>(row == column ? 1 : 0) : make<T>(NAN, NAN);
        }
    });
}

template <class T> __global__ void logdet_kernel(lad_matrix_args args, teams team)
{
    team.for_each_one([&](int64_t matrix, int thread, bool is_active) {
        T sign = make<T>(1);
        double sum = 0;
        int zeros = 0;
        for (int64_t i = thread; i < args.n; i += team.threads) {
            const T pivot = element<T>(args.a, matrix, i, i);
            zeros |= is_zero(pivot);
            if constexpr (is_complex<T>) {
                sign = sign * convert<T>(phase(convert<c128>(pivot)));
                sum += log_modulus(convert<c128>(pivot));
            } else {
                sign *= pivot / fabs(pivot);
                sum += log(fabs((double)pivot));
            }
            if (args.pivots[matrix * args.pivots_stride + i] != i + 1)
                sign = -sign;
        }
        sign = across_team(team.threads, sign, [](T x, T y) { return x * y; });
        sum = team_sum(team.threads, sum);
        const bool singular = team_sum(team.threads, zeros) > 0;
        if constexpr (is_complex<T>)
            sign = convert<T>(phase(convert<c128>(sign)));
        if (is_active && thread == 0) {
            static_cast<T *>(args.b.data)[matrix] = singular ? T{} : sign;
            static_cast<real_of<T> *>(args.values)[matrix] = singular ? -INFINITY : (real_of<T>)sum;
        }
    });
}

template <class T> __global__ void determinant_kernel(lad_matrix_args args, teams team)
{
    team.for_each_one([&](int64_t matrix, int thread, bool is_active) {
        lad_wide product = {1, 0, 0};
        for (int64_t i = thread; i < args.n; i += team.threads) {
            const T entry = element<T>(args.a, matrix, i, i);
            const T pivot = args.pivots[matrix * args.pivots_stride + i] == i + 1 ? entry : -entry;
            product = lad_wide_times(product, lad_wide_of(real(pivot), imaginary(pivot), 0), is_complex<T>);
        }
        for (int distance = team.threads / 2; distance > 0; distance /= 2) {
            const lad_wide other = {from_partner(product.re, distance), from_partner(product.im, distance),
                                    from_partner(product.exponent, distance)};
            product = lad_wide_times(product, other, is_complex<T>);
        }
        if (!is_active || thread != 0)
            return;
        const double exponent =
            product.exponent + (args.c.data ? static_cast<const double *>(args.c.data)[matrix] : 0);
        put(args.b.data, matrix,
            make<T>(lad_wide_part(product.re, exponent), lad_wide_part(product.im, exponent)));
    });
}

} // namespace

cudaError_t lad_kernel_screen(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const int threads = power_of_two(pieces(args.m, SCREEN_DEPTH), WARP);
    const cells all = cells_of(args.count, pieces(args.m, (int64_t)threads * SCREEN_DEPTH) * threads, args.n);
    return LAD_ENQUEUE_TYPED(with_type, call->dtype, screen_kernel, threads_for(all.count), stream, args, all,
                             threads);
}

cudaError_t lad_kernel_screen_diagonal(cudaStream_t stream, const lad_call *call)
{
    return check_diagonals(stream, call->dtype, *call->matrix, call->matrix->n, diagonal_test::KEEP_EARLIER);
}

cudaError_t lad_kernel_check_cholesky(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args)
{
    return check_diagonals(stream, dtype, *args, args->n, diagonal_test::CHOLESKY);
}

cudaError_t lad_kernel_check_lu(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args)
{
    return check_diagonals(stream, dtype, *args, least(args->m, args->n), diagonal_test::LU);
}

cudaError_t lad_kernel_replace(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const shares share = shares_of(args.count, args.m * args.n);
    return LAD_ENQUEUE_TYPED(with_type, call->dtype, replace_kernel, threads_for(share.count), stream, args,
                             share, divisor_of(args.m));
}

cudaError_t lad_kernel_logdet(cudaStream_t stream, const lad_call *call)
{
    const teams team = teams_of(call->matrix->count, call->matrix->n);
    if (!call->matrix->values)
        return LAD_ENQUEUE_TYPED(with_type, call->dtype, determinant_kernel, team.shape(), stream,
                                 *call->matrix, team);
    return LAD_ENQUEUE_TYPED(with_type, call->dtype, logdet_kernel, team.shape(), stream, *call->matrix,
                             team);
}
