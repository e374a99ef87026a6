/* A triangle with one right-hand side. It is read once, along its lines, WIDTH of them at a time. */
#ifndef LAD_BACKENDS_CPU_TILES_ONE_SIDE_H
#define LAD_BACKENDS_CPU_TILES_ONE_SIDE_H

#include "backends/cpu/tiles/copy.h"

/* At most WIDTH rows, which lie along the lines. */
INLINE void subtract_dots(const lad_entries *t, real *x, ptrdiff_t top, ptrdiff_t rows, lad_interval columns)
{
    const real *lines[WIDTH];
    vec sum[WIDTH];
    UNROLLED
    for (int r = 0; r < WIDTH; r++) {
        lines[r] = entry_of(t, top + lesser(r, rows - 1), 0);
        sum[r] = (vec){0};
    }
    for (ptrdiff_t at = columns.first * PARTS; at < columns.end * PARTS; at += LANES) {
        const vec known = vector_at(x + at);
        UNROLLED
        for (int r = 0; r < WIDTH; r++) {
            const vec entries = vector_at(lines[r] + at);
            sum[r] += known * SHUFFLE(entries, entries, LIST_LANES(LANE_OF_PART, 0));
            if (PARTS == 2)
                sum[r] += times_i(known) * SHUFFLE(entries, entries, LIST_LANES(LANE_OF_PART, PARTS - 1));
        }
    }
    turn_square(sum);
    UNROLLED
    for (int r = WIDTH - 1; r > 0; r--)
        sum[(r - 1) / 2] += sum[r];
    if (rows == WIDTH)
        set_vector(x + top * PARTS, vector_at(x + top * PARTS) - sum[0]);
    for (ptrdiff_t at = 0; rows < WIDTH && at < rows * PARTS; at++)
        x[top * PARTS + at] -= sum[0][at];
}

/* `count` columns, which lie along the lines. */
INLINE void subtract_multiples(int count, const lad_entries *t, real *x, lad_interval rows, ptrdiff_t left)
{
    const real *first = entry_of(t, 0, left);
    const ptrdiff_t across = t->across * PARTS;
    element known[WIDTH];
    UNROLLED
    for (int c = 0; c < count; c++)
        known[c] = element_at(x + (left + c) * PARTS);
    for (ptrdiff_t at = rows.first * PARTS; at < rows.end * PARTS; at += LANES) {
        vec sum = {0};
        UNROLLED
        for (int c = 0; c < count; c++)
            sum = less_product(sum, vector_at(first + c * across + at), known[c]);
        set_vector(x + at, vector_at(x + at) + sum);
    }
}

OUTLINE void subtract_one(const lad_entries *t, void *x, lad_interval rows, lad_interval columns)
{
    if (rows.first == rows.end || columns.first == columns.end)
        return;
    if (t->across == 1) {
        for (ptrdiff_t top = rows.first; top < rows.end; top += WIDTH)
            subtract_dots(t, x, top, lesser(WIDTH, rows.end - top), columns);
        return;
    }
    ptrdiff_t left = columns.first;
    for (; left + WIDTH <= columns.end; left += WIDTH)
        subtract_multiples(WIDTH, t, x, rows, left);
    for (; left < columns.end; left++)
        subtract_multiples(1, t, x, rows, left);
}

INLINE void solve_corner(const lad_tile_triangle *t, real *x, lad_interval own)
{
    const ptrdiff_t start = t->upper ? own.end - 1 : own.first, way = t->upper ? -1 : 1;
    for (ptrdiff_t turn = 0, i = start; turn < own.end - own.first; turn++, i += way) {
        element rest = element_at(x + i * PARTS);
        for (ptrdiff_t j = start; j != i; j += way) {
            const element term = product_of(element_at(entry_of(&t->of, i, j)), element_at(x + j * PARTS));
            rest = (element){rest.re - term.re, rest.im - term.im};
        }
        if (!t->unit_diagonal) {
            const element pivot = element_at(entry_of(&t->of, i, i));
            rest = PARTS == 2 ? product_of(rest, reciprocal_of(pivot)) : (element){rest.re / pivot.re, 0};
        }
        set_element(x + i * PARTS, rest);
    }
}

/* The short corner lies at the end where the lines are longest, so that all else is whole vectors. */
static void solve_one(const lad_tile_triangle *t, void *x)
{
    const ptrdiff_t n = t->order;
    const bool by_rows = t->of.across == 1;
    for (ptrdiff_t done = 0, size; done < n; done += size) {
        size = by_rows ? lesser(WIDTH, n - done) : (n - done - 1) % WIDTH + 1;
        const ptrdiff_t first = t->upper ? n - done - size : done;
        const lad_interval own = {first, first + size}, before = {0, first}, after = {own.end, n};
        if (by_rows)
            subtract_one(&t->of, x, own, t->upper ? after : before);
        solve_corner(t, x, own);
        if (!by_rows)
            subtract_one(&t->of, x, t->upper ? before : after, own);
    }
}

#endif
