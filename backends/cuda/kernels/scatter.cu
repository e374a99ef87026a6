/* SCATTER. Where the order matters, a stable sort brings the entries of each place together as a *run*, and
 * one thread combines them, as a sequential loop would. An *entry* is a position in the clashing dimensions.
 */
#include "backends/cuda/kernels/picker.cuh"

using namespace lad;

namespace
{

/* The values of a run of this length are fetched by a whole block. */
constexpr int LONG_RUN = 1024;
constexpr int MOST_SHARED_SUMS = 4096;
constexpr double MOST_POSITIONS = 0x1p37;

struct alignas(16) placed {
    int64_t place, spot; /* in `indexed` and `listed` */
};

__global__ void write_keys_kernel(picker entries, int64_t lowest, int bytes, void *keys)
{
    for_each(entries.data.count, [&](int64_t entry) {
        put_bits(keys, entry, bytes, (uint64_t)(entries.at(entry).place - lowest));
    });
}

__global__ void place_entries_kernel(picker entries, const int64_t *order, placed *list)
{
    for_each(entries.data.count, [&](int64_t i) {
        const pick at = entries.at(order[i]);
        list[i] = {at.place, at.spot};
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

/* The call with extent 1 in the dimensions that clash, or in those that do not. */
lad_gather_args restricted(const lad_gather_args &args, bool clashing)
{
    lad_gather_args part = args;
    for (int d = 0; d < args.rank; d++)
        part.shape[d] = (args.clashing >> d & 1) == clashing ? args.shape[d] : 1;
    return part;
}

/* Sorts the entries by their places, as the narrowest keys that hold those. The workspace has the sorted
 * list, where the keys lie first, then the order, and then the sort's own. */
struct entry_sort {
    picker entries;
    lad_reach reach;
    lad_dtype dtype;
    size_t order_at, sort_at;
    lad_sort_args args;

    explicit entry_sort(const lad_gather_args &clashing)
        : entries(picker_of(clashing)), reach(lad_reach_of(&clashing, clashing.shape, 1)),
          dtype(reach.length <= UINT8_MAX    ? LAD_U8
                : reach.length <= UINT16_MAX ? LAD_U16
                : reach.length <= UINT32_MAX ? LAD_U32
                                             : LAD_U64),
          order_at(room_for(sizeof(placed))), sort_at(order_at + room_for(sizeof(int64_t))), args()
    {
        args.lines = 1;
        args.length = entries.data.count;
    }

    size_t room_for(size_t entry_bytes) const
    {
        return (size_t)pieces(entries.data.count * (int64_t)entry_bytes, LAD_ALIGNMENT) * LAD_ALIGNMENT;
    }

    lad_call call() const
    {
        lad_call sorting = {};
        sorting.primitive = LAD_SORT;
        sorting.dtype = dtype;
        sorting.sort = &args;
        return sorting;
    }

    size_t workspace_bytes() const
    {
        const lad_call sorting = call();
        return sort_at + lad_kernel_sort_bytes(&sorting);
    }

    cudaError_t run(cudaStream_t stream, void *workspace)
    {
        const launch_shape shape = threads_for(args.length);
        args.in = workspace;
        args.indices = static_cast<int64_t *>(workspace) + order_at / sizeof(int64_t);
        lad_call sorting = call();
        sorting.workspace = static_cast<char *>(workspace) + sort_at;
        sorting.workspace_bytes = lad_kernel_sort_bytes(&sorting);
        LAD_TRY_LAUNCH(write_keys_kernel, shape, stream, entries, reach.lowest, (int)lad_dtype_bytes(dtype),
                       workspace);
        LAD_TRY_CUDA(lad_kernel_sort(stream, &sorting));
        return LAD_ENQUEUE(place_entries_kernel, shape, stream, entries, args.indices,
                           static_cast<placed *>(workspace));
    }
};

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

template <class W> __global__ void add_atomically_kernel(picker picks, operands data)
{
    for_each(picks.data.count, [&](int64_t i) {
        const pick at = picks.at(i);
        atomicAdd(&data.picked<W>(at.place), data.value<W>(at.spot));
    });
}

/* A few places would be crowded, so each block first makes sums of its own. */
template <class W>
__global__ void __launch_bounds__(BLOCK) add_by_blocks_kernel(picker picks, operands data, lad_reach reach)
{
    __shared__ W sums[MOST_SHARED_SUMS];
    for (int64_t i = threadIdx.x; i < reach.length; i += BLOCK)
        sums[i] = 0;
    __syncthreads();
    for_each(picks.data.count, [&](int64_t i) {
        const pick at = picks.at(i);
        atomicAdd(&sums[at.place - reach.lowest], data.value<W>(at.spot));
    });
    __syncthreads();
    for (int64_t i = threadIdx.x; i < reach.length; i += BLOCK)
        if (sums[i] != 0)
            atomicAdd(&data.picked<W>(reach.lowest + i), sums[i]);
}

template <class W> cudaError_t add_atomically(cudaStream_t stream, const lad_gather_args &args)
{
    const picker picks = picker_of(args);
    const lad_reach reach = lad_reach_of(&args, args.shape, 1);
    const int64_t blocks = picks.data.count / MOST_SHARED_SUMS;
    if (reach.length <= MOST_SHARED_SUMS && blocks > 0)
        return LAD_ENQUEUE(add_by_blocks_kernel<W>, blocks_of(blocks, BLOCK), stream, picks,
                           operands_of(args), reach);
    return LAD_ENQUEUE(add_atomically_kernel<W>, threads_for(picks.data.count), stream, picks,
                       operands_of(args));
}

/* Integers give the same sum in any order. */
bool adds_atomically(const lad_call *call)
{
    return call->gather->combine == LAD_FN_ADD && lad_dtype_in(call->dtype, LAD_DTYPES_EXACT) &&
           lad_dtype_bytes(call->dtype) >= sizeof(unsigned);
}

bool sorts(const lad_call *call)
{
    return call->gather->clashing && !adds_atomically(call);
}

cudaError_t combine_in_order(cudaStream_t stream, const lad_call *call)
{
    const lad_gather_args &args = *call->gather;
    entry_sort sort(restricted(args, true));
    LAD_TRY_CUDA(sort.run(stream, call->workspace));
    const indexer<2> others = picker_of(restricted(args, false)).data;
    const runs sorted = {static_cast<placed *>(call->workspace), sort.args.length, others,
                         divisor_of(others.count)};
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

/* Indices that broadcast can ask for any amount of work, and a kernel cannot be cancelled. */
bool lad_kernel_takes_scatter(const lad_call *call)
{
    if (lad_work_volume(call->gather->rank, call->gather->shape) > MOST_POSITIONS)
        return false;
    if (!sorts(call))
        return true;
    const entry_sort sort(restricted(*call->gather, true));
    const lad_call sorting = sort.call();
    return lad_kernel_takes_sort(&sorting);
}

size_t lad_kernel_scatter_bytes(const lad_call *call)
{
    return sorts(call) ? entry_sort(restricted(*call->gather, true)).workspace_bytes() : 0;
}

cudaError_t lad_kernel_scatter(cudaStream_t stream, const lad_call *call)
{
    const lad_gather_args &args = *call->gather;
    const size_t bytes = lad_dtype_bytes(call->dtype);
    if (sorts(call))
        return combine_in_order(stream, call);
    if (args.combine == LAD_FN_COPY)
        return copy_picks(stream, args, bytes, false);
    if (adds_atomically(call))
        return (bytes == sizeof(unsigned) ? add_atomically<unsigned>
                                          : add_atomically<unsigned long long>)(stream, args);
    const picker picks = picker_of(args);
    return with_word(bytes, [&](auto word) {
        using W = decltype(word);
        return LAD_ENQUEUE(combine_distinct_kernel<W>, threads_for(picks.data.count), stream, picks,
                           operands_of(args), (combiner<W>{call->dtype, args.combine}));
    });
}
