/* Cholesky and LU of matrices that fit in shared memory, in one launch, with a thread for each row. */
#include "backends/cuda/kernels/complex_math.cuh"

using namespace lad;

namespace
{

/* Four f64 matrices of order 32, or one of order 64. Six such blocks fit on one of Hopper's processors. */
constexpr int SHARED_BYTES = 34 * 1024;
constexpr int MAX_ELEMENTS = 64 * 64, COLUMNS_AT_ONCE = 4;

/* How a block divides its threads and its shared memory among several matrices. */
struct thread_groups {
    int matrices, threads; /* in a block, and for each matrix */
    int ld;                /* odd, which spreads a row over the banks */
    int64_t count;

    launch_shape shape() const
    {
        return blocks_of(pieces(count, matrices), matrices * threads);
    }

    /* visit(matrix, place in the block, thread of the group, is_active). A group past the end is not active:
     * it must reach every barrier, and touch nothing. */
    template <class Visit> LAD_DEVICE void for_each_one(Visit visit) const
    {
        const int place = (int)threadIdx.x / threads, member = (int)threadIdx.x % threads;
        for (int64_t first = (int64_t)blockIdx.x * matrices; first < count;
             first += (int64_t)gridDim.x * matrices) {
            visit(least(first + place, count - 1), place, member, first + place < count);
            __syncthreads();
        }
    }
};

int64_t matrices_that_fit(lad_dtype dtype, int64_t m, int64_t n)
{
    return SHARED_BYTES / (int64_t)lad_dtype_bytes(dtype) / (m | 1) / n;
}

thread_groups groups_of(lad_dtype dtype, int64_t count, int64_t m, int64_t n)
{
    const int64_t threads = least<int64_t>(most(m, n), BLOCK);
    const int64_t matrices = least(least(matrices_that_fit(dtype, m, n), BLOCK / threads), count);
    return {(int)matrices, (int)threads, (int)(m | 1), count};
}

/* Column by column. Every thread works out the pivot for itself, which saves a barrier. An upper factor is
 * the transpose of the lower factor of the transpose. */
template <class T>
__global__ void __launch_bounds__(BLOCK) cholesky_kernel(lad_matrix_args args, thread_groups group)
{
    using R = real_of<T>;
    __shared__ T shared[SHARED_BYTES / sizeof(T)];
    const int n = (int)args.n, ld = group.ld;
    const bool upper = args.part == LAD_PART_UPPER;
    group.for_each_one([&](int64_t matrix, int place, int row, bool is_active) {
        T *l = shared + place * ld * n, *given = &element<T>(args.a, matrix, row, 0);
        T *held = upper ? l + row * ld : l + row;
        const int step = upper ? 1 : ld, first = upper ? row : 0, end = !is_active ? 0 : upper ? n : row + 1;
#pragma unroll 8
        for (int j = 0; j < n; j++)
            if (j >= first && j < end)
                held[(int64_t)j * step] = given[(int64_t)j * n];
        __syncthreads();

        R own_root = 0;
        int32_t info = 0;
        for (int j = 0; j < n; j++) {
            if (is_active && row >= j) {
                T sum = l[j * ld + row];
                R pivot = real(l[j * ld + j]);
#pragma unroll 4
                for (int k = 0; k < j; k++) {
                    const T above = l[k * ld + j];
                    sum = sum - l[k * ld + row] * conjugate(above);
                    pivot -= squared_modulus(above);
                }
                info = info == 0 && !(pivot > 0) ? j + 1 : info;
                own_root = sqrt(pivot);
                if (row > j)
                    l[j * ld + row] = make<T>(real(sum) / own_root, imaginary(sum) / own_root);
            }
            __syncthreads();
        }

#pragma unroll 4
        for (int j = 0; j < n; j++)
            if (j >= first && j < end)
                given[(int64_t)j * n] = j == row ? make<T>(own_root) : held[(int64_t)j * step];
        if (is_active && row == n - 1)
            args.info[matrix] = info;
    });
}

template <class T> LAD_DEVICE T divided(T x, T y)
{
    if constexpr (is_complex<T>)
        return convert<T>(quotient(convert<c128>(x), convert<c128>(y)));
    else
        return x / y;
}

/* The first of the largest entries from row j down, measured as LAPACK does. */
template <class T> LAD_DEVICE int pivot_row(const T *column, int j, int m)
{
    int best = j;
    real_of<T> largest = -1;
#pragma unroll 4
    for (int i = j; i < m; i++) {
        const real_of<T> size = fabs(real(column[i])) + fabs(imaginary(column[i]));
        if (size > largest) {
            largest = size;
            best = i;
        }
    }
    return best;
}

/* row -= weight * pivots, over `length` entries that lie ld apart. */
template <class T, class Index>
LAD_DEVICE void subtract_row(T *row, const T *pivots, T weight, int length, Index ld)
{
    int done = 0;
    for (; done + COLUMNS_AT_ONCE <= length; done += COLUMNS_AT_ONCE) {
        T results[COLUMNS_AT_ONCE];
#pragma unroll
        for (int i = 0; i < COLUMNS_AT_ONCE; i++)
            results[i] = row[(done + i) * ld] - weight * pivots[(done + i) * ld];
#pragma unroll
        for (int i = 0; i < COLUMNS_AT_ONCE; i++)
            row[(done + i) * ld] = results[i];
    }
    for (; done < length; done++)
        row[done * ld] = row[done * ld] - weight * pivots[done * ld];
}

/* LU of `a`, which stands for that matrix of the batch, by one `member` of a group of `threads`. Below a zero
 * pivot all is zero already, so that step is left out. The whole block comes here, after a barrier. */
template <class T, class Index>
LAD_DEVICE void eliminate(const lad_matrix_args &args, int64_t matrix, T *a, Index ld, int member,
                          int threads, bool is_active)
{
    const int m = (int)args.m, n = (int)args.n;
    int32_t info = 0;
    for (int j = 0; j < least(m, n); j++) {
        const int other = is_active ? pivot_row(a + j * ld, j, m) : j;
        const T pivot = is_active ? a[j * ld + other] : T{};
        info = info == 0 && is_zero(pivot) ? j + 1 : info;
        if (is_active && member == 0)
            args.pivots[matrix * args.pivots_stride + j] = other + 1;
        __syncthreads();
        for (int column = member; other != j && column < n; column += threads)
            exchange(a[column * ld + j], a[column * ld + other]);
        __syncthreads();
        for (int row = j + 1 + member; !is_zero(pivot) && row < m; row += threads) {
            const T weight = a[j * ld + row] = divided(a[j * ld + row], pivot);
            subtract_row(a + (j + 1) * ld + row, a + (j + 1) * ld + j, weight, n - j - 1, ld);
        }
        __syncthreads();
    }
    if (is_active && member == 0)
        args.info[matrix] = info;
}

template <class T, class Index>
LAD_DEVICE void copy_rows(T *to, Index to_ld, const T *from, Index from_ld, const lad_matrix_args &args,
                          int first, int step)
{
    for (int row = first; row < args.m; row += step) {
#pragma unroll 8
        for (int j = 0; j < (int)args.n; j++)
            to[j * to_ld + row] = from[j * from_ld + row];
    }
}

template <class T>
__global__ void __launch_bounds__(BLOCK) lu_kernel(lad_matrix_args args, thread_groups group)
{
    __shared__ T shared[SHARED_BYTES / sizeof(T)];
    group.for_each_one([&](int64_t matrix, int place, int member, bool is_active) {
        T *held = shared + place * group.ld * (int)args.n, *given = &element<T>(args.a, matrix, 0, 0);
        if (is_active)
            copy_rows(held, group.ld, given, (int)args.m, args, member, group.threads);
        __syncthreads();
        eliminate(args, matrix, held, group.ld, member, group.threads, is_active);
        if (is_active)
            copy_rows(given, (int)args.m, held, group.ld, args, member, group.threads);
    });
}

/* A block has one matrix, of any size, and works on it where it lies. */
template <class T>
__global__ void __launch_bounds__(BLOCK) redo_singular_kernel(lad_matrix_args args, const void *originals)
{
    for (int64_t matrix = blockIdx.x; matrix < args.count; matrix += gridDim.x) {
        if (args.info[matrix] == 0)
            continue;
        T *a = &element<T>(args.a, matrix, 0, 0);
        copy_rows(a, args.m, static_cast<const T *>(originals) + matrix * args.m * args.n, args.m, args,
                  (int)threadIdx.x, (int)blockDim.x);
        __syncthreads();
        eliminate(args, matrix, a, args.m, (int)threadIdx.x, (int)blockDim.x, true);
    }
}

} // namespace

bool lad_kernel_holds_matrix(const lad_call *call)
{
    const int64_t n = call->matrix->n, m = call->primitive == LAD_POTRF ? n : call->matrix->m;
    return matrices_that_fit(call->dtype, m, n) > 0 && m * n <= MAX_ELEMENTS;
}

cudaError_t lad_kernel_potrf(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const thread_groups group = groups_of(call->dtype, args.count, args.n, args.n);
    return LAD_ENQUEUE_TYPED(with_type, call->dtype, cholesky_kernel, group.shape(), stream, args, group);
}

cudaError_t lad_kernel_getrf(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    const thread_groups group = groups_of(call->dtype, args.count, args.m, args.n);
    return LAD_ENQUEUE_TYPED(with_type, call->dtype, lu_kernel, group.shape(), stream, args, group);
}

cudaError_t lad_kernel_redo_singular(cudaStream_t stream, lad_dtype dtype, const lad_matrix_args *args,
                                     const void *d_originals)
{
    const launch_shape shape = blocks_of(args->count, power_of_two(args->m, BLOCK));
    return LAD_ENQUEUE_TYPED(with_type, dtype, redo_singular_kernel, shape, stream, *args, d_originals);
}
