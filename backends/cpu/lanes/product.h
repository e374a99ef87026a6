/* FUSED_MATMUL. A product has no dependence between its rows, so where a column fills a vector the lanes are
 * rows of one matrix and nothing is gathered. Shorter columns go one matrix to a lane. */
#ifndef LAD_BACKENDS_CPU_LANES_PRODUCT_H
#define LAD_BACKENDS_CPU_LANES_PRODUCT_H

#include "backends/cpu/lanes/factor.h"

/* One matrix of each operand, of which a and out lie by columns. */
typedef struct product {
    const real *a, *b, *c;
    real *out;
    ptrdiff_t m, n, k, b_down, b_across;
    real alpha, beta;
} product;

/* A block of out, `vectors` tall from row `top`. Its last vector moves up if the column ends sooner. */
INLINE void multiply_block(int vectors, int columns, const product *p, ptrdiff_t top, ptrdiff_t left)
{
    const ptrdiff_t m = p->m, last = lesser((ptrdiff_t)(vectors - 1) * LANES, m - LANES - top);
#define ROW_OF(v) ((v) == vectors - 1 ? last : (ptrdiff_t)(v)*LANES)
    vec sum[TILE_ROWS][TILE_COLUMNS];
    EACH_CELL (columns, vectors)
        sum[r][c] = (vec){0};
    const real *a = p->a + top, *b = p->b + left * p->b_across;
    for (const real *end = a + p->k * m; a != end; a += m, b += p->b_down) {
        vec column[TILE_COLUMNS];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            column[v] = *(const loose_vec *)(a + ROW_OF(v));
        EACH_CELL (columns, vectors)
            sum[r][c] += column[c] * b[r * p->b_across];
    }
    if (p->alpha != 1)
        EACH_CELL (columns, vectors)
            sum[r][c] *= p->alpha;
    if (p->c)
        EACH_CELL (columns, vectors)
            sum[r][c] += p->beta * *(const loose_vec *)(p->c + (left + r) * m + top + ROW_OF(c));
    real *out = p->out + left * m + top;
    EACH_CELL (columns, vectors)
        *(loose_vec *)(out + r * m + ROW_OF(c)) = sum[r][c];
#undef ROW_OF
}

INLINE void multiply_band(int vectors, const product *p, ptrdiff_t top, lookahead *ahead)
{
    ptrdiff_t j = 0;
    for (; j + 4 <= p->n; j += 4) {
        look_ahead(ahead);
        multiply_block(vectors, 4, p, top, j);
    }
    if (p->n - j == 3)
        multiply_block(vectors, 3, p, top, j);
    else if (p->n - j == 2)
        multiply_block(vectors, 2, p, top, j);
    else if (p->n - j == 1)
        multiply_block(vectors, 1, p, top, j);
}

/* Two vectors that overlap are in one band, which reads its part of c before it writes any of out. */
INLINE void multiply_matrix(const product *p, lookahead *ahead)
{
    for (ptrdiff_t top = 0; top < p->m;) {
        const ptrdiff_t vectors = (p->m - top + LANES - 1) / LANES;
        const ptrdiff_t band = vectors == 4 ? 2 : lesser(vectors, 3);
        if (band == 3)
            multiply_band(3, p, top, ahead);
        else if (band == 2)
            multiply_band(2, p, top, ahead);
        else
            multiply_band(1, p, top, ahead);
        top += band * LANES;
    }
}

OUTLINE const real *by_columns(real *restrict room, const real *restrict by_rows, ptrdiff_t rows,
                               ptrdiff_t columns)
{
    for (ptrdiff_t j = 0; j < columns; j++)
        for (ptrdiff_t i = 0; i < rows; i++)
            room[j * rows + i] = by_rows[i * columns + j];
    return room;
}

INLINE void look_at_product(lookahead *ahead, const lad_fused_args *args, int64_t first, int64_t end,
                            ptrdiff_t size)
{
    look_from(ahead, first, end, size);
    look_at(ahead, args->a);
    look_at(ahead, args->b);
    look_at(ahead, args->c);
    look_at(ahead, args->out);
}

OUTLINE void multiply_each(const lad_fused_args *args, int64_t first, int64_t end)
{
    _Alignas(vec) real turned[2][MAX_ORDER * MAX_ORDER];
    product p = {.m = args->m,
                 .n = args->n,
                 .k = args->k,
                 .b_down = args->b.by_rows ? args->n : 1,
                 .b_across = args->b.by_rows ? 1 : args->k,
                 .alpha = (real)args->alpha,
                 .beta = (real)args->beta};
    lookahead ahead;
    look_at_product(&ahead, args, first, end, 1);
    for (int64_t index = first; index < end; index++) {
        look_further(&ahead);
        p.a = (const real *)args->a.data + index * args->a.stride;
        p.b = (const real *)args->b.data + index * args->b.stride;
        p.c = args->c.data ? (const real *)args->c.data + index * args->c.stride : NULL;
        p.out = (real *)args->out.data + index * args->out.stride;
        if (args->a.by_rows)
            p.a = index == first || args->a.stride ? by_columns(turned[0], p.a, p.m, p.k) : turned[0];
        if (p.c && args->c.by_rows)
            p.c = by_columns(turned[1], p.c, p.m, p.n);
        multiply_matrix(&p, &ahead);
    }
}

INLINE void multiply_tile(int rows, int columns, grid out, grid a, grid b, ptrdiff_t depth)
{
    tile t;
    EACH_CELL (rows, columns)
        t.at[r][c] = (vec){0};
    for (ptrdiff_t k = 0; k < depth; k++)
        EACH_CELL (rows, columns)
            t.at[r][c] += AT(a, r, k) * AT(b, k, c);
    EACH_CELL (rows, columns)
        AT(out, r, c) = t.at[r][c];
}

/* Tiles at the edges overlap their neighbours. */
INLINE void multiply_tiles(int rows, int columns, const lad_fused_args *args, grid out, grid a, grid b)
{
    for (ptrdiff_t left = 0; left < args->n; left += columns) {
        for (ptrdiff_t top = 0; top < args->m; top += rows) {
            const ptrdiff_t i = lesser(top, args->m - rows), j = lesser(left, args->n - columns);
            multiply_tile(rows, columns, from(out, i, j), from(a, i, 0), from(b, 0, j), args->k);
        }
    }
}

/* Either the rows are fewer than the lanes or the columns are few, so three of the images are small. */
#define NARROW_VECTORS ((LANES > LAD_LANES_FEW_COLUMNS ? LANES : LAD_LANES_FEW_COLUMNS) * (MAX_ORDER + 1))

OUTLINE void multiply_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    vec wide[IMAGE_VECTORS], narrow[3][NARROW_VECTORS];
    const ptrdiff_t m = args->m, n = args->n;
    const route a = route_of(args->a, m, args->k, LAD_PART_ALL, m < LANES ? narrow[0] : wide),
                b = route_of(args->b, args->k, n, LAD_PART_ALL, m < LANES ? wide : narrow[0]),
                c = route_of(args->c, m, n, LAD_PART_ALL, narrow[1]),
                out = route_of(args->out, m, n, LAD_PART_ALL, narrow[2]);
    const real alpha = (real)args->alpha, beta = (real)args->beta;
    lookahead ahead;
    look_at_product(&ahead, args, first, end, LANES);
    for (; first < end; first += LANES) {
        const group g = group_at(first, end);
        look_further(&ahead);
        gather(&a, g, &ahead);
        gather(&b, g, &ahead);
        if (m >= 3 && n >= 3)
            multiply_tiles(3, 3, args, out.image, a.image, b.image);
        else if (m >= 3)
            multiply_tiles(3, 1, args, out.image, a.image, b.image);
        else
            multiply_tiles(1, 1, args, out.image, a.image, b.image);
        for (ptrdiff_t j = 0; alpha != 1 && j < n; j++)
            for (ptrdiff_t i = 0; i < m; i++)
                AT(out.image, i, j) *= alpha;
        if (c.data)
            gather(&c, g, &ahead);
        for (ptrdiff_t j = 0; c.data && j < n; j++)
            for (ptrdiff_t i = 0; i < m; i++)
                AT(out.image, i, j) += beta * AT(c.image, i, j);
        scatter(&out, g, &ahead);
    }
}

#endif
