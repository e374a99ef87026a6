/* UPDATE_FACTOR, a panel of columns at a time. One kernel finds the panel's rotations on its diagonal block,
 * and another applies them to the rows below, which are independent. backends/cpu/update_factor.c has the
 * method. */
#include "backends/cuda/kernels/scalars.cuh"

using namespace lad;

namespace
{

constexpr int PANEL = WARP;

template <class T> struct column_mix {
    T p, q, r, s;

    LAD_DEVICE void apply(T &l, T &v, bool adds) const
    {
        const T changed = p * l + q * v;
        v = r * v + s * (adds ? l : changed);
        l = changed;
    }
};

template <class T> LAD_DEVICE T over(T x, real_of<T> divisor)
{
    return make<T>(real(x) / divisor, imaginary(x) / divisor);
}

/* The rotation that clears v, applied to the diagonal's entry l. Where there is none it is the identity. */
template <class T> LAD_DEVICE column_mix<T> rotation_of(T &l, T v, bool adds, bool &failed)
{
    using R = real_of<T>;
    const R d = modulus(l), x = modulus(v);
    const R root = adds ? hypot(d, x) : !(d > x) ? 0 : x == 0 ? d : sqrt(d - x) * sqrt(d + x);
    failed = failed || (!adds && root == 0);
    if (root == 0)
        return {make<T>(R(1)), T{}, make<T>(R(1)), T{}};
    const T c = over(l, root), s = over(v, root);
    l = make<T>(root);
    if (adds)
        return {conjugate(c), conjugate(s), c, -s};
    return {conjugate(c), -conjugate(s), make<T>(root / d), -over(v, d)};
}

/* A block has a matrix, and a thread one row. */
template <class T>
__global__ void __launch_bounds__(PANEL)
    diagonal_kernel(lad_matrix_args args, int64_t first, void *d_rotations)
{
    __shared__ T tile[PANEL][PANEL];
    __shared__ column_mix<T> found[PANEL];
    __shared__ bool failed[PANEL];
    const int row = (int)threadIdx.x, width = (int)least<int64_t>(args.n - first, PANEL);
    const bool adds = args.alpha[0] > 0, is_active = row < width;
    for (int64_t matrix = blockIdx.x; matrix < args.count; matrix += gridDim.x) {
        for (int j = 0; is_active && j <= row; j++)
            tile[j][row] = element<T>(args.a, matrix, first + row, first + j);
        failed[row] = false;
        for (int64_t t = 0; t < args.k; t++) {
            T v = is_active ? element<T>(args.b, matrix, first + row, t) : T{};
            for (int j = 0; j < width; j++) {
                if (row == j)
                    found[j] = rotation_of(tile[j][j], v, adds, failed[j]);
                __syncthreads();
                if (is_active && row > j)
                    found[j].apply(tile[j][row], v, adds);
            }
            if (first + PANEL < args.n)
                static_cast<column_mix<T> *>(d_rotations)[(matrix * args.k + t) * PANEL + row] = found[row];
        }
        for (int j = 0; is_active && j <= row; j++)
            element<T>(args.a, matrix, first + row, first + j) = tile[j][row];
        if (row == 0) {
            int32_t info = first > 0 ? args.info[matrix] : 0;
            for (int j = 0; j < width && info == 0; j++)
                info = failed[j] ? (int32_t)(first + j + 1) : 0;
            args.info[matrix] = info;
        }
        __syncthreads();
    }
}

template <class T>
__global__ void __launch_bounds__(BLOCK)
    below_kernel(lad_matrix_args args, int64_t first, const void *d_rotations, cells rows)
{
    for_each(rows.count, [&](int64_t i) {
        const cell at = rows.at(i);
        const int64_t row = first + PANEL + at.row;
        const column_mix<T> *next =
            static_cast<const column_mix<T> *>(d_rotations) + at.matrix * args.k * PANEL;
        T l[PANEL];
#pragma unroll
        for (int j = 0; j < PANEL; j++)
            l[j] = element<T>(args.a, at.matrix, row, first + j);
        for (int64_t t = 0; t < args.k; t++, next += PANEL) {
            T v = element<T>(args.b, at.matrix, row, t);
#pragma unroll
            for (int j = 0; j < PANEL; j++)
                next[j].apply(l[j], v, args.alpha[0] > 0);
            element<T>(args.b, at.matrix, row, t) = v;
        }
#pragma unroll
        for (int j = 0; j < PANEL; j++)
            element<T>(args.a, at.matrix, row, first + j) = l[j];
    });
}

} // namespace

size_t lad_kernel_update_factor_bytes(const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    return args.n > PANEL ? (size_t)(args.count * args.k) * PANEL * 4 * lad_dtype_bytes(call->dtype) : 0;
}

cudaError_t lad_kernel_update_factor(cudaStream_t stream, const lad_call *call)
{
    const lad_matrix_args &args = *call->matrix;
    for (int64_t first = 0; first < args.n; first += PANEL) {
        LAD_TRY_CUDA(LAD_ENQUEUE_TYPED(with_type, call->dtype, diagonal_kernel, blocks_of(args.count, PANEL),
                                       stream, args, first, call->workspace));
        if (first + PANEL >= args.n)
            break;
        const cells rows = cells_of(args.count, args.n - first - PANEL, 1);
        LAD_TRY_CUDA(LAD_ENQUEUE_TYPED(with_type, call->dtype, below_kernel, threads_for(rows.count), stream,
                                       args, first, call->workspace, rows));
    }
    return cudaSuccess;
}
