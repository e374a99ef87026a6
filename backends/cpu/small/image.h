/* A group is LANES consecutive matrices of a batch. Its image is one matrix of `num`, with a lane for each.
 *
 * An image lies as its matrices do, so that layout is only a matter of steps. In a group that is not full
 * the last matrix fills the spare lanes too: they compute the same bits and store them in the same place. */
#ifndef LAD_BACKENDS_CPU_SMALL_IMAGE_H
#define LAD_BACKENDS_CPU_SMALL_IMAGE_H

#include "backends/cpu/small/lookahead.h"

#define MAX_ORDER LAD_SMALL_MAX_ORDER
#define IMAGE_VECTORS (MAX_ORDER * (MAX_ORDER + 1))
/* Lines that are a multiple of this apart compete for a few sets of the cache. */
#define CROWDED_BYTES 512
/* With fewer reals in a line, moving a whole matrix as one run is quicker than moving its triangle line by
 * line. */
#define MIN_TRIANGLE_REALS (LANES > 2 * PIECE + 2 ? LANES : 2 * PIECE + 2)

#define LINES_PER_TURN 4
#define PIECE_ELEMENTS (PIECE / PARTS)

typedef struct grid {
    num *at;
    ptrdiff_t down, across;
} grid;

#define AT(g, i, j) ((g).at[(i) * (g).down + (j) * (g).across])

INLINE grid from(grid g, ptrdiff_t i, ptrdiff_t j)
{
    return (grid){&AT(g, i, j), g.down, g.across};
}

INLINE grid transposed(grid g)
{
    return (grid){g.at, g.across, g.down};
}

INLINE grid upside_down(grid g, ptrdiff_t rows)
{
    return (grid){&AT(g, rows - 1, 0), -g.down, g.across};
}

/* Both axes reversed, which makes an upper triangle a lower one. */
INLINE grid half_turned(grid g, ptrdiff_t n)
{
    return (grid){&AT(g, n - 1, n - 1), -g.down, -g.across};
}

/* What counts of each line: all, up to the diagonal, or from it. */
typedef enum portion { WHOLE, HEAD, TAIL } portion;

/* How one operand goes between memory and its image. Sizes count elements. In memory and in an image alike, a
 * complex element is two reals in a row, so it moves as they would. */
typedef struct route {
    real *data;
    ptrdiff_t stride, size;
    ptrdiff_t lines, length, pitch; /* the runs that are contiguous in memory; their distance in the image */
    portion portion;
    grid image;
} route;

INLINE route route_of(lad_packed operand, ptrdiff_t rows, ptrdiff_t columns, lad_part part, num *room)
{
    const ptrdiff_t length = operand.by_rows ? columns : rows, size = rows * columns;
    route r = {operand.data, operand.stride, size, 1, size, length, WHOLE, {room, 1, length}};
    if (part != LAD_PART_ALL && length * PARTS >= MIN_TRIANGLE_REALS)
        r.portion = (part == LAD_PART_LOWER) == operand.by_rows ? HEAD : TAIL;
    if (length * PARTS * LANE_BYTES % CROWDED_BYTES == 0 && size > length)
        r.image.across = ++r.pitch;
    if (r.portion != WHOLE || r.pitch != length) {
        r.lines = operand.by_rows ? rows : columns;
        r.length = length;
    }
    if (operand.by_rows)
        r.image = transposed(r.image);
    return r;
}

typedef struct lane_group {
    int64_t first;
    ptrdiff_t count;
} lane_group;

INLINE lane_group group_at(int64_t first, int64_t end)
{
    return (lane_group){first, lesser(LANES, end - first)};
}

/* From here on, strides, offsets and lengths count reals. */
INLINE void find_matrices(real *matrix[LANES], real *data, ptrdiff_t stride, lane_group g)
{
    matrix[0] = data + g.first * stride;
    UNROLLED
    for (int lane = 1; lane < LANES; lane++)
        matrix[lane] = matrix[lane - 1] + (lane < g.count ? stride : 0);
}

/* image[0 .. PIECE - 1] = the elements from `offset` on. */
INLINE void gather_piece(vec *image, real *const matrix[LANES], ptrdiff_t offset)
{
    vec v[PIECE];
    UNROLLED
    for (int e = 0; e < PIECE; e++) {
        loose_piece pieces[PIECES];
        UNROLLED
        for (int p = 0; p < PIECES; p++)
            pieces[p] = *(const loose_piece *)(matrix[p * PIECE + e] + offset);
        v[e] = joined(pieces);
    }
    transpose_pieces(v);
    UNROLLED
    for (int e = 0; e < PIECE; e++)
        image[e] = v[e];
}

INLINE void scatter_piece(const vec *image, real *const matrix[LANES], ptrdiff_t offset)
{
    vec v[PIECE];
    UNROLLED
    for (int e = 0; e < PIECE; e++)
        v[e] = image[e];
    transpose_pieces(v);
    UNROLLED
    for (int e = 0; e < PIECE; e++) {
        loose_piece pieces[PIECES];
        split(v[e], pieces);
        UNROLLED
        for (int p = 0; p < PIECES; p++)
            *(loose_piece *)(matrix[p * PIECE + e] + offset) = pieces[p];
    }
}

INLINE vec gather_element(real *const matrix[LANES], ptrdiff_t offset)
{
    vec v = {0};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = matrix[lane][offset];
    return v;
}

INLINE void scatter_element(vec v, real *const matrix[LANES], ptrdiff_t offset)
{
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        matrix[lane][offset] = v[lane];
}

/* Where the first and the last piece of a line start. Together the pieces cover what counts of it, and no
 * more unless that is less than one piece. The last may overlap the one before. */
typedef struct span {
    ptrdiff_t first, last;
} span;

INLINE span span_of(portion counts, ptrdiff_t length, ptrdiff_t line)
{
    return (span){counts == TAIL ? lesser(line * PARTS, length - PIECE) : 0,
                  counts == HEAD ? greater((line + 1) * PARTS - PIECE, 0) : length - PIECE};
}

OUTLINE void gather(const route *r, lane_group g, lookahead *ahead)
{
    real *matrix[LANES];
    find_matrices(matrix, r->data, r->stride * PARTS, g);
    const ptrdiff_t length = r->length * PARTS;
    if (length < PIECE) {
        for (ptrdiff_t i = 0; i < length; i++)
            ((vec *)r->image.at)[i] = gather_element(matrix, i);
        return;
    }
    for (ptrdiff_t line = 0; line < r->lines; line++) {
        const span s = span_of(r->portion, length, line);
        const ptrdiff_t start = line * length;
        vec *image = (vec *)r->image.at + line * (r->pitch * PARTS - length);
        if (line % LINES_PER_TURN == 1)
            look_ahead(ahead);
        for (ptrdiff_t i = start + s.first; i < start + s.last; i += PIECE)
            gather_piece(image + i, matrix, i);
        gather_piece(image + start + s.last, matrix, start + s.last);
    }
}

INLINE void clear_vector(real *const matrix[LANES], ptrdiff_t offset)
{
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        *(loose_vec *)(matrix[lane] + offset) = (vec){0};
}

/* What does not count of a line becomes zero, as far as no piece covers it. */
OUTLINE void scatter(const route *r, lane_group g, lookahead *ahead)
{
    real *matrix[LANES];
    find_matrices(matrix, r->data, r->stride * PARTS, g);
    const ptrdiff_t length = r->length * PARTS;
    if (length < PIECE) {
        for (ptrdiff_t i = 0; i < length; i++)
            scatter_element(((vec *)r->image.at)[i], matrix, i);
        return;
    }
    for (ptrdiff_t line = 0; line < r->lines; line++) {
        const span s = span_of(r->portion, length, line);
        const ptrdiff_t start = line * length;
        const vec *image = (vec *)r->image.at + line * (r->pitch * PARTS - length);
        if (line % LINES_PER_TURN == 1)
            look_ahead(ahead);
        for (ptrdiff_t i = 0; i < s.first; i += LANES)
            clear_vector(matrix, start + lesser(i, length - LANES));
        for (ptrdiff_t i = length; i > s.last + PIECE; i -= LANES)
            clear_vector(matrix, start + greater(i - LANES, 0));
        for (ptrdiff_t i = start + s.first; i < start + s.last; i += PIECE)
            scatter_piece(image + i, matrix, i);
        scatter_piece(image + start + s.last, matrix, start + s.last);
    }
}

INLINE void conjugate_grid(grid g, ptrdiff_t rows, ptrdiff_t columns)
{
    for (ptrdiff_t j = 0; LANE_COMPLEX && j < columns; j++)
        for (ptrdiff_t i = 0; i < rows; i++)
            AT(g, i, j) = conjugate(AT(g, i, j));
}

OUTLINE void copy_grid(grid to, grid source, ptrdiff_t rows, ptrdiff_t columns)
{
    for (ptrdiff_t j = 0; j < columns; j++)
        for (ptrdiff_t i = 0; i < rows; i++)
            AT(to, i, j) = AT(source, i, j);
}

#endif
