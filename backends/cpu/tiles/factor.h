/* Cholesky of an image, and the panels of its LU. */
#ifndef LAD_BACKENDS_CPU_TILES_FACTOR_H
#define LAD_BACKENDS_CPU_TILES_FACTOR_H

#include "backends/cpu/tiles/copy.h"
#include "backends/cpu/tiles/update.h"

#define LINE_BYTES 64

/* Asks for one line of each matrix, into the second-level cache. */
INLINE void look_ahead(const lad_tile_lookahead *ahead, ptrdiff_t line)
{
    const ptrdiff_t start = line * ahead->line_bytes, diagonal = line * PARTS * (ptrdiff_t)sizeof(real);
    const ptrdiff_t end = ahead->part == LAD_PART_LOWER ? diagonal + LINE_BYTES : ahead->line_bytes;
    for (ptrdiff_t at = ahead->part == LAD_PART_UPPER ? diagonal : 0; ahead->in && at < end; at += LINE_BYTES)
        __builtin_prefetch(ahead->in + start + at, 0, 2);
    for (ptrdiff_t at = 0; ahead->out && at < ahead->line_bytes; at += LINE_BYTES)
        __builtin_prefetch(ahead->out + start + at, 0, 2);
}

/* Factors the one vector that holds the diagonal of a band of rows, which starts at `top`. */
INLINE int32_t factor_corner(lad_lines corner, ptrdiff_t rows, ptrdiff_t top, real *reciprocals,
                             const lad_tile_lookahead *ahead)
{
    const ptrdiff_t first = top % WIDTH;
    for (ptrdiff_t r = 0; r < rows; r++) {
        look_ahead(ahead, top + r);
        real *row = line_of(corner, r);
        const real square = row[(first + r) * PARTS];
        if (!(square > 0 && square < (real)INFINITY))
            return (int32_t)r + 1;
        const real pivot = SQRT(square), reciprocal = 1 / pivot;
        const vec scaled = vector_at(row) * reciprocal;
        for (ptrdiff_t below = r + 1; below < rows; below++) {
            const element entry = element_at(row + (first + below) * PARTS);
            real *other = line_of(corner, below);
            set_vector(other, less_product(vector_at(other), scaled,
                                           (element){entry.re * reciprocal, -entry.im * reciprocal}));
        }
        set_vector(row, scaled);
        set_element(row + (first + r) * PARTS, (element){pivot, 0});
        set_element(reciprocals + r * PARTS, (element){reciprocal, 0});
    }
    return 0;
}

/* Each band of rows takes all its updates at once, from the rows above it. */
static int32_t cholesky(lad_lines image, int64_t order, const lad_tile_lookahead *ahead)
{
    for (ptrdiff_t top = 0; top < order; top += TILE_ROWS) {
        const ptrdiff_t rows = lesser(TILE_ROWS, order - top), left = top / WIDTH * WIDTH;
        const ptrdiff_t vectors = vectors_in(order - left);
        const lad_lines above = {line_of(image, 0) + left * PARTS, image.step},
                        band = {line_of(above, top), image.step};
        lad_entries adjoint = {line_of(image, 0) + top * PARTS, 1, image.step, true};
        multiply(&(lad_tile_product){band, adjoint, above, rows, top, vectors, -1, false});
        real reciprocals[TILE_ROWS * PARTS];
        const int32_t failure = factor_corner(band, rows, top, reciprocals, ahead);
        if (failure)
            return (int32_t)top + failure;
        adjoint.data = line_of(image, top) + top * PARTS;
        substitute(&adjoint, rows, reciprocals, PARTS, (lad_lines){line_of(band, 0) + LANES, image.step},
                   vectors - 1);
    }
    return 0;
}

/* As LAPACK has it: the sum of the parts' moduli. */
INLINE vec sizes_of(vec v)
{
    const vec moduli = magnitude(v);
    return PARTS == 2 ? moduli + EXCHANGED(moduli, 1) : moduli;
}

/* b where a is NaN. The vector extensions have no word for it, and a comparison with a blend takes five times
 * as long. */
INLINE vec larger_of(vec a, vec b)
{
    vec larger;
#if LANE_BITS == 32
    __asm__("vmaxps %2, %1, %0" : "=v"(larger) : "v"(a), "v"(b));
#else
    __asm__("vmaxpd %2, %1, %0" : "=v"(larger) : "v"(a), "v"(b));
#endif
    return larger;
}

INLINE vec only(mask where, vec v)
{
    return (vec)(where & (mask)v);
}

/* The first of the largest elements from `first` on, which is in the first vector. Past the end if all are
 * NaN. */
INLINE ptrdiff_t find_pivot(const real *column, ptrdiff_t vectors, ptrdiff_t first)
{
    const mask counts = POSITIONS >= (whole)first;
    const vec head = only(counts, sizes_of(vector_at(column)));
    vec largest = larger_of(head, (vec){0});
    for (ptrdiff_t at = LANES; at < vectors * LANES; at += LANES)
        largest = larger_of(sizes_of(vector_at(column + at)), largest);
    FOLD(largest, larger_of);
    const ptrdiff_t width = WIDTH, length = vectors * width;
    vec from_end = (real)length - __builtin_convertvector(POSITIONS, vec),
        found = only(counts & (head == largest), from_end);
    for (ptrdiff_t at = LANES; at < vectors * LANES; at += LANES) {
        from_end -= (real)width;
        found = larger_of(only(sizes_of(vector_at(column + at)) == largest, from_end), found);
    }
    FOLD(found, larger_of);
    return length - (ptrdiff_t)found[0];
}

INLINE vec spread(element x)
{
    return PARTS == 2 ? SHUFFLE(splat(x.re), splat(x.im), LIST_LANES(ALTERNATE_LANE, 0)) : splat(x.re);
}

/* Swaps the elements `c` and `other` of a column, and gives the one that moves up. It stores whole vectors,
 * since the load of a vector would wait long for a store to a part of it. */
INLINE element raise(real *column, ptrdiff_t c, ptrdiff_t other, vec *head)
{
    const element raised = element_at(column + other * PARTS);
    real *at = column + (other & -WIDTH) * PARTS;
    set_vector(at, pick(POSITIONS == (whole)(other & (WIDTH - 1)), spread(element_at(column + c * PARTS)),
                        vector_at(at)));
    *head = pick(POSITIONS == (whole)c, spread(raised), vector_at(column));
    return raised;
}

/* Brings row `other` up, scales what lies below it in column `c`, and takes that from the later columns. */
INLINE void eliminate(lad_lines panel, ptrdiff_t vectors, ptrdiff_t c, ptrdiff_t other, element reciprocal)
{
    real *column = line_of(panel, c);
    const mask below = POSITIONS > (whole)c;
    vec head;
    raise(column, c, other, &head);
    const vec multipliers = times(head, reciprocal);
    set_vector(column, pick(below, multipliers, head));
    for (ptrdiff_t at = LANES; at < vectors * LANES; at += LANES)
        set_vector(column + at, times(vector_at(column + at), reciprocal));
    for (ptrdiff_t j = c + 1; j < WIDTH; j++) {
        real *later = line_of(panel, j);
        const element entry = raise(later, c, other, &head);
        set_vector(later, pick(below, less_product(head, multipliers, entry), head));
        for (ptrdiff_t at = LANES; at < vectors * LANES; at += LANES)
            set_vector(later + at, less_product(vector_at(later + at), vector_at(column + at), entry));
    }
    for (ptrdiff_t j = 0; j < c; j++)
        swap_elements(line_of(panel, j) + c * PARTS, line_of(panel, j) + other * PARTS);
}

/* The panel is turned, so that its columns lie along the vectors. */
static int32_t factor_panel(lad_lines image, int64_t rows, int64_t vectors, int64_t first, int64_t count,
                            int32_t *pivots, void *room, const lad_tile_lookahead *ahead)
{
    const ptrdiff_t height = vectors_in(rows - first);
    const lad_lines panel = {room, (height | 1) * WIDTH},
                    home = {line_of(image, first) + first * PARTS, image.step};
    int32_t info = 0;
    copy_lines(panel, home, height * WIDTH, WIDTH, true);
    for (ptrdiff_t c = 0; c < count; c++) {
        /* An infinite entry makes NaN of the rows of zeros. */
        const ptrdiff_t other = lesser(find_pivot(line_of(panel, c), height, c), rows - first - 1);
        const element pivot = element_at(line_of(panel, c) + other * PARTS);
        const real size = modulus_of(pivot.re) + modulus_of(pivot.im);
        if (size == 0 && info == 0)
            info = (int32_t)(first + c + 1);
        if ((size > 0 && size < LEAST_NORMAL) || size > 1 / LEAST_NORMAL)
            return -1;
        const element reciprocal = size == 0 ? (element){1, 0} : reciprocal_of(pivot);
        pivots[first + c] = (int32_t)(first + other + 1);
        eliminate(panel, height, c, other, reciprocal);
        swap_vectors(line_of(image, first + c), line_of(image, first + other), vectors);
        look_ahead(ahead, first + c);
    }
    copy_lines(home, panel, WIDTH, height * WIDTH, true);
    return info;
}

#endif
