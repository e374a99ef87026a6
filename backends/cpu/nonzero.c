/* COUNT_NONZERO and GATHER_NONZERO. To list in order, the threads count blocks of the mask, and then know
 * where each block's entries go. */
#include "backends/cpu/cpu.h"
#include "backends/sparse_entries.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define TILE 2048 /* elements whose entries are listed together */
#define BLOCK (16 * (int64_t)TILE)
#define ROUND_BLOCKS 1024
#define WORD_BITS 64
#define MOST_SPARSE_BITS 6 /* of a word, that are found one by one */

/* Counts in bytes, each of which takes at most 255 turns. */
LAD_CPU_CLONED static int64_t count_bytes(const uint8_t *mask, int64_t length)
{
    enum { LANES = 64 };
    int64_t count = 0, at = 0;
    while (length - at >= LANES) {
        uint8_t counts[LANES] = {0};
        for (int64_t turns = lad_least((length - at) / LANES, UINT8_MAX); turns > 0; turns--, at += LANES) {
            LAD_CPU_SIMD
            for (int lane = 0; lane < LANES; lane++)
                counts[lane] += mask[at + lane] != 0;
        }
        for (int lane = 0; lane < LANES; lane++)
            count += counts[lane];
    }
    for (; at < length; at++)
        count += mask[at] != 0;
    return count;
}

static void count_range(const void *opaque, int64_t first, int64_t end)
{
    const lad_sparse_args *args = opaque;
    __atomic_fetch_add(args->found, count_bytes(args->mask + first, end - first), __ATOMIC_RELAXED);
}

LAD_CPU_RUNNER(lad_cpu_run_count_nonzero)
{
    const int64_t elements = lad_volume(call->sparse->rank, call->sparse->shape);
    call->sparse->found[0] = 0;
    lad_cpu_split(context->threads, elements, (double)elements / 16, count_range, call->sparse);
    return LAD_OK;
}

/* A bit for each of WORD_BITS bytes. */
LAD_CPU_INLINE uint64_t bits_of(const uint8_t *mask)
{
    uint64_t bits = 0;
#ifdef __SSE2__
    for (int first = 0; first < WORD_BITS; first += 16) {
        const __m128i zeros =
            _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(mask + first)), _mm_setzero_si128());
        bits |= (uint64_t)(_mm_movemask_epi8(zeros) ^ UINT16_MAX) << first;
    }
#else
    for (int first = 0; first < WORD_BITS; first += 8) {
        uint64_t word;
        memcpy(&word, mask + first, sizeof word);
        bits |= lad_marks_of_bytes(word) << first;
    }
#endif
    return bits;
}

/* For each value of four bits, the positions of those that are set, as four uint16_t. */
static const uint64_t set_bits[16] = {0,       0,           1,           0x10000,        2,       0x20000,
                                      0x20001, 0x200010000, 3,           0x30000,        0x30001, 0x300010000,
                                      0x30002, 0x300020000, 0x300020001, 0x3000200010000};

/* Writes the positions of the bytes that are not 0, and gives their count. */
LAD_CPU_CLONED static int64_t find_positions(const uint8_t *mask, int64_t length, uint16_t *positions)
{
    const uint64_t each = UINT64_C(0x0001000100010001);
    int64_t count = 0, at = 0;
    for (; at + WORD_BITS <= length; at += WORD_BITS) {
        uint64_t bits = bits_of(mask + at);
        if (__builtin_popcountll(bits) <= MOST_SPARSE_BITS) {
            for (; bits; bits &= bits - 1)
                positions[count++] = (uint16_t)(at + __builtin_ctzll(bits));
            continue;
        }
        uint64_t firsts = (uint64_t)at * each;
#pragma GCC unroll 16
        for (int turn = 0; turn < WORD_BITS / 4; turn++, bits >>= 4, firsts += 4 * each) {
            memcpy(positions + count, &(uint64_t){firsts + set_bits[bits & 15]}, sizeof firsts);
            count += __builtin_popcountll(bits & 15);
        }
    }
    for (; at < length; at++) {
        positions[count] = (uint16_t)at;
        count += mask[at] != 0;
    }
    return count;
}

LAD_CPU_INLINE void copy_values_of(size_t bytes, char *to, const char *from, int64_t stride,
                                   const uint16_t *positions, int64_t count)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * bytes, from + positions[i] * stride * (int64_t)bytes, bytes);
}

static void copy_values(const lad_sparse_args *args, int64_t entry, int64_t start, const uint16_t *positions,
                        int64_t count)
{
    const int64_t bytes = (int64_t)lad_dtype_bytes(args->values_dtype), stride = args->source_stride;
    char *to = (char *)args->values + entry * bytes;
    const char *from = (const char *)args->source + start * stride * bytes;
    bytes == 1   ? copy_values_of(1, to, from, stride, positions, count)
    : bytes == 2 ? copy_values_of(2, to, from, stride, positions, count)
    : bytes == 4 ? copy_values_of(4, to, from, stride, positions, count)
    : bytes == 8 ? copy_values_of(8, to, from, stride, positions, count)
                 : copy_values_of(16, to, from, stride, positions, count);
}

/* Adds each of `carries`, which are at most TILE, to the coordinate `first` of an axis. They become what is
 * carried to the axis before it. */
LAD_CPU_INLINE void write_axis(int64_t *to, int64_t stride, int64_t first, int64_t extent, uint16_t *carries,
                               int64_t count)
{
    if (extent > TILE) {
        LAD_CPU_SIMD
        for (int64_t i = 0; i < count; i++) {
            const int64_t sum = first + carries[i];
            carries[i] = sum >= extent;
            to[i * stride] = sum >= extent ? sum - extent : sum;
        }
        return;
    }
    /* This division is exact for the numbers below 2 TILE, and is one that vector units have. */
    const float reciprocal = 1 / (float)extent;
    LAD_CPU_SIMD
    for (int64_t i = 0; i < count; i++) {
        const int32_t sum = (int32_t)first + (int32_t)carries[i],
                      quotient = (int32_t)(((float)sum + 0.5F) * reciprocal);
        carries[i] = (uint16_t)quotient;
        to[i * stride] = sum - quotient * (int32_t)extent;
    }
}

/* Destroys the positions. */
LAD_CPU_CLONED static void write_coordinates(const lad_sparse_args *args, int64_t entry, int64_t start,
                                             uint16_t *positions, int64_t count)
{
    for (int axis = args->rank - 1; axis >= 0; start /= args->shape[axis--]) {
        int64_t *to = (int64_t *)args->indices + entry * args->entry_stride + axis * args->axis_stride;
        const int64_t extent = args->shape[axis];
        if (args->entry_stride == 1)
            write_axis(to, 1, start % extent, extent, positions, count);
        else
            write_axis(to, args->entry_stride, start % extent, extent, positions, count);
    }
}

typedef struct entry_listing {
    const lad_sparse_args *args;
    int64_t first, end; /* the round's elements */
    int64_t *entries;   /* for each block, its count and then its first entry; one more ends the last */
} entry_listing;

static void count_blocks(const void *opaque, int64_t first, int64_t end)
{
    const entry_listing *job = opaque;
    for (int64_t block = first, start = job->first + first * BLOCK; block < end; block++, start += BLOCK)
        job->entries[block + 1] = count_bytes(job->args->mask + start, lad_least(BLOCK, job->end - start));
}

static void list_blocks(const void *opaque, int64_t first, int64_t end)
{
    const entry_listing *job = opaque;
    const lad_sparse_args *args = job->args;
    const int64_t last = lad_least(job->first + end * BLOCK, job->end),
                  room = lad_least(job->entries[end], args->count);
    uint16_t positions[TILE] = {0};
    for (int64_t start = job->first + first * BLOCK, entry = job->entries[first];
         start < last && entry < room; start += TILE) {
        const int64_t count = lad_least(
            find_positions(args->mask + start, lad_least(TILE, last - start), positions), room - entry);
        if (args->values)
            copy_values(args, entry, start, positions, count);
        if (args->indices)
            write_coordinates(args, entry, start, positions, count);
        entry += count;
    }
}

LAD_CPU_RUNNER(lad_cpu_run_gather_nonzero)
{
    const int64_t elements = lad_volume(call->sparse->rank, call->sparse->shape);
    int64_t entries[ROUND_BLOCKS + 1];
    entries[0] = 0;
    for (entry_listing job = {call->sparse, .entries = entries}; job.first < elements; job.first = job.end) {
        job.end = lad_least(job.first + ROUND_BLOCKS * BLOCK, elements);
        const int64_t length = job.end - job.first, blocks = lad_cpu_pieces(length, BLOCK);
        lad_cpu_split(context->threads, blocks, (double)length / 16, count_blocks, &job);
        for (int64_t block = 0; block < blocks; block++)
            entries[block + 1] += entries[block];
        const double found = (double)(entries[blocks] - entries[0]);
        lad_cpu_split(context->threads, blocks, (double)length / 4 + found * (1 + call->sparse->rank),
                      list_blocks, &job);
        entries[0] = entries[blocks];
    }
    return LAD_OK;
}
