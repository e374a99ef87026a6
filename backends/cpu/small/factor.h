/* Substitution, Cholesky and LU on images.
 *
 * All three work on a few columns at a time and pull in what the earlier columns contribute, so a tile of
 * sums stays in registers from its one load to its one store. No branch depends on a lane's values. */
#ifndef LAD_BACKENDS_CPU_SMALL_FACTOR_H
#define LAD_BACKENDS_CPU_SMALL_FACTOR_H

#include "backends/cpu/small/image.h"

/* Twelve sums, three factors and one more fill sixteen registers. */
#define TILE_ROWS 4
#define TILE_COLUMNS 3

typedef struct tile {
    vec at[TILE_ROWS][TILE_COLUMNS];
} tile;

#define EACH_CELL(rows, columns)     \
    UNROLLED                         \
    for (int r = 0; r < (rows); r++) \
        UNROLLED                     \
    for (int c = 0; c < (columns); c++)

/* t = x - left right, over `depth` terms. */
INLINE void reduce_tile(tile *t, int rows, int columns, grid x, grid left, grid right, ptrdiff_t depth)
{
    EACH_CELL (rows, columns)
        t->at[r][c] = AT(x, r, c);
    for (ptrdiff_t k = 0; k < depth; k++) {
        vec factor[TILE_COLUMNS];
        UNROLLED
        for (int c = 0; c < columns; c++)
            factor[c] = AT(right, k, c);
        EACH_CELL (rows, columns)
            t->at[r][c] -= AT(left, r, k) * factor[c];
    }
}

/* What a triangle holds on its diagonal. */
typedef enum diagonal { UNUSED, DIVISORS, RECIPROCALS } diagonal;

INLINE void substitute_rows(int rows, int columns, grid l, grid x, ptrdiff_t top, diagonal holds)
{
    tile t;
    reduce_tile(&t, rows, columns, from(x, top, 0), from(l, top, 0), x, top);
    l = from(l, top, top);
    x = from(x, top, 0);
    EACH_CELL (rows, columns) {
        UNROLLED
        for (int k = 0; k < r; k++)
            t.at[r][c] -= AT(l, r, k) * t.at[k][c];
        if (columns == 1 && holds == DIVISORS)
            t.at[r][c] /= AT(l, r, r);
        else if (holds != UNUSED)
            t.at[r][c] *= AT(l, r, r);
    }
    EACH_CELL (rows, columns)
        AT(x, r, c) = t.at[r][c];
}

/* The rows that do not fill a tile come first, where there is nothing to pull in. */
INLINE void substitute_columns(int columns, grid l, grid x, ptrdiff_t n, diagonal holds, lookahead *ahead)
{
    const ptrdiff_t odd = n & (TILE_ROWS - 1);
    if (odd == 1)
        substitute_rows(1, columns, l, x, 0, holds);
    else if (odd == 2)
        substitute_rows(2, columns, l, x, 0, holds);
    else if (odd == 3)
        substitute_rows(3, columns, l, x, 0, holds);
    for (ptrdiff_t top = odd; top < n; top += TILE_ROWS) {
        look_ahead(ahead);
        substitute_rows(TILE_ROWS, columns, l, x, top, holds);
    }
}

/* x (n x columns) = l^-1 x for a lower triangle. DIVISORS will do only for a single column. */
OUTLINE void substitute(const grid *l, const grid *x, ptrdiff_t n, ptrdiff_t columns, diagonal holds,
                        lookahead *ahead)
{
    ptrdiff_t j = 0;
    for (; j + 3 <= columns; j += 3)
        substitute_columns(3, *l, from(*x, 0, j), n, holds, ahead);
    if (columns - j == 2)
        substitute_columns(2, *l, from(*x, 0, j), n, holds, ahead);
    else if (columns - j == 1)
        substitute_columns(1, *l, from(*x, 0, j), n, holds, ahead);
}

/* Finishes `rows` rows of a Cholesky factor, which are known to the left of column `top`. */
INLINE void factor_corner(int rows, grid l, ptrdiff_t top, vec *pivots, vec *roots)
{
    const grid known = from(l, top, 0), corner = from(l, top, top);
    tile t;
    EACH_CELL (rows, r + 1)
        t.at[r][c] = AT(corner, r, c);
    for (ptrdiff_t k = 0; k < top; k++)
        EACH_CELL (rows, r + 1)
            t.at[r][c] -= AT(known, r, k) * AT(known, c, k);
    EACH_CELL (rows, r + 1) {
        UNROLLED
        for (int k = 0; k < c; k++)
            t.at[r][c] -= t.at[r][k] * t.at[c][k];
        if (c < r) {
            t.at[r][c] *= t.at[c][c];
        } else {
            pivots[top + r] = t.at[r][r];
            roots[top + r] = root(t.at[r][r]);
            t.at[r][r] = 1 / roots[top + r];
        }
        AT(corner, r, c) = t.at[r][c];
    }
}

/* Leaves the factor in l's lower triangle, with RECIPROCALS. `roots` is its true diagonal, and `pivots` what
 * those are the roots of. Every entry of a row goes into that row's pivot, so any NaN or Inf shows there. */
OUTLINE void factor_positive(const grid *l, ptrdiff_t n, vec *pivots, vec *roots, lookahead *ahead)
{
    const ptrdiff_t odd = n % 3;
    if (odd == 1)
        factor_corner(1, *l, 0, pivots, roots);
    else if (odd == 2)
        factor_corner(2, *l, 0, pivots, roots);
    for (ptrdiff_t top = odd; top < n; top += 3) {
        const grid rows = transposed(from(*l, top, 0));
        look_ahead(ahead);
        if (top > 0)
            substitute(l, &rows, top, 3, RECIPROCALS, ahead);
        factor_corner(3, *l, top, pivots, roots);
    }
}

/* For each lane, the first row from k down whose entry in column k is largest. */
INLINE mask find_pivots(grid a, ptrdiff_t k, ptrdiff_t n)
{
    vec largest = magnitude(AT(a, k, k));
    mask row = (mask){0} + (whole)k, found = row;
    for (ptrdiff_t i = k + 1; i < n; i++) {
        const vec size = magnitude(AT(a, i, k));
        const mask better = size > largest;
        row += 1;
        found = (mask)pick(better, (vec)row, (vec)found);
        largest = pick(better, size, largest);
    }
    return found;
}

INLINE void swap_where(mask where, vec *x, vec *y)
{
    const mask difference = where & ((mask)*x ^ (mask)*y);
    *x = (vec)((mask)*x ^ difference);
    *y = (vec)((mask)*y ^ difference);
}

/* In each lane, swaps row k with that lane's choice among the rows k .. n - 1. */
OUTLINE void swap_rows(const grid *g, ptrdiff_t k, ptrdiff_t n, ptrdiff_t columns, const mask *chosen)
{
    const grid a = *g;
    if (n - k - 1 <= LANES / 2) {
        for (ptrdiff_t i = k + 1; i < n; i++) {
            const mask where = *chosen == (whole)i;
            for (ptrdiff_t j = 0; j < columns; j++)
                swap_where(where, &AT(a, k, j), &AT(a, i, j));
        }
        return;
    }
    /* With many rows to choose from, moving single elements takes fewer stores. */
    typedef whole __attribute__((may_alias)) bits;
    ptrdiff_t distance[LANES];
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        distance[lane] = ((*chosen)[lane] - k) * a.down * LANES + lane;
    for (ptrdiff_t j = 0; j < columns; j++) {
        bits *row = (bits *)&AT(a, k, j);
        UNROLLED
        for (int lane = 0; lane < LANES; lane++) {
            const whole held = row[lane];
            row[lane] = row[distance[lane]];
            row[distance[lane]] = held;
        }
    }
}

/* Eliminates below the diagonal in column k, and brings `following` more columns up to date. It divides,
 * since a reciprocal would overflow for a subnormal pivot and would not cancel equal rows exactly. */
INLINE void eliminate(int following, grid a, ptrdiff_t k, ptrdiff_t n)
{
    const vec pivot = pick(AT(a, k, k) == 0, splat(1), AT(a, k, k));
    vec above[TILE_COLUMNS];
    UNROLLED
    for (int c = 1; c <= following; c++)
        above[c] = AT(a, k, k + c);
    for (ptrdiff_t i = k + 1; i < n; i++) {
        const vec multiple = AT(a, i, k) /= pivot;
        UNROLLED
        for (int c = 1; c <= following; c++)
            AT(a, i, k + c) -= multiple * above[c];
    }
}

/* a = L and U with partial pivoting, whose swaps are made in b too and noted in `pivots`. A NaN or Inf
 * anywhere in the matrix or its factors spreads down its column or along its row, and so reaches the
 * diagonal. */
OUTLINE void factor_general(const grid *matrix, ptrdiff_t n, const grid *b, ptrdiff_t columns, mask *pivots,
                            lookahead *ahead)
{
    const grid a = *matrix;
    for (ptrdiff_t k = 0; k < n; k++) {
        const size_t following = (size_t)(n - 1 - k) % 3;
        if (following == 2 && k > 0) {
            const grid panel = from(a, 0, k);
            substitute(matrix, &panel, k, 3, UNUSED, ahead);
            for (ptrdiff_t top = k; top < n; top += 3) {
                tile t;
                look_ahead(ahead);
                reduce_tile(&t, 3, 3, from(panel, top, 0), from(a, top, 0), panel, k);
                EACH_CELL (3, 3)
                    AT(panel, top + r, c) = t.at[r][c];
            }
        }
        if (k == n - 1)
            break;
        pivots[k] = find_pivots(a, k, n);
        swap_rows(matrix, k, n, n, &pivots[k]);
        swap_rows(b, k, n, columns, &pivots[k]);
        if (following == 2)
            eliminate(2, a, k, n);
        else if (following == 1)
            eliminate(1, a, k, n);
        else
            eliminate(0, a, k, n);
    }
}

#endif
