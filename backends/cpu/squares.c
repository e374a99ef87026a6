#include "backends/cpu/squares.h"

#include "backends/cpu/prefetch.h"

#define BYTES LAD_CPU_SQUARE_BYTES

typedef uint8_t vector __attribute__((vector_size(BYTES), aligned(1), may_alias));

/* The elements of the first or second halves of two rows, in turns. */
LAD_CPU_INLINE vector interleaved(int bytes, int half, vector a, vector b)
{
#define FROM(k) ((k) / bytes % 2 * BYTES + half * BYTES / 2 + (k) / bytes / 2 * bytes + (k) % bytes)
#define FOUR(k) FROM(k), FROM((k) + 1), FROM((k) + 2), FROM((k) + 3)
#ifdef __clang__
    vector both;
#pragma GCC unroll 16
    for (int k = 0; k < BYTES; k++)
        both[k] = FROM(k) < BYTES ? a[FROM(k)] : b[FROM(k) - BYTES];
    return both;
#else
    return __builtin_shuffle(a, b, (vector){FOUR(0), FOUR(4), FOUR(8), FOUR(12)});
#endif
}

/* Transposes a square whose rows are vectors. Each round rotates the bits of an element's place by one. */
LAD_CPU_INLINE void transpose_square(int bytes, char *to, int64_t to_step, const char *from,
                                     int64_t from_line)
{
    const int edge = BYTES / bytes;
    vector rows[2][BYTES];
    int now = 0;
#pragma GCC unroll 16
    for (int i = 0; i < edge; i++)
        rows[0][i] = *(const vector *)(from + i * from_line);
#pragma GCC unroll 4
    for (int done = 1; done < edge; done *= 2, now = !now) {
#pragma GCC unroll 16
        for (int i = 0; i < edge; i++)
            rows[!now][i] = interleaved(bytes, i % 2, rows[now][i / 2], rows[now][i / 2 + edge / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < edge; i++)
        *(vector *)(to + i * to_step) = rows[now][i];
}

/* The last squares may overlap those before them. */
LAD_CPU_INLINE void transpose_lines(int bytes, int64_t lines, int64_t count, char *to, int64_t to_step,
                                    const char *from, int64_t from_line, int64_t ahead)
{
    const int64_t edge = BYTES / bytes;
    for (int64_t next_line = 0; next_line < lines; next_line += edge) {
        const int64_t line = lad_least(next_line, lines - edge);
        char *into = to + line * bytes;
        const char *out_of = from + line * from_line;
        for (int64_t i = 0; i < count - edge; i += edge)
            transpose_square(bytes, into + i * to_step, to_step, out_of + i * bytes, from_line);
        transpose_square(bytes, into + (count - edge) * to_step, to_step, out_of + (count - edge) * bytes,
                         from_line);
        for (int64_t i = 0; ahead && i < edge; i++)
            lad_cpu_prefetch(out_of + i * from_line + ahead, count * bytes);
    }
}

void lad_cpu_transpose_lines(int64_t bytes, int64_t lines, int64_t count, char *to, int64_t to_step,
                             const char *from, int64_t from_line, int64_t ahead)
{
    if (bytes == 8)
        transpose_lines(8, lines, count, to, to_step, from, from_line, ahead);
    else if (bytes == 4)
        transpose_lines(4, lines, count, to, to_step, from, from_line, ahead);
    else if (bytes == 2)
        transpose_lines(2, lines, count, to, to_step, from, from_line, ahead);
    else
        transpose_lines(1, lines, count, to, to_step, from, from_line, ahead);
}
