/* FUSED_MATMUL with one matrix in each lane, for columns that are short or few. */
#ifndef LAD_BACKENDS_CPU_SMALL_LANE_PRODUCT_H
#define LAD_BACKENDS_CPU_SMALL_LANE_PRODUCT_H

#include "backends/cpu/small/factor.h"

/* The rows of a column that fills a vector. */
#define LONG_COLUMN (LANES / PARTS)
#define PRODUCT_TILE (LANE_COMPLEX ? 2 : 3)

INLINE bool goes_in_lanes(const lad_fused_args *args)
{
    return args->m < LONG_COLUMN || (args->a.by_rows && args->n < LAD_SMALL_FEW_COLUMNS);
}

/* The imaginary parts of b have sums of their own, which makes a a^H exactly Hermitian. */
INLINE void multiply_tile(int rows, int columns, grid out, grid a, grid b, ptrdiff_t depth)
{
    tile t, u;
    EACH_CELL (rows, columns)
        t.at[r][c] = u.at[r][c] = ZERO;
    for (ptrdiff_t k = 0; k < depth; k++) {
        EACH_CELL (rows, columns) {
            t.at[r][c] = plus_scaled(t.at[r][c], AT(a, r, k), RE(AT(b, k, c)));
            u.at[r][c] = plus_scaled(u.at[r][c], AT(a, r, k), IM(AT(b, k, c)));
        }
    }
    EACH_CELL (rows, columns)
        AT(out, r, c) = LANE_COMPLEX ? plus(t.at[r][c], num_of(-IM(u.at[r][c]), RE(u.at[r][c]))) : t.at[r][c];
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

/* The columns are either short or few, so three of the images are small. */
#define NARROW_VECTORS \
    ((LONG_COLUMN > LAD_SMALL_FEW_COLUMNS ? LONG_COLUMN : LAD_SMALL_FEW_COLUMNS) * (MAX_ORDER + 1))

OUTLINE void multiply_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    num wide[IMAGE_VECTORS], narrow[3][NARROW_VECTORS];
    const ptrdiff_t m = args->m, n = args->n;
    const route a = route_of(args->a, m, args->k, LAD_PART_ALL, m < LONG_COLUMN ? narrow[0] : wide),
                b = route_of(args->b, args->k, n, LAD_PART_ALL, m < LONG_COLUMN ? wide : narrow[0]),
                c = route_of(args->c, m, n, LAD_PART_ALL, narrow[1]),
                out = route_of(args->out, m, n, LAD_PART_ALL, narrow[2]);
    const num alpha = constant((real)args->alpha, (real)args->alpha_im),
              beta = constant((real)args->beta, (real)args->beta_im);
    const bool is_scaled = args->alpha != 1 || args->alpha_im != 0;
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
        if (args->conjugates_a)
            conjugate_grid(a.image, m, args->k);
        if (args->conjugates_b)
            conjugate_grid(b.image, args->k, n);
        if (m >= PRODUCT_TILE && n >= PRODUCT_TILE)
            multiply_tiles(PRODUCT_TILE, PRODUCT_TILE, args, out.image, a.image, b.image);
        else if (m >= PRODUCT_TILE)
            multiply_tiles(PRODUCT_TILE, 1, args, out.image, a.image, b.image);
        else
            multiply_tiles(1, 1, args, out.image, a.image, b.image);
        for (ptrdiff_t j = 0; is_scaled && j < n; j++)
            for (ptrdiff_t i = 0; i < m; i++)
                AT(out.image, i, j) = product_of(AT(out.image, i, j), alpha);
        if (c.data)
            gather(&c, g, &ahead);
        for (ptrdiff_t j = 0; c.data && j < n; j++)
            for (ptrdiff_t i = 0; i < m; i++)
                AT(out.image, i, j) = plus_product(AT(out.image, i, j), AT(c.image, i, j), beta);
        scatter(&out, g, &ahead);
    }
}

#endif
