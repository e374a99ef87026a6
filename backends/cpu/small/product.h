/* FUSED_MATMUL. A product has no dependence between its rows, so where a column fills a vector the lanes are
 * rows of one matrix and nothing is gathered. Shorter columns go one matrix to a lane. */
#ifndef LAD_BACKENDS_CPU_SMALL_PRODUCT_H
#define LAD_BACKENDS_CPU_SMALL_PRODUCT_H

#include "backends/cpu/small/lane_product.h"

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

static void multiply(const lad_fused_args *args, int64_t first, int64_t end)
{
    (goes_in_lanes(args) ? multiply_groups : multiply_each)(args, first, end);
}

#endif
