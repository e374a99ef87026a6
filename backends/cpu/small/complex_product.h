/* FUSED_MATMUL of complex matrices. Where a column is long, a vector holds neighbours in it as they lie in
 * memory. It is multiplied by the real and the imaginary parts of b in separate sums, which meet at the end.
 * The operations and their order are those of lane_product.h, and so are the bits. */
#ifndef LAD_BACKENDS_CPU_SMALL_COMPLEX_PRODUCT_H
#define LAD_BACKENDS_CPU_SMALL_COMPLEX_PRODUCT_H

#include "backends/cpu/small/lane_product.h"

/* Of a block two vectors tall, whose sums take half of 32 registers, or three quarters of 16. */
#define BLOCK_WIDTH (LANE_BYTES == 64 ? 4 : 3)

/* One matrix of each operand, of which a and out lie by columns. Steps and `height` count reals. */
typedef struct complex_product {
    vec signs; /* of the terms that b's imaginary parts give */
    const real *a, *b;
    real *out;
    ptrdiff_t height, n, k, b_down, b_across;
} complex_product;

#if PIECE == 2
#define OTHER_PARTS(x, p) 2 * (p) + 1, 2 * (p)
#else
#define OTHER_PARTS(x, p) 4 * (p) + 1, 4 * (p), 4 * (p) + 3, 4 * (p) + 2
#endif

INLINE void complex_block(int vectors, int columns, const complex_product *p, ptrdiff_t top, ptrdiff_t left)
{
    const ptrdiff_t height = p->height, second = lesser(LANES, height - LANES - top);
    vec sum[BLOCK_WIDTH][2][2];
    EACH_CELL (columns, 2 * vectors)
        sum[r][c % 2][c / 2] = (vec){0};
    const real *a = p->a + top, *b = p->b + left * p->b_across, *end = a + p->k * height;
    do {
        vec column[2];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            column[v] = *(const loose_vec *)(a + v * second);
        EACH_CELL (columns, 2 * vectors)
            sum[r][c / vectors][c % vectors] += column[c % vectors] * b[r * p->b_across + c / vectors];
        b += p->b_down;
    } while ((a += height) != end);
    real *out = p->out + left * height + top;
    const vec signs = p->signs;
    EACH_CELL (columns, vectors)
        *(loose_vec *)(out + r * height + c * second) =
            sum[r][0][c] + signs * SHUFFLE(sum[r][1][c], sum[r][1][c], EACH_PIECE(OTHER_PARTS, 0));
}

INLINE void complex_band(int vectors, const complex_product *p, ptrdiff_t top, lookahead *ahead)
{
    ptrdiff_t j = 0;
    for (; j + BLOCK_WIDTH <= p->n; j += BLOCK_WIDTH) {
        look_ahead(ahead);
        complex_block(vectors, BLOCK_WIDTH, p, top, j);
    }
    if ((p->n - j) & 2)
        complex_block(vectors, 2, p, top, j);
    if ((p->n - j) & 1)
        complex_block(vectors, 1, p, top, p->n - 1);
}

/* The last vector moves up if the column ends sooner. */
OUTLINE void complex_matrix(const complex_product *p, lookahead *ahead)
{
    ptrdiff_t top = 0;
    for (; top + LANES < p->height; top += 2 * (ptrdiff_t)LANES)
        complex_band(2, p, top, ahead);
    if (top < p->height)
        complex_band(1, p, p->height - LANES, ahead);
}

/* `room` = matrix `index` of the operand, or its conjugate, by columns. */
OUTLINE void lay_out(real *restrict room, lad_packed operand, bool conjugates, int64_t index, ptrdiff_t rows,
                     ptrdiff_t columns)
{
    typedef real pair __attribute__((vector_size(2 * sizeof(real)), aligned(sizeof(real))));
    const pair *given = (const pair *)operand.data + index * operand.stride, signs = {1, conjugates ? -1 : 1};
    const ptrdiff_t down = operand.by_rows ? columns : 1, across = operand.by_rows ? 1 : rows;
    for (ptrdiff_t j = 0; j < columns; j++)
        for (ptrdiff_t i = 0; i < rows; i++)
            ((pair *)room)[j * rows + i] = given[i * down + j * across] * signs;
}

/* sum + factor x, for the numbers in a vector as they lie in memory. */
INLINE vec plus_multiple(vec sum, double re, double im, vec signs, vec x)
{
    return sum + (real)re * x + (real)im * signs * SHUFFLE(x, x, EACH_PIECE(OTHER_PARTS, 0));
}

OUTLINE void complex_multiply_each(const lad_fused_args *args, int64_t first, int64_t end)
{
    _Alignas(vec) real a[2 * MAX_ORDER * MAX_ORDER], c[2 * MAX_ORDER * MAX_ORDER],
        sums[2 * MAX_ORDER * MAX_ORDER];
    const ptrdiff_t size = 2 * args->m * args->n;
    const bool is_scaled = args->alpha != 1 || args->alpha_im != 0, is_plain = !is_scaled && !args->c.data;
    const bool a_is_ready = !args->a.by_rows && !args->conjugates_a;
    vec signs = {0};
    for (int lane = 0; lane < LANES; lane++)
        signs[lane] = lane % 2 ? 1 : -1;
    complex_product p = {.signs = args->conjugates_b ? -signs : signs,
                         .height = 2 * args->m,
                         .n = args->n,
                         .k = args->k,
                         .b_down = args->b.by_rows ? 2 * args->n : 2,
                         .b_across = args->b.by_rows ? 2 : 2 * args->k};
    lookahead ahead;
    look_from(&ahead, first, end, 1);
    look_at(&ahead, args->a);
    look_at(&ahead, args->b);
    look_at(&ahead, args->c);
    look_at(&ahead, args->out);
    for (int64_t index = first; index < end; index++) {
        real *out = (real *)args->out.data + index * size;
        look_further(&ahead);
        if (!a_is_ready && (index == first || args->a.stride))
            lay_out(a, args->a, args->conjugates_a, index, args->m, args->k);
        p.a = a_is_ready ? (const real *)args->a.data + 2 * index * args->a.stride : a;
        p.b = (const real *)args->b.data + 2 * index * args->b.stride;
        p.out = is_plain ? out : sums;
        complex_matrix(&p, &ahead);
        if (is_plain)
            continue;
        if (args->c.data)
            lay_out(c, args->c, false, index, args->m, args->n);
        for (ptrdiff_t next = 0; next < size; next += LANES) {
            const ptrdiff_t at = lesser(next, size - LANES);
            vec x = *(const loose_vec *)(sums + at);
            if (is_scaled)
                x = plus_multiple((vec){0}, args->alpha, args->alpha_im, signs, x);
            if (args->c.data)
                x = plus_multiple(x, args->beta, args->beta_im, signs, *(const loose_vec *)(c + at));
            *(loose_vec *)(out + at) = x;
        }
    }
}

static void matmul(const lad_fused_args *args, int64_t first, int64_t end)
{
    (goes_in_lanes(args) ? multiply_groups : complex_multiply_each)(args, first, end);
}

#endif
