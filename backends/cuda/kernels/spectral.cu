/* What comes before and after cuSOLVER's eigenvalue and singular value routines. */
#include "backends/cuda/kernels/scalars.cuh"

#include <float.h>

using namespace lad;

namespace
{

/* Keeps a stored exponent positive, so that 0 can stand for a matrix of zeros. */
constexpr int EXPONENT_BIAS = 2048;

/* By how many binary places a matrix is out of scale: 0 while even fourth powers are safe. */
template <class R> LAD_DEVICE int excess(int32_t stored)
{
    const int exponent = stored - EXPONENT_BIAS, safe = sizeof(R) == sizeof(float) ? 16 : 128;
    return stored == 0 || (exponent >= -safe && exponent <= safe) ? 0 : exponent;
}

/* A complex matrix goes through these two as twice as many reals. */
template <class R> __global__ void find_exponents_kernel(const R *parts, shares share, int32_t *exponents)
{
    share.for_each_one([&](int64_t matrix, int64_t first, int64_t step) {
        R largest = 0;
#pragma unroll 4
        for (int64_t i = first; i < share.elements; i += step)
            largest = fmax(largest, fabs(parts[matrix * share.elements + i]));
        if (largest > 0 && isfinite(largest))
            atomicMax(&exponents[matrix], ilogb(largest) + EXPONENT_BIAS);
    });
}

template <class R>
__global__ void scale_kernel(R *parts, shares share, const int32_t *exponents, int direction)
{
    share.for_each_one([&](int64_t matrix, int64_t first, int64_t step) {
        const int places = direction * excess<R>(exponents[matrix]);
        for (int64_t i = first; places != 0 && i < share.elements; i += step)
            parts[matrix * share.elements + i] = scalbn(parts[matrix * share.elements + i], places);
    });
}

shares shares_of_parts(lad_dtype dtype, int64_t count, int64_t elements)
{
    return shares_of(count, lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 2 * elements : elements);
}

/* sources[i] = the place of the value that belongs in place i. Equal values keep their order, and a NaN
 * counts as infinite, so that this is a permutation whatever the values. */
template <class R> __global__ void rank_values_kernel(const R *values, cells all, int32_t *sources)
{
    const int n = (int)all.rows.value;
    for_each(all.count, [&](int64_t i) {
        const int own = (int)all.at(i).row;
        const R *first = values + (i - own);
        const R key = fmin(first[own], (R)INFINITY);
        int rank = 0;
#pragma unroll 8
        for (int j = 0; j < n; j++) {
            const R other = fmin(first[j], (R)INFINITY);
            rank += other < key || (other == key && j < own);
        }
        sources[i - own + rank] = own;
    });
}

/* Permutes a row in place. What an earlier swap has moved away is found by following it. */
template <class T>
LAD_DEVICE void permute_row(T *row, int64_t step, const int32_t *__restrict__ sources, int n)
{
    for (int j = 0; j < n; j++) {
        int source = sources[j];
        while (source < j)
            source = sources[source];
        if (source != j)
            exchange(row[j * step], row[source * step]);
    }
}

/* The values are a matrix's row 0, and its vectors, if wanted, the rows after that. */
template <class T>
__global__ void permute_eigenpairs_kernel(lad_matrix_args args, cells rows, const int32_t *sources)
{
    for_each(rows.count, [&](int64_t i) {
        const cell at = rows.at(i);
        const int32_t *own = sources + at.matrix * args.n;
        if (at.row == 0)
            permute_row(static_cast<real_of<T> *>(args.values) + at.matrix * args.n, 1, own, (int)args.n);
        else
            permute_row(&element<T>(args.a, at.matrix, at.row - 1, 0), args.a.ld, own, (int)args.n);
    });
}

template <class R>
__global__ void unpack_eigenvectors_kernel(lad_matrix_args args, const void *d_packed, cells all)
{
    const R *packed = static_cast<const R *>(d_packed);
    for_each(all.count, [&](int64_t i) {
        const cell at = all.at(i);
        const R sign = static_cast<const complex<R> *>(args.values)[at.column].im;
        complex<R> entry = {packed[i], 0};
        if (sign > 0 && at.column + 1 < args.n)
            entry.im = packed[i + args.n];
        else if (sign < 0 && at.column > 0)
            entry = {packed[i - args.n], -packed[i]};
        element<complex<R>>(args.b, 0, at.row, at.column) = entry;
    });
}

/* Removes from column j of u what it shares with the earlier ones, and gives the length that is left. */
template <class T> LAD_DEVICE real_of<T> orthogonalize(T *u, int m, int j)
{
    T *column = u + j * m;
#pragma unroll 1
    for (int turn = 0; turn < 2 * j; turn++) { /* twice is enough */
        const T *earlier = u + turn % j * m;
        T dot = {};
        for (int i = 0; i < m; i++)
            dot = dot + conjugate(earlier[i]) * column[i];
        for (int i = 0; i < m; i++)
            column[i] = column[i] - earlier[i] * dot;
    }
    real_of<T> squares = 0;
    for (int i = 0; i < m; i++)
        squares += squared_modulus(column[i]);
    return sqrt(squares);
}

/* Makes column j the axis that the earlier columns cover least. At least 1 / m of its square is left. */
template <class T> LAD_DEVICE void start_from_axis(T *u, int m, int j)
{
    int axis = 0;
    real_of<T> least_covered = INFINITY;
    for (int i = 0; i < m; i++) {
        real_of<T> covered = 0;
        for (int earlier = 0; earlier < j; earlier++)
            covered += squared_modulus(u[earlier * m + i]);
        if (covered < least_covered) {
            least_covered = covered;
            axis = i;
        }
    }
    for (int i = 0; i < m; i++)
        u[j * m + i] = make<T>(i == axis ? 1 : 0);
}

/* A Jacobi method may get U by dividing by the singular values, which fails where they vanish. */
template <class T> __global__ void complete_basis_kernel(lad_matrix_args args, int columns)
{
    using R = real_of<T>;
    const int m = (int)args.m;
    const R noise = (R)m * (sizeof(R) == sizeof(float) ? FLT_EPSILON : (R)DBL_EPSILON);
    for_each(args.count, [&](int64_t matrix) {
        const R *values = static_cast<const R *>(args.values) + matrix * args.values_stride;
        T *u = &element<T>(args.b, matrix, 0, 0);
        for (int j = 0; j < columns; j++) {
            if (j < args.n && values[j] > noise * values[0])
                continue;
            R length = orthogonalize(u, m, j);
            if (!(length > (R)0.5 && length < 2)) {
                start_from_axis(u, m, j);
                length = orthogonalize(u, m, j);
            }
            for (int i = 0; i < m; i++)
                u[j * m + i] = scaled(u[j * m + i], 1 / length);
        }
    });
}

} // namespace

cudaError_t lad_kernel_scale_matrices(cudaStream_t stream, lad_dtype dtype, void *d_matrices, int64_t count,
                                      int64_t elements, int32_t *d_exponents)
{
    const shares share = shares_of_parts(dtype, count, elements);
    return with_real_type(lad_dtype_real(dtype), [&](auto zero) {
        using R = decltype(zero);
        R *parts = static_cast<R *>(d_matrices);
        LAD_TRY_LAUNCH(find_exponents_kernel<R>, threads_for(share.count), stream, parts, share, d_exponents);
        return LAD_ENQUEUE(scale_kernel<R>, threads_for(share.count), stream, parts, share, d_exponents, -1);
    });
}

cudaError_t lad_kernel_unscale_values(cudaStream_t stream, lad_dtype dtype, void *d_values, int64_t count,
                                      int64_t length, const int32_t *d_exponents)
{
    const shares share = shares_of_parts(dtype, count, length);
    return with_real_type(lad_dtype_real(dtype), [&](auto zero) {
        using R = decltype(zero);
        return LAD_ENQUEUE(scale_kernel<R>, threads_for(share.count), stream, static_cast<R *>(d_values),
                           share, d_exponents, 1);
    });
}

cudaError_t lad_kernel_sort_eigenpairs(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                       int32_t *d_sources)
{
    const cells values = cells_of(args->count, args->n, 1),
                rows = cells_of(args->count, args->vectors == LAD_VECTORS_NONE ? 1 : 1 + args->n, 1);
    return with_type(dtype, [&](auto zero) {
        using T = decltype(zero);
        LAD_TRY_LAUNCH(rank_values_kernel<real_of<T>>, threads_for(values.count), stream,
                       static_cast<const real_of<T> *>(args->values), values, d_sources);
        return LAD_ENQUEUE(permute_eigenpairs_kernel<T>, threads_for(rows.count), stream, *args, rows,
                           d_sources);
    });
}

cudaError_t lad_kernel_unpack_eigenvectors(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                           const void *d_packed)
{
    const cells all = cells_of(1, args->n, args->n);
    return LAD_ENQUEUE_TYPED(with_real_type, dtype, unpack_eigenvectors_kernel, threads_for(all.count),
                             stream, *args, d_packed, all);
}

cudaError_t lad_kernel_unpack_singular_vectors(cudaStream_t stream, lad_dtype dtype,
                                               const lad_matrix_args *args, void *d_u, void *d_v)
{
    const int64_t count = args->count, m = args->m, n = args->n,
                  columns = args->vectors == LAD_VECTORS_FULL ? m : n;
    LAD_TRY_CUDA(lad_kernel_map_matrices(stream, dtype, LAD_FN_COPY, count, m, columns, args->b,
                                         {d_u, m, m * m}, false));
    LAD_TRY_CUDA(
        lad_kernel_map_matrices(stream, dtype, LAD_FN_CONJ, count, n, n, args->c, {d_v, n, n * n}, true));
    return LAD_ENQUEUE_TYPED(with_type, dtype, complete_basis_kernel, threads_for(count), stream, *args,
                             (int)columns);
}
