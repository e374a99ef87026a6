/* SCATTER. Where the order matters, a stable sort brings the entries of each place together as a *run*, and
 * one thread combines them, as a sequential loop would. An *entry* is a position in the clashing dimensions.
 */
#include "backends/cuda/kernels/picker.cuh"

using namespace lad;

namespace
{

/* The values of a run of this length are fetched by a whole block. */
constexpr int LONG_RUN = 1024;

struct alignas(16) placed {
    int64_t place, spot; /* in `indexed` and `listed` */
};

__global__ void place_entries_kernel(picker entries, placed *list)
{
    for_each(entries.data.count, [&](int64_t entry) {
        const pick at = entries.at(entry);
        list[entry] = {at.place, at.spot};
    });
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

/* `room` holds two lists. */
cudaError_t sort_entries(cudaStream_t stream, const picker &entries, placed *room, const placed *&sorted)
{
    const int64_t count = entries.data.count;
    placed *lists[] = {room, room + count};
    int current = 0;
    LAD_TRY_LAUNCH(place_entries_kernel, threads_for(count), stream, entries, lists[current]);
    for (int64_t length = 1; length < count; length *= 2, current = 1 - current)
        LAD_TRY_LAUNCH(merge_runs_kernel, threads_for(count), stream, lists[current], lists[1 - current],
                       count, length);
    sorted = lists[current];
    return cudaSuccess;
}

/* The sorted entries, each of which stands for all the positions of the other dimensions. */
struct runs {
    const placed *list;
    int64_t count;
    indexer<2> others;
    divisor other_count;

    LAD_DEVICE int64_t place(int64_t i) const
    {
        return list[i].place;
    }

    LAD_DEVICE bool has_at(int64_t i, int64_t wanted) const
    {
        return i >= 0 && i < count && place(i) == wanted;
    }

    /* Takes the position in the other dimensions out of `item`, and gives its offsets. */
    LAD_DEVICE pick take_other(int64_t &item) const
    {
        int64_t offset[2];
        others.locate(other_count.take_remainder(item), offset);
        return {offset[0], offset[1]};
    }
};

/* Combines words that hold a dtype. */
template <class W> struct combiner {
    lad_dtype dtype;
    lad_function function;

    /* held = combine(held, value(i)) for i = first .. end - 1 */
    template <class Value> LAD_DEVICE void fold(W &held, int64_t first, int64_t end, Value value) const
    {
#define LAD_FOLD_CASE(constant, name, bytes)                          \
    if constexpr (sizeof(W) == (bytes)) {                             \
        if (dtype == (constant)) {                                    \
            _Pragma("unroll 4") for (int64_t i = first; i < end; i++) \
            {                                                         \
                const W word = value(i);                              \
                lad_combine(constant, function, &held, &word);        \
            }                                                         \
        }                                                             \
    }
        LAD_DTYPE_LIST(LAD_FOLD_CASE)
    }
};

template <class W> __global__ void combine_distinct_kernel(picker picks, operands data, combiner<W> how)
{
    for_each(picks.data.count, [&](int64_t i) {
        const pick at = picks.at(i);
        W held = data.picked<W>(at.place);
        how.fold(held, 0, 1, [&](int64_t) { return data.value<W>(at.spot); });
        data.picked<W>(at.place) = held;
    });
}

template <class W> __global__ void combine_short_runs_kernel(runs sorted, operands data, combiner<W> how)
{
    for_each(sorted.count * sorted.others.count, [&](int64_t first) {
        const pick other = sorted.take_other(first);
        const int64_t place = sorted.place(first);
        const auto value = [&](int64_t i) { return data.value<W>(other.spot + sorted.list[i].spot); };
        W &target = data.picked<W>(other.place + place);
        if (how.function == LAD_FN_COPY) {
            if (!sorted.has_at(first + 1, place))
                target = value(first);
            return;
        }
        if (sorted.has_at(first - 1, place) || sorted.has_at(first + LONG_RUN - 1, place))
            return;
        /* With the end known, the loads need not wait for one another. */
        int64_t reach = 1;
        while (sorted.has_at(first + reach, place))
            reach *= 2;
        const int64_t end =
            first_from(sorted.list, first + reach / 2 + 1, least(first + reach, sorted.count), place + 1);
        W held = target;
        how.fold(held, first, end, value);
        target = held;
    });
}

/* A long run has entries at multiples of LONG_RUN. The block that is given the first of those takes it. */
template <class W>
__global__ void __launch_bounds__(BLOCK) combine_long_runs_kernel(runs sorted, operands data, combiner<W> how)
{
    __shared__ W values[LONG_RUN];
    for (int64_t item = blockIdx.x; item < pieces(sorted.count, LONG_RUN) * sorted.others.count;
         item += gridDim.x) {
        int64_t probe = item;
        const pick other = sorted.take_other(probe);
        probe *= LONG_RUN;
        const int64_t place = sorted.place(probe);
        if (sorted.has_at(probe - LONG_RUN, place))
            continue;
        int64_t first = first_from(sorted.list, most<int64_t>(probe - LONG_RUN, 0), probe, place);
        if (!sorted.has_at(first + LONG_RUN - 1, place))
            continue;
        const int64_t end = first_from(sorted.list, first + LONG_RUN, sorted.count, place + 1);
        W held = data.picked<W>(other.place + place);
        for (; first < end; first += LONG_RUN) {
            const int length = (int)least<int64_t>(end - first, LONG_RUN);
#pragma unroll
            for (int turn = 0, i = (int)threadIdx.x; turn < LONG_RUN / BLOCK; turn++, i += BLOCK)
                if (i < length)
                    values[i] = data.value<W>(other.spot + sorted.list[first + i].spot);
            __syncthreads();
            if (threadIdx.x == 0)
                how.fold(held, 0, length, [&](int64_t i) { return values[i]; });
            __syncthreads();
        }
        if (threadIdx.x == 0)
            data.picked<W>(other.place + place) = held;
    }
}

/* A thread adds up what it has for one place before it writes, which spares a crowded place many atomics. */
template <class W> __global__ void add_atomically_kernel(picker picks, operands data)
{
    int64_t place = 0;
    W sum = 0;
    for_each(picks.data.count, [&](int64_t i) {
        const pick at = picks.at(i);
        if (at.place != place && sum != 0) {
            atomicAdd(&data.picked<W>(place), sum);
            sum = 0;
        }
        place = at.place;
        sum += data.value<W>(at.spot);
    });
    if (sum != 0)
        atomicAdd(&data.picked<W>(place), sum);
}

/* Integers give the same sum in any order. */
bool adds_atomically(const lad_call *call)
{
    return call->gather->combine == LAD_FN_ADD && lad_dtype_in(call->dtype, LAD_DTYPES_EXACT) &&
           lad_dtype_bytes(call->dtype) >= sizeof(unsigned);
}

/* The call with extent 1 in the dimensions that clash, or in those that do not. */
lad_gather_args restricted(const lad_gather_args &args, bool clashing)
{
    lad_gather_args part = args;
    for (int d = 0; d < args.rank; d++)
        part.shape[d] = (args.clashing >> d & 1) == clashing ? args.shape[d] : 1;
    return part;
}

cudaError_t combine_in_order(cudaStream_t stream, const lad_call *call)
{
    const lad_gather_args &args = *call->gather;
    const picker entries = picker_of(restricted(args, true));
    const indexer<2> others = picker_of(restricted(args, false)).data;
    runs sorted = {nullptr, entries.data.count, others, divisor_of(others.count)};
    LAD_TRY_CUDA(sort_entries(stream, entries, static_cast<placed *>(call->workspace), sorted.list));
    return with_word(lad_dtype_bytes(call->dtype), [&](auto word) {
        using W = decltype(word);
        const combiner<W> how = {call->dtype, args.combine};
        LAD_TRY_LAUNCH(combine_short_runs_kernel<W>, threads_for(sorted.count * others.count), stream, sorted,
                       operands_of(args), how);
        if (args.combine == LAD_FN_COPY || sorted.count < LONG_RUN)
            return cudaSuccess;
        return LAD_ENQUEUE(combine_long_runs_kernel<W>,
                           blocks_of(pieces(sorted.count, LONG_RUN) * others.count, BLOCK), stream, sorted,
                           operands_of(args), how);
    });
}

} // namespace

size_t lad_kernel_scatter_bytes(const lad_call *call)
{
    if (!call->gather->clashing || adds_atomically(call))
        return 0;
    return 2 * (size_t)picker_of(restricted(*call->gather, true)).data.count * sizeof(placed);
}

cudaError_t lad_kernel_scatter(cudaStream_t stream, const lad_call *call)
{
    const lad_gather_args &args = *call->gather;
    const size_t bytes = lad_dtype_bytes(call->dtype);
    LAD_TRY_CUDA(clear_faults(stream, args.fault, 1));
    if (args.clashing && !adds_atomically(call))
        return combine_in_order(stream, call);
    if (args.combine == LAD_FN_COPY)
        return copy_picks(stream, args, bytes, false);
    const picker picks = picker_of(args);
    const launch_shape shape = threads_for(picks.data.count);
    if (adds_atomically(call))
        return bytes == sizeof(unsigned)
                   ? LAD_ENQUEUE(add_atomically_kernel<unsigned>, shape, stream, picks, operands_of(args))
                   : LAD_ENQUEUE(add_atomically_kernel<unsigned long long>, shape, stream, picks,
                                 operands_of(args));
    return with_word(bytes, [&](auto word) {
        using W = decltype(word);
        return LAD_ENQUEUE(combine_distinct_kernel<W>, shape, stream, picks, operands_of(args),
                           (combiner<W>{call->dtype, args.combine}));
    });
}
