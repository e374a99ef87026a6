/* FUSED_MATMUL. A product has no dependence between its rows, so where a column fills a vector the lanes are
 * rows of one matrix and nothing is gathered. Shorter columns go one matrix to a lane. */
#ifndef LAD_BACKENDS_CPU_SMALL_PRODUCT_H
#define LAD_BACKENDS_CPU_SMALL_PRODUCT_H

#include "backends/cpu/small/factor.h"

/* One matrix of each operand, of which a and out lie by columns. */
typedef struct single_product {
    const real *a, *b, *c;
    real *out;
    ptrdiff_t m, n, k, b_down, b_across;
    real alpha, beta;
    bool plain;                             /* alpha is 1 and there is no c */
    const real *next_a, *next_b, *next_out; /* what is to be fetched next */
} single_product;

/* The columns of a block, whose twelve sums hide the latency of a multiply-add. */
#define WIDEST_BLOCK 6
#define BLOCK_COLUMNS(vectors) ((vectors) == 3 ? 4 : WIDEST_BLOCK)

/* Asks for as much of each of the next matrices as a block writes of this one. */
INLINE void fetch_share(single_product *p, int elements)
{
    UNROLLED
    for (int at = 0; at < elements; at += CACHE_LINE / (int)sizeof(real)) {
        FETCH(p->next_a + at);
        FETCH(p->next_b + at);
        FETCH(p->next_out + at);
    }
    p->next_a += elements;
    p->next_b += elements;
    p->next_out += elements;
}

/* A block of out, `vectors` tall from row `top`. Its last vector moves up if the column ends sooner. */
INLINE void multiply_block(int vectors, int columns, single_product *p, ptrdiff_t top, ptrdiff_t left)
{
    const ptrdiff_t m = p->m, last = lesser((ptrdiff_t)(vectors - 1) * LANES, m - LANES - top);
#define ROW_OF(v) ((v) == vectors - 1 ? last : (ptrdiff_t)(v)*LANES)
    vec sum[WIDEST_BLOCK][3];
    EACH_CELL (columns, vectors)
        sum[r][c] = (vec){0};
    fetch_share(p, vectors * columns * LANES);
    const real *a = p->a + top, *b = p->b + left * p->b_across, *end = a + p->k * m;
    do {
        vec column[3];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            column[v] = *(const loose_vec *)(a + ROW_OF(v));
        EACH_CELL (columns, vectors)
            sum[r][c] += column[c] * b[r * p->b_across];
        b += p->b_down;
    } while ((a += m) != end);
    if (__builtin_expect(!p->plain, 0)) {
        EACH_CELL (columns, vectors)
            sum[r][c] *= p->alpha;
        if (p->c)
            EACH_CELL (columns, vectors)
                sum[r][c] += p->beta * *(const loose_vec *)(p->c + (left + r) * m + top + ROW_OF(c));
    }
    real *out = p->out + left * m + top;
    EACH_CELL (columns, vectors)
        *(loose_vec *)(out + r * m + ROW_OF(c)) = sum[r][c];
#undef ROW_OF
}

/* A narrow block waits for its own sums, so the last two share their columns evenly. */
INLINE void multiply_band(int vectors, single_product *p, ptrdiff_t top)
{
    const int widest = BLOCK_COLUMNS(vectors);
    for (ptrdiff_t j = 0, columns; j < p->n; j += columns) {
        const ptrdiff_t rest = p->n - j;
        columns = rest - widest >= widest ? widest : rest > widest ? (rest + 1) / 2 : rest;
        if (columns == widest)
            multiply_block(vectors, widest, p, top, j);
        else if (widest > 5 && columns == 5)
            multiply_block(vectors, 5, p, top, j);
        else if (widest > 4 && columns == 4)
            multiply_block(vectors, 4, p, top, j);
        else if (columns == 3)
            multiply_block(vectors, 3, p, top, j);
        else if (columns == 2)
            multiply_block(vectors, 2, p, top, j);
        else
            multiply_block(vectors, 1, p, top, j);
    }
}

#define BAND_OF(vectors)                                                      \
    OUTLINE void multiply_band_of_##vectors(single_product *p, ptrdiff_t top) \
    {                                                                         \
        multiply_band(vectors, p, top);                                       \
    }
BAND_OF(1)
BAND_OF(2)
BAND_OF(3)

/* Two vectors that overlap are in one band, which reads its part of c before it writes any of out. */
INLINE void multiply_matrix(single_product *p)
{
    for (ptrdiff_t top = 0; top < p->m;) {
        const ptrdiff_t vectors = (p->m - top + LANES - 1) / LANES;
        const ptrdiff_t band = vectors == 4 ? 2 : lesser(vectors, 3);
        (band == 3 ? multiply_band_of_3 : band == 2 ? multiply_band_of_2 : multiply_band_of_1)(p, top);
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

OUTLINE void multiply_each(const lad_fused_args *args, int64_t first, int64_t end)
{
    _Alignas(vec) real turned[2][MAX_ORDER * MAX_ORDER];
    single_product p = {.m = args->m,
                        .n = args->n,
                        .k = args->k,
                        .b_down = args->b.by_rows ? args->n : 1,
                        .b_across = args->b.by_rows ? 1 : args->k,
                        .alpha = (real)args->alpha,
                        .beta = (real)args->beta,
                        .plain = args->alpha == 1 && !args->c.data};
    for (int64_t index = first; index < end; index++) {
        p.a = (const real *)args->a.data + index * args->a.stride;
        p.b = (const real *)args->b.data + index * args->b.stride;
        p.c = args->c.data ? (const real *)args->c.data + index * args->c.stride : NULL;
        p.out = (real *)args->out.data + index * args->out.stride;
        p.next_a = p.a + args->a.stride;
        p.next_b = p.b + args->b.stride;
        p.next_out = p.out + args->out.stride;
        if (args->a.by_rows)
            p.a = index == first || args->a.stride ? by_columns(turned[0], p.a, p.m, p.k) : turned[0];
        if (p.c && args->c.by_rows)
            p.c = by_columns(turned[1], p.c, p.m, p.n);
        multiply_matrix(&p);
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
#define NARROW_VECTORS ((LANES > LAD_SMALL_FEW_COLUMNS ? LANES : LAD_SMALL_FEW_COLUMNS) * (MAX_ORDER + 1))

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
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    look_at(&ahead, args->b);
    look_at(&ahead, args->c);
    look_at(&ahead, args->out);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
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

static void multiply(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->m >= LANES && (!args->a.by_rows || args->n >= LAD_SMALL_FEW_COLUMNS))
        multiply_each(args, first, end);
    else
        multiply_groups(args, first, end);
}

#endif
