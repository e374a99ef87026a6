/* REDUCE. A block has `width` results, and `team_size` threads for each. When that leaves the GPU idle, each
 * result is also split among blocks, and a second pass joins their parts. The order of the additions depends
 * on the shape alone, so the results repeat exactly. */
#include "backends/cuda/kernels/scalars.cuh"

#include "backends/order.h"

#include <type_traits>

using namespace lad;

namespace
{

constexpr int64_t BLOCKS_TO_FILL_GPU = 2048, MIN_STEPS_PER_THREAD = 8, MIN_STEPS_PER_SPLIT = 32;
/* What a thread loads before it uses any: on evenly spaced elements, and on others. */
constexpr int RUN_BYTES = 64, DEPTH = 4;

/* A sum's two parts, and scaled those of its terms that could make it overflow; or a norm's
 * squares of middling, huge and tiny numbers, the last two scaled (Blue, 1978). */
struct partial {
    double x, y, z, w;
};
constexpr double HUGE_FROM = 0x1p486, HUGE_SCALE = 0x1p-538, TINY_BELOW = 0x1p-511, TINY_SCALE = 0x1p537;
constexpr double HUGE_TERM = 0x1p960, TERM_SCALE = 0x1p-64;

/* The greatest key so far, and its first place. */
struct extreme {
    int64_t key, place;
};

/* What is kept while elements of type T are reduced. Integers are the bits of any dtype, for an extreme. */
template <class T>
using state_of = std::conditional_t<std::is_integral_v<T> || std::is_same_v<T, extreme>, extreme, partial>;

struct plan {
    lad_reduction reduction;
    lad_dtype out_dtype;
    indexer<2> kept; /* the input, then the output */
    indexer<1> reduced, places;
    lad_order order;
    int element_bytes;
    int team_size, width;
    bool teams_are_contiguous; /* else results are, as the input runs fastest from one to the next */
    int64_t blocks;
    divisor splits;
    launch_shape shape;
};

/* Each `include` takes in an element, or another state. The last argument is the element's place. */
LAD_DEVICE void include(extreme &best, const plan &, lad_reduction, extreme other, int64_t)
{
    if (other.key > best.key || (other.key == best.key && other.place < best.place))
        best = other;
}

template <class T>
LAD_DEVICE void include(extreme &best, const plan &p, lad_reduction reduction, T bits, int64_t place)
{
    const T key = LAD_ORDER_KEY(T, p.order, bits);
    include(best, p, reduction, extreme{p.order.gives_place ? LAD_ORDER_TIED(T, p.order, key) : key, place},
            place);
}

LAD_DEVICE void include(partial &sum, const plan &, lad_reduction, partial other, int64_t)
{
    sum = {sum.x + other.x, sum.y + other.y, sum.z + other.z, sum.w + other.w};
}

template <class R> LAD_DEVICE void include_square(partial &sum, R part)
{
    const double size = fabs((double)part);
    if (sizeof(R) == sizeof(double) && size > HUGE_FROM)
        sum.y += size * HUGE_SCALE * (size * HUGE_SCALE);
    else if (sizeof(R) == sizeof(double) && size < TINY_BELOW)
        sum.z += size * TINY_SCALE * (size * TINY_SCALE);
    else
        sum.x += size * size;
}

template <class R> LAD_DEVICE void include_term(double &sum, double &huge, R term)
{
    if (sizeof(R) == sizeof(double) && fabs((double)term) > HUGE_TERM)
        huge += term * TERM_SCALE;
    else
        sum += term;
}

template <class T>
LAD_DEVICE void include(partial &sum, const plan &, lad_reduction reduction, T value, int64_t)
{
    if (reduction == LAD_REDUCE_SUM) {
        include_term(sum.x, sum.z, real(value));
        if constexpr (is_complex<T>)
            include_term(sum.y, sum.w, value.im);
    } else if (reduction == LAD_REDUCE_NORM) {
        include_square(sum, real(value));
        if constexpr (is_complex<T>)
            include_square(sum, value.im);
    } else {
        sum.x += modulus(value);
    }
}

LAD_DEVICE double norm_of(partial squares)
{
    if (squares.y > 0)
        return sqrt(squares.y + squares.x * HUGE_SCALE * HUGE_SCALE) / HUGE_SCALE;
    return squares.z > 0 ? hypot(sqrt(squares.x), sqrt(squares.z) / TINY_SCALE) : sqrt(squares.x);
}

LAD_DEVICE void put_result(const plan &p, void *out, int64_t offset, partial sum)
{
    if (p.reduction == LAD_REDUCE_SUM)
        sum = {sum.x + sum.z / TERM_SCALE, sum.y + sum.w / TERM_SCALE, 0, 0};
    put_floating(out, offset, p.out_dtype, {p.reduction == LAD_REDUCE_NORM ? norm_of(sum) : sum.x, sum.y});
}

LAD_DEVICE void put_result(const plan &p, void *out, int64_t offset, extreme best)
{
    const int64_t bits = p.order.gives_place ? best.place : lad_order_bits(&p.order, best.key);
    put_bits(out, offset, p.order.gives_place ? 8 : p.element_bytes, (uint64_t)bits);
}

/* Whole runs of evenly spaced elements, which need no arithmetic on indices. Gives the first that is left. */
template <lad_reduction REDUCTION, class T>
LAD_DEVICE int64_t include_runs(state_of<T> &sum, const plan &p, const T *in, int64_t first, int64_t step)
{
    constexpr int RUN = std::is_integral_v<T> ? 8 : RUN_BYTES / sizeof(T);
    const int64_t gap = step * p.reduced.stride[0][0], end = p.reduced.count - (RUN - 1) * step;
    for (int64_t offset = first * p.reduced.stride[0][0]; first < end; first += RUN * step) {
        T loaded[RUN];
#pragma unroll
        for (int i = 0; i < RUN; i++, offset += gap)
            loaded[i] = in[offset];
#pragma unroll
        for (int i = 0; i < RUN; i++)
            include(sum, p, REDUCTION, loaded[i], (first + i * step) * p.places.stride[0][0]);
    }
    return first;
}

template <class T>
LAD_DEVICE void include_every(state_of<T> &sum, const plan &p, const T *in, int64_t first, int64_t step)
{
    if constexpr (std::is_same_v<state_of<T>, extreme>) {
        if (p.reduced.rank == 1)
            first = include_runs<LAD_REDUCE_MAX>(sum, p, in, first, step);
    } else if (p.reduced.rank == 1) {
        first = p.reduction == LAD_REDUCE_SUM    ? include_runs<LAD_REDUCE_SUM>(sum, p, in, first, step)
                : p.reduction == LAD_REDUCE_NORM ? include_runs<LAD_REDUCE_NORM>(sum, p, in, first, step)
                                                 : include_runs<LAD_REDUCE_SUM_ABS>(sum, p, in, first, step);
    }
    for (; first < p.reduced.count; first += DEPTH * step) {
        T loaded[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * step < p.reduced.count) {
                int64_t offset[1];
                p.reduced.locate(first + i * step, offset);
                loaded[i] = in[offset[0]];
            }
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (first + i * step < p.reduced.count) {
                int64_t place[1] = {};
                if (std::is_integral_v<T> && p.order.gives_place)
                    p.places.locate(first + i * step, place);
                include(sum, p, p.reduction, loaded[i], place[0]);
            }
    }
}

/* Writes to `parts`, which is given if the results are split, and else to `out`. */
template <class T>
__global__ void __launch_bounds__(BLOCK, 4) reduce_kernel(plan p, const T *in, void *out, state_of<T> *parts)
{
    __shared__ state_of<T> sums[BLOCK];
    const int thread = (int)threadIdx.x, member_step = p.teams_are_contiguous ? 1 : p.width;
    const int member = thread / member_step % p.team_size,
              slot = p.teams_are_contiguous ? thread / p.team_size : thread % p.width;
    for (int64_t block = blockIdx.x; block < p.blocks; block += gridDim.x) {
        int64_t group = block, offsets[2] = {};
        const int split = (int)p.splits.take_remainder(group);
        const int64_t result = group * p.width + slot;
        state_of<T> sum = {};
        if constexpr (std::is_same_v<state_of<T>, extreme>)
            sum = {INT64_MIN, INT64_MAX};
        if (result < p.kept.count) {
            p.kept.locate(result, offsets);
            include_every(sum, p, in + offsets[0], split * p.team_size + member,
                          p.splits.value * p.team_size);
        }
        /* In each round the upper half of the threads still at work hands over to the lower. */
        for (int half = p.team_size / 2; half > 0; half /= 2) {
            if (member >= half && member < 2 * half)
                sums[thread] = sum;
            __syncthreads();
            if (member < half)
                include(sum, p, p.reduction, sums[thread + half * member_step], 0);
        }
        if (member == 0 && result < p.kept.count) {
            if (parts)
                parts[result * p.splits.value + split] = sum;
            else
                put_result(p, out, offsets[1], sum);
        }
        if (p.team_size > 1 && block + gridDim.x < p.blocks)
            __syncthreads();
    }
}

plan plan_of(const lad_reduce_args &args, lad_dtype dtype, bool may_split)
{
    plan p = {};
    p.reduction = args.reduction;
    p.out_dtype = args.reduction == LAD_REDUCE_SUM ? dtype : lad_dtype_real(dtype);
    p.kept = indexer_of<2>(args.kept_rank, args.kept_shape, {args.kept_stride, args.out_stride});
    p.reduced = indexer_of<1>(args.reduced_rank, args.reduced_shape, {args.reduced_stride});
    if (lad_reduction_is_extreme(args.reduction)) {
        p.places = indexer_of<1>(args.reduced_rank, args.reduced_shape, {args.place_stride});
        p.order = lad_order_of(dtype, args.reduction);
        p.element_bytes = (int)lad_dtype_bytes(dtype);
    }
    p.teams_are_contiguous =
        args.reduced_stride[args.reduced_rank - 1] <= args.kept_stride[args.kept_rank - 1];

    const int least_width = p.teams_are_contiguous ? 1 : power_of_two(p.kept.count, WARP);
    p.team_size = power_of_two(pieces(p.reduced.count, MIN_STEPS_PER_THREAD), BLOCK / least_width);
    p.width = power_of_two(p.kept.count, BLOCK / p.team_size);
    const int64_t groups = pieces(p.kept.count, p.width);
    const int64_t splits =
        least(BLOCKS_TO_FILL_GPU / groups, p.reduced.count / (p.team_size * MIN_STEPS_PER_SPLIT));
    p.splits = divisor_of(may_split && splits > 1 ? splits : 1);
    p.blocks = groups * p.splits.value;
    p.shape = blocks_of(p.blocks, p.team_size * p.width);
    return p;
}

/* The reduction of each result's parts, which are packed. */
lad_reduce_args joining(lad_reduce_args args, int64_t splits)
{
    args.reduced_rank = 1;
    args.reduced_shape[0] = splits;
    args.reduced_stride[0] = 1;
    int64_t stride = splits;
    for (int d = args.kept_rank - 1; d >= 0; d--) {
        args.kept_stride[d] = stride;
        stride *= args.kept_shape[d];
    }
    return args;
}

template <class T> cudaError_t reduce_as(cudaStream_t stream, const lad_call *call)
{
    const lad_reduce_args &args = *call->reduce;
    const plan p = plan_of(args, call->dtype, true);
    auto *parts = p.splits.value > 1 ? static_cast<state_of<T> *>(call->workspace) : nullptr;
    LAD_TRY_LAUNCH(reduce_kernel<T>, p.shape, stream, p, static_cast<const T *>(args.in), args.out, parts);
    if (!parts)
        return cudaSuccess;
    const plan join = plan_of(joining(args, p.splits.value), call->dtype, false);
    return LAD_ENQUEUE(reduce_kernel<state_of<T>>, join.shape, stream, join, parts, args.out, nullptr);
}

} // namespace

size_t lad_kernel_reduce_bytes(const lad_call *call)
{
    const plan p = plan_of(*call->reduce, call->dtype, true);
    return p.splits.value > 1 ? (size_t)(p.kept.count * p.splits.value) * sizeof(partial) : 0;
}

cudaError_t lad_kernel_reduce(cudaStream_t stream, const lad_call *call)
{
    if (lad_reduction_is_extreme(call->reduce->reduction))
        return with_narrow_word(lad_dtype_bytes(call->dtype), [&](auto word) {
            return reduce_as<std::make_signed_t<decltype(word)>>(stream, call);
        });
    return with_type(call->dtype, [&](auto zero) { return reduce_as<decltype(zero)>(stream, call); });
}
