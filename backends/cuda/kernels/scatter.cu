/* CHECK_INDICES and SCATTER. Where duplicates matter, a stable sort brings the entries of each place
 * together in their first order, and one thread handles them all, as a sequential loop would. */
#include "backends/cuda/kernels/scalars.cuh"
#include "backends/sparse_entries.h"

using namespace lad;

namespace
{

__global__ void clear_faults_kernel(int64_t *found)
{
    for_each(LAD_INDEX_FAULT_COUNT, [&](int64_t fault) { found[fault] = INT64_MAX; });
}

LAD_DEVICE void report(int64_t *found, lad_index_fault fault, int64_t entry)
{
    if (entry < found[fault]) /* spares most of the atomics when every entry is at fault */
        atomicMin(reinterpret_cast<unsigned long long *>(found + fault), (unsigned long long)entry);
}

__global__ void check_indices_kernel(lad_sparse_args args)
{
    for_each(args.count, [&](int64_t entry) {
        if (lad_entry_place(&args, entry) == LAD_OUT_OF_BOUNDS)
            report(args.found, LAD_INDEX_OUT_OF_BOUNDS, entry);
        const int order = entry > 0 ? lad_entry_order(&args, entry) : 1;
        if (order <= 0)
            report(args.found, order < 0 ? LAD_INDEX_OUT_OF_ORDER : LAD_INDEX_REPEATED, entry);
    });
}

struct alignas(16) placed {
    int64_t place, entry;
};

__global__ void place_entries_kernel(lad_sparse_args args, placed *list)
{
    for_each(args.count, [&](int64_t entry) { list[entry] = {lad_entry_place(&args, entry), entry}; });
}

/* The first position in a sorted range whose place is not below `place`. */
LAD_DEVICE int64_t first_from(const placed *list, int64_t begin, int64_t end, int64_t place)
{
    while (begin < end) {
        const int64_t middle = begin + (end - begin) / 2;
        if (list[middle].place < place)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

/* Merges sorted runs of `length`, a power of two, in pairs: each item counts what precedes it in the other.
 */
__global__ void merge_runs_kernel(const placed *__restrict__ from, placed *__restrict__ to, int64_t count,
                                  int64_t length)
{
    for_each(count, [&](int64_t i) {
        const placed item = from[i];
        const bool in_second = (i & length) != 0;
        const int64_t other = (i & ~(length - 1)) ^ length;
        const int64_t ahead =
            first_from(from, other, least(other + length, count), item.place + in_second) - other;
        to[(i & ~length) + ahead] = item;
    });
}

/* `sorted` is NULL if any duplicate may win. */
template <class W> __global__ void write_entries_kernel(lad_sparse_args args, const placed *sorted)
{
    for_each(args.count, [&](int64_t i) {
        const placed item = sorted ? sorted[i] : placed{lad_entry_place(&args, i), i};
        const bool is_last = !sorted || i + 1 == args.count || sorted[i + 1].place != item.place;
        if (is_last && item.place != LAD_OUT_OF_BOUNDS)
            static_cast<W *>(args.dense)[item.place] =
                static_cast<const W *>(args.values)[item.entry * args.values_stride];
    });
}

/* How elements of one kind are summed: what they are stored as, and the way to and from a running sum. */
template <class T> struct plain_sum {
    using stored = T;
    LAD_DEVICE T widen(T value) const
    {
        return value;
    }
    LAD_DEVICE T narrow(T sum) const
    {
        return sum;
    }
};

struct half_sum {
    using stored = uint16_t;
    bool is_f16;
    LAD_DEVICE float widen(uint16_t value) const
    {
        return is_f16 ? lad_f16_to_float(value) : lad_bf16_to_float(value);
    }
    LAD_DEVICE uint16_t narrow(float sum) const
    {
        return is_f16 ? lad_f16_from_double(sum) : lad_bf16_from_double(sum);
    }
};

struct bool_sum {
    using stored = uint8_t;
    LAD_DEVICE uint64_t widen(uint8_t value) const
    {
        return value;
    }
    LAD_DEVICE uint8_t narrow(uint64_t sum) const
    {
        return sum != 0;
    }
};

template <class Kind>
__global__ void sum_entries_kernel(lad_sparse_args args, const placed *sorted, Kind kind)
{
    using stored = typename Kind::stored;
    const auto value = [&](int64_t i) {
        return kind.widen(static_cast<const stored *>(args.values)[sorted[i].entry * args.values_stride]);
    };
    for_each(args.count, [&](int64_t first) {
        const int64_t place = sorted[first].place;
        if (place == LAD_OUT_OF_BOUNDS || (first > 0 && sorted[first - 1].place == place))
            return;
        /* With the end known, the loads need not wait for one another. */
        int64_t reach = 1;
        while (first + reach < args.count && sorted[first + reach].place == place)
            reach *= 2;
        const int64_t end =
            first_from(sorted, first + reach / 2 + 1, least(first + reach, args.count), place + 1);
        auto sum = value(first);
#pragma unroll 8
        for (int64_t i = first + 1; i < end; i++)
            sum = sum + value(i);
        static_cast<stored *>(args.dense)[place] = kind.narrow(sum);
    });
}

/* `room` holds two lists. */
cudaError_t sort_entries(cudaStream_t stream, const lad_sparse_args &args, placed *room,
                         const placed *&sorted)
{
    placed *lists[] = {room, room + args.count};
    int current = 0;
    LAD_TRY_LAUNCH(place_entries_kernel, threads_for(args.count), stream, args, lists[current]);
    for (int64_t length = 1; length < args.count; length *= 2, current = 1 - current)
        LAD_TRY_LAUNCH(merge_runs_kernel, threads_for(args.count), stream, lists[current], lists[1 - current],
                       args.count, length);
    sorted = lists[current];
    return cudaSuccess;
}

cudaError_t sum_entries(cudaStream_t stream, lad_dtype dtype, const lad_sparse_args &args,
                        const placed *sorted)
{
    const auto launch = [&](auto kind) {
        return LAD_ENQUEUE(sum_entries_kernel<decltype(kind)>, threads_for(args.count), stream, args, sorted,
                           kind);
    };
    const auto launch_plain = [&](auto zero) { return launch(plain_sum<decltype(zero)>{}); };
    if (lad_dtype_in(dtype, LAD_DTYPES_LAPACK))
        return with_type(dtype, launch_plain);
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF))
        return launch(half_sum{dtype == LAD_F16});
    if (dtype == LAD_BOOL)
        return launch(bool_sum{});
    /* Signed integers wrap as unsigned ones do. */
    return with_narrow_word(lad_dtype_bytes(dtype), launch_plain);
}

} // namespace

cudaError_t lad_kernel_check_indices(cudaStream_t stream, const lad_call *call)
{
    lad_sparse_args args = *call->sparse;
    args.index_dtype = call->dtype;
    memset(args.stride, 0, sizeof args.stride); /* there is no dense tensor, whose size need not even fit */
    LAD_TRY_LAUNCH(clear_faults_kernel, threads_for(LAD_INDEX_FAULT_COUNT), stream, args.found);
    return LAD_ENQUEUE(check_indices_kernel, threads_for(args.count), stream, args);
}

size_t lad_kernel_scatter_bytes(const lad_call *call)
{
    return call->sparse->duplicates == LAD_DUPLICATES_NONE ? 0
                                                           : 2 * (size_t)call->sparse->count * sizeof(placed);
}

cudaError_t lad_kernel_scatter(cudaStream_t stream, const lad_call *call)
{
    const lad_sparse_args &args = *call->sparse;
    const placed *sorted = nullptr;
    if (args.duplicates != LAD_DUPLICATES_NONE)
        LAD_TRY_CUDA(sort_entries(stream, args, static_cast<placed *>(call->workspace), sorted));
    if (args.duplicates == LAD_DUPLICATES_SUM)
        return sum_entries(stream, call->dtype, args, sorted);
    return LAD_ENQUEUE_TYPED(with_word, lad_dtype_bytes(call->dtype), write_entries_kernel,
                             threads_for(args.count), stream, args, sorted);
}
