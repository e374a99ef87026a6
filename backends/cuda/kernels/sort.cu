/* SORT and SEARCH. A sort orders indices by their elements' keys, and a selection is a sort. Short lines go
 * through a network in shared memory. Long ones go through CUB's radix sort, all at once, by stable passes
 * from the last part of the key to the number of the line. */
#include "backends/cuda/kernels/words.cuh"
#include "backends/sort_key.h"

#define NVTX_DISABLE /* or CUB would look for a profiler to load */
#include <cub/device/device_radix_sort.cuh>

using namespace lad;

namespace
{

constexpr int TILE = 2048;

struct sorting {
    lad_sort_args args;
    lad_sort_order order;

    LAD_DEVICE lad_sort_key key(int64_t at) const
    {
        return lad_sort_key_at(&order, args.in, at);
    }

    /* The element at `index` of the line that starts at `first` goes to its `place` there. */
    LAD_DEVICE void settle(int64_t first, int64_t place, int64_t index) const
    {
        if (args.indices)
            args.indices[first + place] = index;
        if (!args.values)
            return;
        const int bytes = order.parts * order.part_bytes;
        word128 word[1];
        get_words<true>(word, args.in, {first + index}, bytes);
        put_word(args.values, first + place, bytes, word[0]);
    }
};

__host__ __device__ bool has_low_keys(const lad_sort_order &order)
{
    return order.parts == 2 && order.part_bytes == 8;
}

/* A block takes a tile of lines, each padded to 2^levels with keys that sort last. The network is bitonic,
 * and breaks ties by index. */
__global__ void __launch_bounds__(BLOCK) short_lines_kernel(sorting job, int levels)
{
    __shared__ uint64_t keys[TILE];
    __shared__ uint16_t indices[TILE];
    const int length = (int)job.args.length, last = (1 << levels) - 1, lines = TILE >> levels;
    for (int64_t line = (int64_t)blockIdx.x * lines; line < job.args.lines;
         line += (int64_t)gridDim.x * lines) {
        const int count = (int)least<int64_t>(lines, job.args.lines - line) << levels;
        const auto first_of = [&](int slot) { return (line + (slot >> levels)) * length; };
#pragma unroll 1
        for (int slot = (int)threadIdx.x; slot < count; slot += (int)blockDim.x) {
            keys[slot] = (slot & last) < length ? job.key(first_of(slot) + (slot & last)).high : UINT64_MAX;
            indices[slot] = (uint16_t)(slot & last);
        }
        for (int top = 1; top <= last; top *= 2) {
            for (int bit = top; bit > 0; bit /= 2) {
                __syncthreads();
#pragma unroll 1
                for (int pair = (int)threadIdx.x; pair < count / 2; pair += (int)blockDim.x) {
                    const int a = 2 * pair - (pair & (bit - 1)), b = a ^ (bit == top ? 2 * bit - 1 : bit);
                    uint64_t x = keys[a], y = keys[b];
                    if (x == y && has_low_keys(job.order) && indices[a] < length && indices[b] < length) {
                        x = job.key(first_of(a) + indices[a]).low;
                        y = job.key(first_of(b) + indices[b]).low;
                    }
                    if (x > y || (x == y && indices[a] > indices[b])) {
                        exchange(keys[a], keys[b]);
                        exchange(indices[a], indices[b]);
                    }
                }
            }
        }
        __syncthreads();
#pragma unroll 1
        for (int slot = (int)threadIdx.x; slot < count; slot += (int)blockDim.x)
            if ((slot & last) < length)
                job.settle(first_of(slot), slot & last, indices[slot]);
        __syncthreads();
    }
}

/* What one radix sort goes by: the last `bits` of a word, which has the line's number above the element's. */
struct pass {
    bool is_low;
    int element_bits, bits;
};

/* `sources` are the elements in their order so far, which the first pass starts. */
__global__ void keys_kernel(sorting job, divisor length, pass by, bool is_first, uint64_t *keys,
                            uint32_t *sources)
{
    for_each(job.args.lines * length.value, [&](int64_t i) {
        if (is_first)
            sources[i] = (uint32_t)i;
        int64_t line = sources[i];
        uint64_t word = 0;
        if (by.element_bits > 0) {
            const lad_sort_key key = job.key(line);
            word = (by.is_low ? key.low : key.high) >> (64 - by.element_bits);
        }
        length.take_remainder(line);
        keys[i] = by.bits > by.element_bits ? (uint64_t)line << by.element_bits | word : word;
    });
}

__global__ void settle_kernel(sorting job, divisor length, const uint32_t *sources)
{
    for_each(job.args.lines * length.value, [&](int64_t i) {
        int64_t line = i;
        const int64_t place = length.take_remainder(line);
        job.settle(i - place, place, sources[i] - (i - place));
    });
}

int bits_for(int64_t count)
{
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/* The workspace has two buffers of keys, two of sources, and CUB's own storage. CUB tells the size of that
 * only for the current device, so it gets several times what any of its tunings takes. */
size_t room_for(int64_t count, size_t element_bytes)
{
    return (size_t)pieces(count, LAD_ALIGNMENT) * LAD_ALIGNMENT * element_bytes;
}

size_t room_for_cub(int64_t count)
{
    return (size_t)count + (1 << 20);
}

cudaError_t sort_long_lines(cudaStream_t stream, const sorting &job, char *workspace)
{
    const int64_t count = job.args.lines * job.args.length;
    const size_t key_bytes = room_for(count, sizeof(uint64_t)),
                 source_bytes = room_for(count, sizeof(uint32_t));
    char *const of_sources = workspace + 2 * key_bytes, *const storage = of_sources + 2 * source_bytes;
    cub::DoubleBuffer<uint64_t> keys(reinterpret_cast<uint64_t *>(workspace),
                                     reinterpret_cast<uint64_t *>(workspace + key_bytes));
    cub::DoubleBuffer<uint32_t> sources(reinterpret_cast<uint32_t *>(of_sources),
                                        reinterpret_cast<uint32_t *>(of_sources + source_bytes));

    const int bits = least(8 * job.order.parts * job.order.part_bytes, 64),
              line_bits = bits_for(job.args.lines);
    const int shared_bits = bits + line_bits <= 64 ? line_bits : 0;
    const pass passes[] = {{true, 64, has_low_keys(job.order) ? 64 : 0},
                           {false, bits, bits + shared_bits},
                           {false, 0, line_bits - shared_bits}};
    const divisor length = divisor_of(job.args.length);
    bool is_first = true;
    for (const pass &by : passes) {
        if (by.bits == 0)
            continue;
        LAD_TRY_LAUNCH(keys_kernel, threads_for(count), stream, job, length, by, is_first, keys.Current(),
                       sources.Current());
        is_first = false;
        size_t bytes = 0;
        LAD_TRY_CUDA(
            cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, sources, (int)count, 0, by.bits, stream));
        if (bytes > room_for_cub(count))
            return cudaErrorInvalidValue;
        LAD_TRY_CUDA(
            cub::DeviceRadixSort::SortPairs(storage, bytes, keys, sources, (int)count, 0, by.bits, stream));
    }
    return LAD_ENQUEUE(settle_kernel, threads_for(count), stream, job, length, sources.Current());
}

__global__ void search_kernel(lad_search_args args, lad_sort_order order)
{
    for_each(args.count, [&](int64_t i) {
        const lad_sort_key value = lad_sort_key_at(&order, args.values, i);
        int64_t place = 0;
#pragma unroll 1
        for (int64_t open = args.length + 1; open > 1; open -= open / 2) {
            const lad_sort_key key =
                lad_sort_key_at(&order, args.sorted, (place + open / 2 - 1) * args.stride);
            place += lad_key_is_passed(key, value, args.sought == LAD_SOUGHT_RIGHT) ? open / 2 : 0;
        }
        if (args.sought <= LAD_SOUGHT_RIGHT) {
            put(args.out, i, place);
            return;
        }
        const bool is_present =
            lad_key_is_at(&order, args.sorted, least(place, args.length - 1) * args.stride, value);
        put(args.out, i, (uint8_t)(is_present == (args.sought == LAD_SOUGHT_PRESENT)));
    });
}

} // namespace

bool lad_kernel_takes_sort(const lad_call *call)
{
    return call->sort->length <= TILE || call->sort->lines * call->sort->length <= INT32_MAX;
}

size_t lad_kernel_sort_bytes(const lad_call *call)
{
    const int64_t count = call->sort->lines * call->sort->length;
    return call->sort->length <= TILE
               ? 0
               : 2 * room_for(count, sizeof(uint64_t) + sizeof(uint32_t)) + room_for_cub(count);
}

cudaError_t lad_kernel_sort(cudaStream_t stream, const lad_call *call)
{
    const sorting job = {*call->sort, lad_sort_order_of(call->dtype, call->sort->descending)};
    if (job.args.length > TILE)
        return sort_long_lines(stream, job, static_cast<char *>(call->workspace));
    const int levels = bits_for(job.args.length);
    const int threads = (int)threads_for(pieces(job.args.lines << levels, 2)).threads;
    return LAD_ENQUEUE(short_lines_kernel, blocks_of(pieces(job.args.lines, TILE >> levels), threads), stream,
                       job, levels);
}

cudaError_t lad_kernel_search(cudaStream_t stream, const lad_call *call)
{
    return LAD_ENQUEUE(search_kernel, threads_for(call->search->count), stream, *call->search,
                       lad_sort_order_of(call->dtype, false));
}
