/* Between a caller's matrix and an image. */
#ifndef LAD_BACKENDS_CPU_TILES_COPY_H
#define LAD_BACKENDS_CPU_TILES_COPY_H

#include "backends/cpu/tiles/element.h"

#define LOW_HALVES(distance, lane) ((lane) & (distance) ? LANES + (lane) - (distance) : (lane))
#define HIGH_HALVES(distance, lane) ((lane) & (distance) ? LANES + (lane) : (lane) + (distance))
/* Swaps the two corners off the diagonal in each square of twice `distance` lanes. */
#define SWAP_CORNERS(v, distance)                                                          \
    UNROLLED                                                                               \
    for (int pair = 0; pair < WIDTH / 2; pair++) {                                         \
        const int apart = (distance) / PARTS, i = pair / apart * 2 * apart + pair % apart; \
        const vec a = (v)[i], b = (v)[i + apart];                                          \
        (v)[i] = SHUFFLE(a, b, LIST_LANES(LOW_HALVES, distance));                          \
        (v)[i + apart] = SHUFFLE(a, b, LIST_LANES(HIGH_HALVES, distance));                 \
    }

INLINE void turn_square(vec v[WIDTH])
{
#if PARTS == 1
    SWAP_CORNERS(v, 1)
#endif
    SWAP_CORNERS(v, 2)
#if LANES > 4
    SWAP_CORNERS(v, 4)
#endif
#if LANES > 8
    SWAP_CORNERS(v, 8)
#endif
}

OUTLINE void turn_band(real *to, ptrdiff_t to_step, const real *from, ptrdiff_t from_step, ptrdiff_t length)
{
    for (ptrdiff_t next = 0; next < length; next += WIDTH) {
        const ptrdiff_t j = lesser(next, length - WIDTH);
        const real *in = from + j * PARTS;
        real *out = to + j * to_step;
        vec v[WIDTH];
        UNROLLED
        for (int i = 0; i < WIDTH; i++)
            v[i] = vector_at(in + i * from_step);
        turn_square(v);
        UNROLLED
        for (int i = 0; i < WIDTH; i++)
            set_vector(out + i * to_step, v[i]);
    }
}

/* The last vector of a line, and the last band of lines, overlap their neighbours. */
OUTLINE void copy_lines(lad_lines to, lad_lines from, int64_t count, int64_t length, bool turns)
{
    if (length < WIDTH || (turns && count < WIDTH)) {
        const ptrdiff_t down = turns ? 1 : to.step, across = turns ? to.step : 1;
        for (ptrdiff_t i = 0; i < count; i++)
            for (ptrdiff_t j = 0; j < length; j++)
                memcpy((real *)to.data + (i * down + j * across) * PARTS, line_of(from, i) + j * PARTS,
                       PARTS * sizeof(real));
    } else if (turns) {
        for (ptrdiff_t next = 0; next < count; next += WIDTH) {
            const ptrdiff_t i = lesser(next, count - WIDTH);
            turn_band((real *)to.data + i * PARTS, to.step * PARTS, line_of(from, i), from.step * PARTS,
                      length);
        }
    } else {
        const ptrdiff_t last = (length - WIDTH) * PARTS;
        for (ptrdiff_t i = 0; i < count; i++) {
            const real *in = line_of(from, i);
            real *out = line_of(to, i);
            for (ptrdiff_t at = 0; at < last; at += LANES)
                set_vector(out + at, vector_at(in + at));
            set_vector(out + last, vector_at(in + last));
        }
    }
}

static void set_one(void *at)
{
    set_element(at, (element){1, 0});
}

/* Down the lines, since the compiler would make a call of a loop along one. */
static void clear_lines(lad_lines lines, int64_t count, int64_t vectors)
{
    for (ptrdiff_t v = 0; v < vectors; v++)
        for (ptrdiff_t i = 0; i < count; i++)
            set_vector(line_of(lines, i) + v * LANES, (vec){0});
}

static void clear_start(void *vector, int64_t count)
{
    set_vector(vector, (vec)((mask)vector_at(vector) & (POSITIONS >= (whole)count)));
}

static void conjugate(void *elements, int64_t count)
{
    real *parts = elements;
    for (ptrdiff_t i = 0; PARTS == 2 && i < count; i++)
        parts[2 * i + 1] = -parts[2 * i + 1];
}

INLINE void swap_elements(real *a, real *b)
{
    const element held = element_at(a);
    set_element(a, element_at(b));
    set_element(b, held);
}

INLINE void swap_vectors(real *a, real *b, ptrdiff_t vectors)
{
    for (ptrdiff_t at = 0; at < vectors * LANES; at += LANES) {
        const vec held = vector_at(a + at);
        set_vector(a + at, vector_at(b + at));
        set_vector(b + at, held);
    }
}

static void swap_lines(lad_lines lines, int64_t count, const int32_t *pivots)
{
    for (ptrdiff_t i = 0; i < count; i++) {
        if (lines.step == 1)
            swap_elements(line_of(lines, i), line_of(lines, pivots[i] - 1));
        else
            swap_vectors(line_of(lines, i), line_of(lines, pivots[i] - 1), lines.step / WIDTH);
    }
}

static void permute_lines(lad_lines to, lad_lines image, int64_t order, const int32_t *from)
{
    for (ptrdiff_t i = 0; i < order; i++) {
        const real *in = line_of(image, i);
        real *out = line_of(to, i);
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < order; j++)
            memcpy(out + j * PARTS, in + (ptrdiff_t)from[j] * PARTS, PARTS * sizeof(real));
    }
}

static bool are_finite(const void *elements, int64_t count)
{
    const real *parts = elements;
    mask finite = ~(mask){0};
    ptrdiff_t at = 0;
    for (; at + LANES <= count * PARTS; at += LANES)
        finite &= magnitude(vector_at(parts + at) * PARTS) < (real)INFINITY;
    for (; at < count * PARTS; at++)
        if (!isfinite(parts[at] * PARTS))
            return false;
    return in_every_lane(finite);
}

static bool has_finite_diagonal(lad_lines image, int64_t order)
{
    bool finite = true;
    for (ptrdiff_t i = 0; i < order; i++)
        finite &= isfinite(line_of(image, i)[i * PARTS] * PARTS) != 0;
    return finite;
}

#endif
