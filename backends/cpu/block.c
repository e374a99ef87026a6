/* Copies of strided blocks, and TRANSPOSE, which is made of them. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/prefetch.h"
#include "backends/cpu/squares.h"

#include <stdlib.h>
#include <string.h>

/* Below these a call of the C library costs more than the loop that it replaces. */
#define MIN_MEMMOVE_BYTES 128
#define MIN_MEMSET_BYTES 2048
#define MIN_WIDE_FILL_BYTES 512
#define MOST_SHORT_ROW 4
#define LEAST_SHORT_ROWS 16
#define FAR_BYTES 2048
#define TRANSPOSE_EDGE INT64_C(32)

/* A column that is broadcast fills each row of a tile in turn. */
LAD_CPU_CLONED_WIDE static void fill_words(int64_t bytes, int64_t count, char *to, const char *from)
{
    typedef uint64_t word __attribute__((aligned(1), may_alias));
    uint32_t halves[2];
    memcpy(&halves[0], from, 4);
    memcpy(&halves[1], from + bytes - 4, 4);
    const uint64_t value = *(const word *)halves;
    for (int64_t i = 0; i < count * bytes / 8; i++)
        ((word *)to)[i] = value;
    *(word *)(to + count * bytes - 8) = value;
}

LAD_CPU_INLINE void copy_line(int64_t bytes, int64_t count, char *to, int64_t to_step, const char *from,
                              int64_t from_step)
{
    if (to_step == bytes && from_step == bytes && count * bytes >= MIN_MEMMOVE_BYTES) {
        memmove(to, from, (size_t)(count * bytes));
    } else if (to_step == bytes && from_step == 0 && count * bytes >= MIN_MEMSET_BYTES &&
               memcmp(from, from + 1, (size_t)bytes - 1) == 0) {
        memset(to, *from, (size_t)(count * bytes));
    } else if (to_step == bytes && from_step == 0) {
        char value[LAD_MAX_ELEMENT_BYTES];
        memcpy(value, from, (size_t)bytes);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * bytes, value, (size_t)bytes);
    } else if (to_step == bytes && from_step == -bytes && bytes <= 8) {
        LAD_CPU_SIMD
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * bytes, from - i * bytes, (size_t)bytes);
    } else if (to_step == bytes && from_step == 2 * bytes &&
               (bytes == 4 || bytes == 8)) { /* complex numbers' parts */
        LAD_CPU_SIMD
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * bytes, from + 2 * i * bytes, (size_t)bytes);
    } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            memmove(to + i * to_step, from + i * from_step, (size_t)bytes);
    }
}

LAD_CPU_INLINE void copy_block(int64_t bytes, const int64_t extent[3], char *to, const int64_t to_stride[3],
                               const char *from, const int64_t from_stride[3])
{
    /* The inner loop follows the source, unless that would make it very short. */
    const bool swapped =
        extent[2] < 4 ? extent[1] > extent[2]
                      : extent[1] >= 4 && from_stride[1] && llabs(from_stride[1]) < llabs(from_stride[2]);
    const int inner = swapped ? 1 : 2, outer = 3 - inner;
    const int64_t lines = extent[outer], count = extent[inner];
    const int64_t to_line = to_stride[outer] * bytes, to_step = to_stride[inner] * bytes;
    const int64_t from_line = from_stride[outer] * bytes, from_step = from_stride[inner] * bytes;
    const bool in_squares = bytes < LAD_CPU_SQUARE_BYTES && from_step == bytes && to_line == bytes &&
                            lad_least(lines, count) * bytes >= LAD_CPU_SQUARE_BYTES &&
                            llabs(to_step) >= lines * bytes;
    /* A transposing walk goes on below this tile in the source, and beside it in the result. */
    const bool is_short = count * bytes < FAR_BYTES;
    const bool far_from = is_short && from_step == bytes && to_step != bytes && from_line >= FAR_BYTES;
    const bool far_to = is_short && to_step == bytes && to_line >= FAR_BYTES;
    for (int64_t plane = 0; plane < extent[0]; plane++) {
        char *to_plane = to + plane * to_stride[0] * bytes;
        const char *from_plane = from + plane * from_stride[0] * bytes;
        if (in_squares)
            lad_cpu_transpose_lines(bytes, lines, count, to_plane, to_step, from_plane, from_line,
                                    far_from ? lines * from_line : 0);
        for (int64_t line = 0; !in_squares && line < lines; line++) {
            char *into = to_plane + line * to_line;
            const char *out_of = from_plane + line * from_line;
            copy_line(bytes, count, into, to_step, out_of, from_step);
            if (far_from)
                lad_cpu_prefetch(out_of + lines * from_line, count * bytes);
            if (far_to)
                lad_cpu_prefetch(into + count * bytes, count * bytes);
        }
    }
}

/* With its sizes known, the compiler makes shuffles of such a loop. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are statements and types */
#define EACH_OF_ROWS(length, statement) \
    LAD_CPU_SIMD                        \
    for (int64_t i = 0; i < count; i++) \
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < (length); k++) statement
#define SHORT_ROWS(length)                                               \
    if (to_lines) {                                                      \
        EACH_OF_ROWS(length, out[k * apart + i] = in[i * (length) + k]); \
    } else {                                                             \
        EACH_OF_ROWS(length, out[i * (length) + k] = in[k * apart + i]); \
    }
#define SHORT_ROWS_OF(type)                                      \
    typedef type __attribute__((may_alias, aligned(1))) element; \
    element *const out = to;                                     \
    const element *const in = from;                              \
    if (length == 2) {                                           \
        SHORT_ROWS(2)                                            \
    } else if (length == 3) {                                    \
        SHORT_ROWS(3)                                            \
    } else {                                                     \
        SHORT_ROWS(4)                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Copies `count` packed rows of `length` elements to that many lines, which are `apart`, or else from them.
 */
LAD_CPU_CLONED static void copy_short_rows(size_t bytes, int64_t length, int64_t count, bool to_lines,
                                           int64_t apart, void *to, const void *from)
{
    if (bytes == 8) {
        SHORT_ROWS_OF(uint64_t)
    } else if (bytes == 4) {
        SHORT_ROWS_OF(uint32_t)
    } else {
        SHORT_ROWS_OF(uint8_t)
    }
}

/* Points in two to four dimensions, say, are turned into one line for each coordinate, or back. */
static bool copies_short_rows(size_t bytes, const int64_t extent[3], void *to, const int64_t to_stride[3],
                              const void *from, const int64_t from_stride[3])
{
    const int along = extent[2] <= MOST_SHORT_ROW ? 2 : extent[1] > 1 ? 1 : 0, across = along == 2 ? 1 : 2;
    const int64_t length = extent[along], count = extent[across];
    if (length < 2 || length > MOST_SHORT_ROW || count < LEAST_SHORT_ROWS || extent[3 - along - across] > 1 ||
        bytes == 2 || bytes == 16)
        return false;
    const bool to_lines = from_stride[along] == 1 && from_stride[across] == length &&
                          to_stride[across] == 1 && to_stride[along] >= count;
    if (!to_lines && !(to_stride[along] == 1 && to_stride[across] == length && from_stride[across] == 1))
        return false;
    copy_short_rows(bytes, length, count, to_lines, (to_lines ? to_stride : from_stride)[along], to, from);
    return true;
}

LAD_CPU_CLONED static void copy_any_block(size_t element_bytes, const int64_t extent[3], void *to,
                                          const int64_t to_stride[3], const void *from,
                                          const int64_t from_stride[3])
{
    switch (element_bytes) {
    case 1:
        copy_block(1, extent, to, to_stride, from, from_stride);
        break;
    case 2:
        copy_block(2, extent, to, to_stride, from, from_stride);
        break;
    case 4:
        copy_block(4, extent, to, to_stride, from, from_stride);
        break;
    case 8:
        copy_block(8, extent, to, to_stride, from, from_stride);
        break;
    default:
        copy_block(16, extent, to, to_stride, from, from_stride);
    }
}

void lad_cpu_copy_block(size_t element_bytes, const int64_t extent[3], void *to, const int64_t to_stride[3],
                        const void *from, const int64_t from_stride[3])
{
    const int64_t bytes = (int64_t)element_bytes;
    if (from_stride[2] == 0 && to_stride[2] == 1 && extent[0] == 1 &&
        extent[2] * bytes >= MIN_WIDE_FILL_BYTES && (bytes == 4 || bytes == 8)) {
        for (int64_t row = 0; row < extent[1]; row++)
            fill_words(bytes, extent[2], (char *)to + row * to_stride[1] * bytes,
                       (const char *)from + row * from_stride[1] * bytes);
        return;
    }
    if (copies_short_rows(element_bytes, extent, to, to_stride, from, from_stride))
        return;
    /* The outermost loop takes the longest strides of the source. */
    if (extent[0] > 1 &&
        (extent[1] == 1 || (extent[2] >= 4 && llabs(from_stride[0]) < llabs(from_stride[1]))))
        copy_any_block(element_bytes, (int64_t[]){extent[1], extent[0], extent[2]}, to,
                       (int64_t[]){to_stride[1], to_stride[0], to_stride[2]}, from,
                       (int64_t[]){from_stride[1], from_stride[0], from_stride[2]});
    else
        copy_any_block(element_bytes, extent, to, to_stride, from, from_stride);
}

/* An item is a strip of tiles, from the diagonal down, with its mirror image. Small matrices go several
 * to a tile. */
typedef struct transpose_job {
    const lad_matrix_args *args;
    size_t bytes;
    int64_t strips, matrices_per_tile;
} transpose_job;

/* Both tiles pass through the cache whole, so each line of the matrix is read once and written once. */
static void swap_tiles(const transpose_job *job, int64_t index, int64_t row, int64_t column)
{
    _Alignas(64) char held[2][TRANSPOSE_EDGE * TRANSPOSE_EDGE * LAD_MAX_ELEMENT_BYTES];
    const lad_matrix_args *args = job->args;
    const int64_t planes = lad_least(job->matrices_per_tile, args->count - index);
    const int64_t corner[2] = {row, column}, edge[2] = {lad_least(TRANSPOSE_EDGE, args->n - row),
                                                        lad_least(TRANSPOSE_EDGE, args->n - column)};
    const int64_t in_matrix[3] = {args->a.stride, args->a.ld, 1};
    const int sides = row == column ? 1 : 2;
    for (int side = 0; side < sides; side++) {
        const int64_t rows = edge[side], columns = edge[1 - side];
        lad_cpu_copy_block(job->bytes, (int64_t[]){planes, columns, rows}, held[side],
                           (int64_t[]){rows * columns, 1, columns},
                           lad_cpu_element(args->a, index, corner[side], corner[1 - side], job->bytes),
                           in_matrix);
    }
    for (int side = 0; side < sides; side++) {
        const int64_t rows = edge[1 - side], columns = edge[side];
        lad_cpu_copy_block(job->bytes, (int64_t[]){planes, columns, rows},
                           lad_cpu_element(args->a, index, corner[1 - side], corner[side], job->bytes),
                           in_matrix, held[side], (int64_t[]){rows * columns, rows, 1});
    }
}

static void transpose_strips(const void *opaque, int64_t first, int64_t end)
{
    const transpose_job *job = opaque;
    for (int64_t item = first; item < end; item++) {
        const int64_t column = item % job->strips * TRANSPOSE_EDGE;
        for (int64_t row = column; row < job->args->n; row += TRANSPOSE_EDGE)
            swap_tiles(job, item / job->strips * job->matrices_per_tile, row, column);
    }
}

LAD_CPU_RUNNER(lad_cpu_run_transpose)
{
    const lad_matrix_args *args = call->matrix;
    const int64_t edge = lad_least(args->n, TRANSPOSE_EDGE);
    const transpose_job job = {args, lad_dtype_bytes(call->dtype), lad_cpu_pieces(args->n, TRANSPOSE_EDGE),
                               TRANSPOSE_EDGE * TRANSPOSE_EDGE / (edge * edge)};
    lad_cpu_split(context->threads, lad_cpu_pieces(args->count, job.matrices_per_tile) * job.strips,
                  (double)args->count * (double)args->n * (double)args->n, transpose_strips, &job);
    return LAD_OK;
}
