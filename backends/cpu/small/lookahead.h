/* Asks for the next group's memory a little at a time, so that waiting for it overlaps the arithmetic.
 *
 * The processor does not foresee a group's LANES interleaved walks, and reads nothing while it computes. */
#ifndef LAD_BACKENDS_CPU_SMALL_LOOKAHEAD_H
#define LAD_BACKENDS_CPU_SMALL_LOOKAHEAD_H

#include "backends/cpu/small/scalar.h"

#define CACHE_LINE 64
#define MAX_STREAMS 4
/* A walk in shorter steps is left to the processor, which follows one matrix better than a group. */
#define MIN_GROUP_BYTES 1024
#define MIN_MATRIX_BYTES 4096
/* Into the second-level cache, since the first is full of the image. */
#define FETCH(address) __builtin_prefetch(address, 0, 2)

typedef struct stream {
    const char *next, *end;
    ptrdiff_t group_bytes, turn_bytes;
} stream;

typedef struct lookahead {
    int64_t second; /* where the second group starts */
    ptrdiff_t size; /* of a group; 0 if there are too few to bother */
    int turns;      /* that the arithmetic has offered */
    int stream_count;
    stream streams[MAX_STREAMS];
} lookahead;

/* For a walk over matrices first .. end - 1, `size` at a time. */
INLINE void look_from(lookahead *ahead, int64_t first, int64_t end, ptrdiff_t size)
{
    ahead->second = first + size;
    ahead->size = end - first > 2 * size ? size : 0;
    ahead->turns = ahead->stream_count = 0;
}

INLINE void look_at(lookahead *ahead, lad_packed operand)
{
    const ptrdiff_t each = operand.stride * PARTS * (ptrdiff_t)sizeof(real), bytes = ahead->size * each;
    if (operand.data && bytes >= (ahead->size == 1 ? MIN_MATRIX_BYTES : MIN_GROUP_BYTES)) {
        const char *second = (const char *)operand.data + ahead->second * each;
        ahead->streams[ahead->stream_count++] = (stream){second, second, bytes, 0};
    }
}

/* Instead of turns, for a small group: `count` elements of an input and an output, from `offset` on. */
INLINE void look_at_once(const real *in, const real *out, ptrdiff_t offset, ptrdiff_t count)
{
    if (count * sizeof(real) < MIN_GROUP_BYTES)
        return;
    _Pragma("GCC unroll 4") for (ptrdiff_t at = 0; at < count; at += CACHE_LINE / sizeof(real))
    {
        FETCH(in + offset + at);
        FETCH(out + offset + at);
    }
}

/* One turn. */
INLINE void look_ahead(lookahead *ahead)
{
    ahead->turns++;
    for (stream *s = ahead->streams; s < ahead->streams + ahead->stream_count; s++) {
        const char *next = s->next, *stop = s->end - next < s->turn_bytes ? s->end : next + s->turn_bytes;
        for (; next < stop; next += CACHE_LINE)
            FETCH(next);
        s->next = next;
    }
}

/* Starts on a group. The first group shows how many turns each will offer. */
INLINE void look_further(lookahead *ahead)
{
    for (stream *s = ahead->streams; s < ahead->streams + ahead->stream_count; s++) {
        if (s->turn_bytes == 0 && ahead->turns > 0)
            s->turn_bytes = s->group_bytes / ahead->turns + 1;
        s->next = s->end;
        s->end += s->group_bytes;
    }
    ahead->turns = 0;
    look_ahead(ahead);
}

#endif
