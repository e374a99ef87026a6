/* Products and substitution on lines of whole vectors. Each entry of the other matrix is spread over a
 * vector, so that one may lie any way. */
#ifndef LAD_BACKENDS_CPU_TILES_UPDATE_H
#define LAD_BACKENDS_CPU_TILES_UPDATE_H

#include "backends/cpu/tiles/element.h"

/* A tile's sums fill three quarters of the registers. A complex row has a sum for each part of its entries.
 */
#define SUMS (LANE_BYTES / 8)
#define TILE_ROWS (SUMS / PARTS)

/* Rows from `top` on, and vectors from `left` on. A short tile computes its last row again in place of those
 * that it lacks. */
INLINE void multiply_tile(ptrdiff_t vectors, const lad_tile_product *p, ptrdiff_t top, ptrdiff_t left)
{
    const ptrdiff_t across = p->t.across * PARTS, y_step = p->y.step * PARTS, rows = p->rows - top;
    const real *entries[TILE_ROWS], *line = line_of(p->y, 0) + left * LANES;
    vec sum[SUMS][LAD_TILES_STRIP];
    UNROLLED
    for (int s = 0; s < SUMS; s++) {
        entries[s / PARTS] = entry_of(&p->t, top + lesser(s / PARTS, rows - 1), 0);
        UNROLLED
        for (ptrdiff_t v = 0; v < vectors; v++)
            sum[s][v] = (vec){0};
    }
    ptrdiff_t at = 0, depth = p->depth;
    do {
        vec terms[LAD_TILES_STRIP];
        UNROLLED
        for (ptrdiff_t v = 0; v < vectors; v++)
            terms[v] = vector_at(line + v * LANES);
        UNROLLED
        for (int s = 0; s < SUMS; s++) {
            UNROLLED
            for (ptrdiff_t v = 0; v < vectors; v++)
                sum[s][v] += terms[v] * entries[s / PARTS][at + s % PARTS];
        }
        at += across;
        line += y_step;
    } while (--depth > 0);

    const real alpha = (real)p->alpha;
    const ptrdiff_t x_step = p->x.step * PARTS;
    const bool overwrites = p->overwrites;
    real *out = line_of(p->x, top) + left * LANES;
    UNROLLED
    for (ptrdiff_t r = 0; r < TILE_ROWS; r++, out += x_step) {
        if (r >= rows)
            break;
        UNROLLED
        for (ptrdiff_t v = 0; v < vectors; v++) {
            vec own = sum[r * PARTS][v];
            if (PARTS == 2)
                own += times_i(sum[r * PARTS + PARTS - 1][v]) * (real)(p->t.conjugate ? -1 : 1);
            set_vector(out + v * LANES, own * alpha + (overwrites ? (vec){0} : vector_at(out + v * LANES)));
        }
    }
}

/* Each is a function of its own, or what its callers keep in registers would push its sums out. */
#define TILE_OF(vectors)                                                                              \
    OUTLINE void multiply_tile_of_##vectors(const lad_tile_product *p, ptrdiff_t top, ptrdiff_t left) \
    {                                                                                                 \
        multiply_tile(vectors, p, top, left);                                                         \
    }
TILE_OF(1)
TILE_OF(2)
TILE_OF(3)

OUTLINE void multiply(const lad_tile_product *p)
{
    for (ptrdiff_t left = 0, strip; p->depth > 0 && left < p->vectors; left += strip) {
        strip = p->vectors - left == 4 ? 2 : lesser(p->vectors - left, LAD_TILES_STRIP);
        for (ptrdiff_t top = 0; top < p->rows; top += TILE_ROWS)
            (strip == 3   ? multiply_tile_of_3
             : strip == 2 ? multiply_tile_of_2
                          : multiply_tile_of_1)(p, top, left);
    }
}

/* For a lower triangle of at most TILE_ROWS rows. `reciprocals` is NULL for a unit diagonal. */
OUTLINE void substitute(const lad_entries *t, ptrdiff_t rows, const real *reciprocals,
                        ptrdiff_t reciprocal_step, lad_lines x, ptrdiff_t vectors)
{
    const real sign = t->conjugate ? -1 : 1;
    const ptrdiff_t down = t->down * PARTS, across = t->across * PARTS;
    const real *corner = t->data;
    for (ptrdiff_t v = 0; v < vectors; v++) {
        vec solved[TILE_ROWS];
        UNROLLED
        for (int r = 0; r < TILE_ROWS; r++) {
            if (r >= rows)
                break;
            real *at = line_of(x, r) + v * LANES;
            vec own = vector_at(at);
            UNROLLED
            for (int c = 0; c < r; c++) {
                const element entry = element_at(corner + r * down + c * across);
                own = less_product(own, solved[c], (element){entry.re, entry.im * sign});
            }
            if (reciprocals)
                own = times(own, element_at(reciprocals + r * reciprocal_step));
            set_vector(at, solved[r] = own);
        }
    }
}

static void find_reciprocals(const lad_tile_triangle *t, void *out)
{
    for (ptrdiff_t i = 0; i < t->order; i++) {
        const element x = element_at(entry_of(&t->of, i, i));
        set_element((real *)out + i * PARTS, reciprocal_of((element){x.re, t->of.conjugate ? -x.im : x.im}));
    }
}

/* An upper triangle is a lower one when it is read from its last entry backwards. */
static void solve_lines(const lad_tile_triangle *t, const void *reciprocals, lad_lines x, int64_t vectors)
{
    const ptrdiff_t start = t->upper ? t->order - 1 : 0, way = t->upper ? -1 : 1;
    const lad_entries lower = {entry_of(&t->of, start, start), way * t->of.down, way * t->of.across,
                               t->of.conjugate};
    x = (lad_lines){line_of(x, start), way * x.step};
    for (ptrdiff_t top = 0; top < t->order; top += TILE_ROWS) {
        const ptrdiff_t rows = lesser(TILE_ROWS, t->order - top);
        const lad_lines own = {line_of(x, top), x.step};
        lad_entries band = lower;
        band.data = entry_of(&lower, top, 0);
        multiply(&(lad_tile_product){own, band, x, rows, top, vectors, -1, false});
        band.data = entry_of(&lower, top, top);
        substitute(&band, rows,
                   t->unit_diagonal ? NULL : (const real *)reciprocals + (start + way * top) * PARTS,
                   way * PARTS, own, vectors);
    }
}

#endif
