/* The instances of words.inc, and the vector operations that each is made of. */
#include "backends/cpu/words.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A vector of one word. */
#define TARGET
#define VECTOR WORD
#define LANES 1
#define LOAD(from) (*(from))
#define STORE(to, v) (*(to) = (v))
#define SPREAD(word) (word)
#define LOAD_SOME(from, count) ((count) > 0 ? *(from) : WORD_MAX)
#define STORE_SOME(to, count, v) ((count) > 0 ? (void)STORE(to, v) : (void)0)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) < (b) ? (b) : (a))
#define SWAPPED(v, bits) (v)
#define ORDERED(a, b, bit) (a)
#define SPLIT(v, pivots, low, high) (*(low) = (high)[-1] = (v), (v) > (pivots))

#define NAMED(name) name##_32
#define WORD int32_t
#define WORD_MAX INT32_MAX
#include "backends/cpu/words.inc"

#define NAMED(name) name##_64
#define WORD int64_t
#define WORD_MAX INT64_MAX
#include "backends/cpu/words.inc" // NOLINT(readability-duplicate-include): once for each instance

#ifdef __x86_64__

#undef TARGET
#undef VECTOR
#undef LANES
#undef LOAD
#undef STORE
#undef SPREAD
#undef LOAD_SOME
#undef STORE_SOME
#undef LESSER
#undef GREATER
#undef SWAPPED
#undef ORDERED
#undef SPLIT

/* The operations of each level take `wide` for words of 64 bits, which most see as pairs of 32. */
#define WIDE (sizeof(WORD) == 8)
#define LANES ((int)(sizeof(VECTOR) / sizeof(WORD)))
#define LOAD(from) LEVEL(load)(from)
#define STORE(to, v) LEVEL(store)(to, v)
#define SPREAD(word) LEVEL(spread)(WIDE, word)
#define LOAD_SOME(from, count) LEVEL(load_some)(WIDE, from, count, SPREAD(WORD_MAX))
#define STORE_SOME(to, count, v) LEVEL(store_some)(WIDE, to, count, v)
#define LESSER(a, b) LEVEL(lesser)(WIDE, a, b)
#define GREATER(a, b) LEVEL(greater)(WIDE, a, b)
#define SWAPPED(v, bits) LEVEL(swapped)(v, (bits) << WIDE)
#define ORDERED(a, b, bit) LEVEL(ordered)(WIDE, a, b, bit)
#define SPLIT(v, pivots, low, high) LEVEL(split)(WIDE, v, pivots, low, high)

/* For each mask of 8 lanes, the lanes that it lacks and then those that it has. */
static uint8_t split_order[256][8];

__attribute__((constructor)) static void make_split_order(void)
{
    for (unsigned mask = 0; mask < 256; mask++) {
        uint8_t *next = split_order[mask];
        for (unsigned has = 0; has < 2; has++)
            for (uint8_t lane = 0; lane < 8; lane++)
                if ((mask >> lane & 1) == has)
                    *next++ = lane;
    }
}

#define TARGET __attribute__((target("avx2,popcnt")))
#define VECTOR __m256i
#define LEVEL(name) name##_avx2
#define LANE_NUMBERS _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)

TARGET LAD_CPU_INLINE __m256i load_avx2(const void *from)
{
    return _mm256_loadu_si256(from);
}

TARGET LAD_CPU_INLINE void store_avx2(void *to, __m256i v)
{
    _mm256_storeu_si256(to, v);
}

TARGET LAD_CPU_INLINE __m256i spread_avx2(bool wide, int64_t word)
{
    return wide ? _mm256_set1_epi64x(word) : _mm256_set1_epi32((int32_t)word);
}

TARGET LAD_CPU_INLINE __m256i first_lanes_avx2(bool wide, int64_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count * (1 + wide)), LANE_NUMBERS);
}

TARGET LAD_CPU_INLINE __m256i load_some_avx2(bool wide, const void *from, int64_t count, __m256i rest)
{
    const __m256i mask = first_lanes_avx2(wide, count);
    return _mm256_blendv_epi8(rest, _mm256_maskload_epi32(from, mask), mask);
}

TARGET LAD_CPU_INLINE void store_some_avx2(bool wide, void *to, int64_t count, __m256i v)
{
    _mm256_maskstore_epi32(to, first_lanes_avx2(wide, count), v);
}

/* b in the lanes of the mask, and a in the rest. */
TARGET LAD_CPU_INLINE __m256i chosen_avx2(__m256i a, __m256i b, __m256i mask)
{
    return a ^ ((a ^ b) & mask);
}

TARGET LAD_CPU_INLINE __m256i lesser_avx2(bool wide, __m256i a, __m256i b)
{
    return wide ? chosen_avx2(a, b, _mm256_cmpgt_epi64(a, b)) : _mm256_min_epi32(a, b);
}

TARGET LAD_CPU_INLINE __m256i greater_avx2(bool wide, __m256i a, __m256i b)
{
    return wide ? chosen_avx2(b, a, _mm256_cmpgt_epi64(a, b)) : _mm256_max_epi32(a, b);
}

TARGET LAD_CPU_INLINE __m256i swapped_avx2(__m256i v, int bits)
{
    return bits == 1   ? _mm256_shuffle_epi32(v, 0xb1)
           : bits == 2 ? _mm256_shuffle_epi32(v, 0x4e)
           : bits == 3 ? _mm256_shuffle_epi32(v, 0x1b)
                       : _mm256_permutevar8x32_epi32(v, LANE_NUMBERS ^ _mm256_set1_epi32(bits));
}

TARGET LAD_CPU_INLINE __m256i ordered_avx2(bool wide, __m256i a, __m256i b, int bit)
{
    if (wide)
        return chosen_avx2(a, b,
                           _mm256_cmpgt_epi64(a, b) ^ (bit == 1 ? _mm256_setr_epi64x(0, -1, 0, -1)
                                                                : _mm256_setr_epi64x(0, 0, -1, -1)));
    const __m256i lesser = _mm256_min_epi32(a, b), greater = _mm256_max_epi32(a, b);
    return bit == 1   ? _mm256_blend_epi32(lesser, greater, 0xaa)
           : bit == 2 ? _mm256_blend_epi32(lesser, greater, 0xcc)
                      : _mm256_blend_epi32(lesser, greater, 0xf0);
}

TARGET LAD_CPU_INLINE int64_t split_avx2(bool wide, __m256i v, __m256i pivots, void *low, void *high)
{
    const __m256i is_above = wide ? _mm256_cmpgt_epi64(v, pivots) : _mm256_cmpgt_epi32(v, pivots);
    const unsigned mask = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(is_above));
    v = _mm256_permutevar8x32_epi32(v,
                                    _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)split_order[mask])));
    store_avx2(low, v);
    store_avx2((char *)high - sizeof v, v);
    return __builtin_popcount(mask) >> wide;
}

#define NAMED(name) name##_avx2_32
#define WORD int32_t
#define WORD_MAX INT32_MAX
#include "backends/cpu/words.inc" // NOLINT(readability-duplicate-include): once for each instance

#define NAMED(name) name##_avx2_64
#define WORD int64_t
#define WORD_MAX INT64_MAX
#include "backends/cpu/words.inc" // NOLINT(readability-duplicate-include): once for each instance

#undef TARGET
#undef VECTOR
#undef LEVEL
#undef LANE_NUMBERS
#define TARGET __attribute__((target("avx512f,popcnt")))
#define VECTOR __m512i
#define LEVEL(name) name##_avx512
#define LANE_NUMBERS _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

TARGET LAD_CPU_INLINE __m512i load_avx512(const void *from)
{
    return _mm512_loadu_si512(from);
}

TARGET LAD_CPU_INLINE void store_avx512(void *to, __m512i v)
{
    _mm512_storeu_si512(to, v);
}

TARGET LAD_CPU_INLINE __m512i spread_avx512(bool wide, int64_t word)
{
    return wide ? _mm512_set1_epi64(word) : _mm512_set1_epi32((int32_t)word);
}

TARGET LAD_CPU_INLINE __mmask16 first_lanes_avx512(bool wide, int64_t count)
{
    return _mm512_cmpgt_epi32_mask(_mm512_set1_epi32((int)count * (1 + wide)), LANE_NUMBERS);
}

TARGET LAD_CPU_INLINE __m512i load_some_avx512(bool wide, const void *from, int64_t count, __m512i rest)
{
    return _mm512_mask_loadu_epi32(rest, first_lanes_avx512(wide, count), from);
}

TARGET LAD_CPU_INLINE void store_some_avx512(bool wide, void *to, int64_t count, __m512i v)
{
    _mm512_mask_storeu_epi32(to, first_lanes_avx512(wide, count), v);
}

TARGET LAD_CPU_INLINE __m512i lesser_avx512(bool wide, __m512i a, __m512i b)
{
    return wide ? _mm512_min_epi64(a, b) : _mm512_min_epi32(a, b);
}

TARGET LAD_CPU_INLINE __m512i greater_avx512(bool wide, __m512i a, __m512i b)
{
    return wide ? _mm512_max_epi64(a, b) : _mm512_max_epi32(a, b);
}

TARGET LAD_CPU_INLINE __m512i swapped_avx512(__m512i v, int bits)
{
    return bits == 1   ? _mm512_shuffle_epi32(v, _MM_PERM_CDAB)
           : bits == 2 ? _mm512_shuffle_epi32(v, _MM_PERM_BADC)
           : bits == 3 ? _mm512_shuffle_epi32(v, _MM_PERM_ABCD)
                       : _mm512_permutexvar_epi32(LANE_NUMBERS ^ _mm512_set1_epi32(bits), v);
}

TARGET LAD_CPU_INLINE __m512i ordered_avx512(bool wide, __m512i a, __m512i b, int bit)
{
    const __mmask16 upper = bit == 1 ? 0xaaaa : bit == 2 ? 0xcccc : bit == 4 ? 0xf0f0 : 0xff00;
    return wide ? _mm512_mask_max_epi64(_mm512_min_epi64(a, b), (__mmask8)upper, a, b)
                : _mm512_mask_max_epi32(_mm512_min_epi32(a, b), upper, a, b);
}

/* Compressing straight into memory is very slow on some processors. */
TARGET LAD_CPU_INLINE int64_t split_avx512(bool wide, __m512i v, __m512i pivots, void *low, void *high)
{
    const unsigned mask = wide ? _mm512_cmpgt_epi64_mask(v, pivots) : _mm512_cmpgt_epi32_mask(v, pivots);
    const int above = __builtin_popcount(mask);
    if (wide) {
        v = _mm512_permutexvar_epi64(_mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)split_order[mask])),
                                     v);
        store_avx512(low, v);
        store_avx512((char *)high - sizeof v, v);
    } else {
        store_avx512(low, _mm512_mask_compress_epi32(v, (__mmask16)~mask, v));
        _mm512_mask_storeu_epi32((int32_t *)high - above, (__mmask16)((1U << above) - 1),
                                 _mm512_mask_compress_epi32(v, (__mmask16)mask, v));
    }
    return above;
}

#define NAMED(name) name##_avx512_32
#define WORD int32_t
#define WORD_MAX INT32_MAX
#include "backends/cpu/words.inc" // NOLINT(readability-duplicate-include): once for each instance

#define NAMED(name) name##_avx512_64
#define WORD int64_t
#define WORD_MAX INT64_MAX
#include "backends/cpu/words.inc" // NOLINT(readability-duplicate-include): once for each instance

#endif

const lad_word_kernels *lad_word_kernels_for(const lad_small_level *level, size_t bytes)
{
#ifdef __x86_64__
    if (level->f64->lanes == 8)
        return bytes == 8 ? &kernels_avx512_64 : &kernels_avx512_32;
    if (level->f64->lanes == 4)
        return bytes == 8 ? &kernels_avx2_64 : &kernels_avx2_32;
#else
    (void)level;
#endif
    return bytes == 8 ? &kernels_64 : &kernels_32;
}
