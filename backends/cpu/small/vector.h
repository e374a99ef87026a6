/* A vector of LANE_BYTES bytes of LANE_BITS-bit reals, in the compiler's vector extensions. */
#ifndef LAD_BACKENDS_CPU_SMALL_VECTOR_H
#define LAD_BACKENDS_CPU_SMALL_VECTOR_H

#include "backends/cpu/small/small.h"

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

/* Loops with constant bounds must unroll, or their arrays would not live in registers. A build that is not
 * for speed saves the compiler that work. */
#ifdef LANE_COMPACT
#define INLINE static inline
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 64")
#endif
#define OUTLINE static __attribute__((noinline))

#if LANE_BITS == 32
typedef float real;
typedef int32_t whole;
#define SQRT __builtin_sqrtf
#define LEAST_NORMAL FLT_MIN
#define LARGEST FLT_MAX
#define EPSILON FLT_EPSILON
#define WHOLE_MAX INT32_MAX
#else
typedef double real;
typedef int64_t whole;
#define SQRT __builtin_sqrt
#define LEAST_NORMAL DBL_MIN
#define LARGEST DBL_MAX
#define EPSILON DBL_EPSILON
#define WHOLE_MAX INT64_MAX
#endif

/* An x86 without AVX is not worth the compiler's time on special cases. */
#if defined(__x86_64__) && LANE_BYTES == 16
#define IS_RARE 1
#else
#define IS_RARE 0
#endif

#define LANES (LANE_BYTES * 8 / LANE_BITS)
/* Shuffles are cheap only within a piece of 16 bytes. */
#define PIECE (128 / LANE_BITS)
#define PIECES (LANE_BYTES / 16)

typedef real vec __attribute__((vector_size(LANE_BYTES)));
typedef whole mask __attribute__((vector_size(LANE_BYTES)));
/* In a caller's memory, which is aligned only to its elements. */
typedef real loose_vec __attribute__((vector_size(LANE_BYTES), aligned(sizeof(real))));
typedef real loose_piece __attribute__((vector_size(16), aligned(sizeof(real))));

/* Lists f(x, p) for each piece p. */
#if PIECES == 1
#define EACH_PIECE(f, x) f(x, 0)
#elif PIECES == 2
#define EACH_PIECE(f, x) f(x, 0), f(x, 1)
#else
#define EACH_PIECE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3)
#endif

/* Before version 12, GCC shuffles only vectors of one length, and pieces have to go through memory. */
#if __has_builtin(__builtin_shufflevector)
#define SHUFFLE __builtin_shufflevector
#define SHUFFLES_PIECES (PIECES > 1)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#define SHUFFLES_PIECES 0
#endif

INLINE ptrdiff_t lesser(ptrdiff_t a, ptrdiff_t b)
{
    return a < b ? a : b;
}

INLINE ptrdiff_t greater(ptrdiff_t a, ptrdiff_t b)
{
    return a < b ? b : a;
}

INLINE vec splat(real x)
{
    return x - (vec){0};
}

INLINE vec pick(mask where, vec yes, vec no)
{
    return (vec)((where & (mask)yes) | (~where & (mask)no));
}

INLINE vec magnitude(vec x)
{
    return (vec)((mask)x & WHOLE_MAX);
}

INLINE vec root(vec x)
{
    vec y = x;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        y[lane] = SQRT(x[lane]);
    return y;
}

/* False for NaN. */
INLINE mask is_positive_and_finite(vec x)
{
    return (x > 0) & (x < (real)INFINITY);
}

/* Whether 1 / x neither overflows nor loses digits. False for NaN. */
INLINE mask has_reciprocal(vec x)
{
    return (magnitude(x) >= LEAST_NORMAL) & (magnitude(x) <= 1 / LEAST_NORMAL);
}

INLINE bool in_every_lane(mask m)
{
    typedef int64_t words __attribute__((vector_size(LANE_BYTES)));
    int64_t all = -1;
    UNROLLED
    for (int word = 0; word < LANE_BYTES / 8; word++)
        all &= ((words)m)[word];
    return all == -1;
}

/* Transposes the square that PIECE vectors form in each of their pieces. */
INLINE void transpose_pieces(vec v[PIECE])
{
#if PIECE == 2
#define ZIP(half, p) 2 * (p) + (half), LANES + 2 * (p) + (half)
    const vec low = SHUFFLE(v[0], v[1], EACH_PIECE(ZIP, 0)), high = SHUFFLE(v[0], v[1], EACH_PIECE(ZIP, 1));
    v[0] = low;
    v[1] = high;
#else
#define UNZIP(odd, p) \
    4 * (p) + (odd), 4 * (p) + (odd) + 2, LANES + 4 * (p) + (odd), LANES + 4 * (p) + (odd) + 2
    UNROLLED
    for (int turn = 0; turn < 2; turn++) {
        const vec a = v[0], b = v[1], c = v[2], d = v[3];
        v[0] = SHUFFLE(a, b, EACH_PIECE(UNZIP, 0));
        v[1] = SHUFFLE(c, d, EACH_PIECE(UNZIP, 0));
        v[2] = SHUFFLE(a, b, EACH_PIECE(UNZIP, 1));
        v[3] = SHUFFLE(c, d, EACH_PIECE(UNZIP, 1));
    }
#endif
}

/* The positions of the elements of piece p. */
#if PIECE == 2
#define WITHIN(first, p) (first) + 2 * (p), (first) + 2 * (p) + 1
#else
#define WITHIN(first, p) \
    (first) + 4 * (p), (first) + 4 * (p) + 1, (first) + 4 * (p) + 2, (first) + 4 * (p) + 3
#endif

INLINE vec joined(const loose_piece pieces[PIECES])
{
#if !SHUFFLES_PIECES
    vec v;
    memcpy(&v, pieces, sizeof v);
    return v;
#elif PIECES == 2
    return SHUFFLE(pieces[0], pieces[1], EACH_PIECE(WITHIN, 0));
#else
    return SHUFFLE(SHUFFLE(pieces[0], pieces[1], WITHIN(0, 0), WITHIN(0, 1)),
                   SHUFFLE(pieces[2], pieces[3], WITHIN(0, 0), WITHIN(0, 1)), EACH_PIECE(WITHIN, 0));
#endif
}

INLINE void split(vec v, loose_piece pieces[PIECES])
{
#if SHUFFLES_PIECES
#define TAKE(from, p) pieces[p] = SHUFFLE(from, from, WITHIN(0, p))
    EACH_PIECE(TAKE, v);
#else
    memcpy(pieces, &v, sizeof v);
#endif
}

#endif
