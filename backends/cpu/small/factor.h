/* Substitution, Cholesky and LU on images.
 *
 * All three work on a few columns at a time and pull in what the earlier columns contribute, so a tile of
 * sums stays in registers from its one load to its one store. No branch depends on a lane's values. */
#ifndef LAD_BACKENDS_CPU_SMALL_FACTOR_H
#define LAD_BACKENDS_CPU_SMALL_FACTOR_H

#include "backends/cpu/small/image.h"

/* Twelve sums, three factors and one more fill sixteen registers. A complex sum counts twice. */
#define TILE_ROWS 4
#define TILE_COLUMNS 3
#define ROWS_BESIDE(columns) ((columns) == 1 ? TILE_ROWS : TILE_ROWS / PARTS)
#define PANEL_ROWS (LANE_COMPLEX ? 2 : 3)

typedef struct tile {
    num at[TILE_ROWS][TILE_COLUMNS];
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
        num factor[TILE_COLUMNS];
        UNROLLED
        for (int c = 0; c < columns; c++)
            factor[c] = AT(right, k, c);
        EACH_CELL (rows, columns)
            t->at[r][c] = minus_product(t->at[r][c], AT(left, r, k), factor[c]);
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
            t.at[r][c] = minus_product(t.at[r][c], AT(l, r, k), t.at[k][c]);
        if (columns == 1 && holds == DIVISORS)
            t.at[r][c] = quotient(t.at[r][c], AT(l, r, r));
        else if (holds != UNUSED)
            t.at[r][c] = product_of(t.at[r][c], AT(l, r, r));
    }
    EACH_CELL (rows, columns)
        AT(x, r, c) = t.at[r][c];
}

/* The rows that do not fill a tile come first, where there is nothing to pull in. */
INLINE void substitute_columns(int columns, grid l, grid x, ptrdiff_t n, diagonal holds, lookahead *ahead)
{
    const int rows = ROWS_BESIDE(columns);
    const ptrdiff_t odd = n & (rows - 1);
    if (LANE_COMPLEX)
        for (ptrdiff_t top = 0; top < odd; top++)
            substitute_rows(1, columns, l, x, top, holds);
    else if (odd == 1)
        substitute_rows(1, columns, l, x, 0, holds);
    else if (odd == 2)
        substitute_rows(2, columns, l, x, 0, holds);
    else if (odd == 3)
        substitute_rows(3, columns, l, x, 0, holds);
    for (ptrdiff_t top = odd; top < n; top += rows) {
        look_ahead(ahead);
        substitute_rows(rows, columns, l, x, top, holds);
    }
}

/* x (n x columns) = l^-1 x for a lower triangle. DIVISORS will do only for a single column. */
OUTLINE void substitute(const grid *l, const grid *x, ptrdiff_t n, ptrdiff_t columns, diagonal holds,
                        lookahead *ahead)
{
    ptrdiff_t j = 0;
    for (; j + 3 <= columns; j += 3)
        substitute_columns(3, *l, from(*x, 0, j), n, holds, ahead);
    if (LANE_COMPLEX)
        for (; j < columns; j++)
            substitute_columns(1, *l, from(*x, 0, j), n, holds, ahead);
    else if (columns - j == 2)
        substitute_columns(2, *l, from(*x, 0, j), n, holds, ahead);
    else if (columns - j == 1)
        substitute_columns(1, *l, from(*x, 0, j), n, holds, ahead);
}

/* As substitute, x = conj(l)^-1 x. */
INLINE void substitute_conjugate(const grid *l, const grid *x, ptrdiff_t n, ptrdiff_t columns, diagonal holds,
                                 lookahead *ahead)
{
    conjugate_grid(*x, n, columns);
    substitute(l, x, n, columns, holds, ahead);
    conjugate_grid(*x, n, columns);
}

/* Finishes `rows` rows of a Cholesky factor, which are known to the left of column `top`. The imaginary parts
 * of the diagonal's sums are never used. */
INLINE void factor_corner(int rows, grid l, ptrdiff_t top, vec *pivots, vec *roots)
{
    const grid known = from(l, top, 0), corner = from(l, top, top);
    tile t;
    EACH_CELL (rows, r + 1)
        t.at[r][c] = AT(corner, r, c);
    for (ptrdiff_t k = 0; k < top; k++)
        EACH_CELL (rows, r + 1)
            t.at[r][c] = minus_product(t.at[r][c], AT(known, r, k), conjugate(AT(known, c, k)));
    EACH_CELL (rows, r + 1) {
        UNROLLED
        for (int k = 0; k < c; k++)
            t.at[r][c] = minus_product(t.at[r][c], t.at[r][k], conjugate(t.at[c][k]));
        if (c < r) {
            t.at[r][c] = scaled(t.at[r][c], RE(t.at[c][c]));
        } else {
            /* A complex entry whose double overflows counts as Inf. */
            pivots[top + r] = LANE_COMPLEX ? RE(t.at[r][r]) + 0 * (2 * RE(AT(corner, r, r))) : RE(t.at[r][r]);
            roots[top + r] = root(RE(t.at[r][r]));
            t.at[r][r] = from_real(1 / roots[top + r]);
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
            substitute_conjugate(l, &rows, top, 3, RECIPROCALS, ahead);
        factor_corner(3, *l, top, pivots, roots);
    }
}

/* For each lane, the first row from k down whose entry in column k is largest. */
INLINE mask find_pivots(grid a, ptrdiff_t k, ptrdiff_t n)
{
    vec largest = size_of(AT(a, k, k));
    mask row = (mask){0} + (whole)k, found = row;
    for (ptrdiff_t i = k + 1; i < n; i++) {
        const vec size = size_of(AT(a, i, k));
        const mask better = size > largest;
        row += 1;
        found = (mask)pick(better, (vec)row, (vec)found);
        largest = pick(better, size, largest);
    }
    return found;
}

INLINE void swap_where(mask where, num *x, num *y)
{
    const mask re = where & ((mask)RE(*x) ^ (mask)RE(*y)), im = where & ((mask)IM(*x) ^ (mask)IM(*y));
    *x = num_of((vec)((mask)RE(*x) ^ re), (vec)((mask)IM(*x) ^ im));
    *y = num_of((vec)((mask)RE(*y) ^ re), (vec)((mask)IM(*y) ^ im));
}

/* In each lane, swaps row k with any row that the lane has chosen. */
INLINE void swap_elements(grid a, ptrdiff_t k, ptrdiff_t columns, const mask *chosen)
{
    typedef whole __attribute__((may_alias)) bits;
    ptrdiff_t distance[LANES];
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        distance[lane] = ((*chosen)[lane] - k) * a.down * PARTS * LANES + lane;
    for (ptrdiff_t j = 0; j < columns; j++) {
        bits *row = (bits *)&AT(a, k, j);
        for (int part = 0; part < PARTS; part++, row += LANES) {
            UNROLLED
            for (int lane = 0; lane < LANES; lane++) {
                const whole held = row[lane];
                row[lane] = row[distance[lane]];
                row[distance[lane]] = held;
            }
        }
    }
}

/* A few columns of row k stay in registers, and meet each of the other rows in turn. */
INLINE void blend_rows(int columns, grid a, ptrdiff_t k, ptrdiff_t n, mask chosen)
{
    num given[4], taken[4];
    UNROLLED
    for (int c = 0; c < columns; c++)
        taken[c] = given[c] = AT(a, k, c);
    mask row = (mask){0} + (whole)k;
    for (ptrdiff_t i = k + 1; i < n; i++) {
        row += 1;
        const mask where = chosen == row;
        UNROLLED
        for (int c = 0; c < columns; c++) {
            const num other = AT(a, i, c);
            AT(a, i, c) = choose(where, given[c], other);
            taken[c] = choose(where, other, taken[c]);
        }
    }
    UNROLLED
    for (int c = 0; c < columns; c++)
        AT(a, k, c) = taken[c];
}

/* In each lane, swaps row k with that lane's choice among the rows k .. n - 1. */
OUTLINE void swap_rows(const grid *g, ptrdiff_t k, ptrdiff_t n, ptrdiff_t columns, const mask *chosen)
{
    const grid a = *g;
    /* With many rows to choose from, moving single elements takes fewer stores. */
    if (n - k - 1 > LANES) {
        swap_elements(a, k, columns, chosen);
        return;
    }
    ptrdiff_t j = 0;
    for (; j + 4 / PARTS <= columns; j += 4 / PARTS)
        blend_rows(4 / PARTS, from(a, 0, j), k, n, *chosen);
    for (; j < columns; j++)
        blend_rows(1, from(a, 0, j), k, n, *chosen);
}

/* What the entries below a pivot are divided by. A reciprocal would overflow for a subnormal pivot, and would
 * not cancel equal rows exactly. */
typedef struct eliminator {
    num pivot;
    divider by;
} eliminator;

INLINE eliminator eliminator_of(num pivot)
{
    pivot = choose(is_zero(pivot), ONE, pivot);
    return (eliminator){pivot, divider_of(pivot)};
}

/* Complex division alone may leave a rounding error beside 1. */
INLINE num multiplier(num entry, eliminator e)
{
    const num ratio = divided_by(entry, e.by);
    return LANE_COMPLEX ? choose((RE(entry) == RE(e.pivot)) & (IM(entry) == IM(e.pivot)), ONE, ratio) : ratio;
}

/* Eliminates below the diagonal in column k, and brings `following` more columns up to date. */
INLINE void eliminate(int following, grid a, ptrdiff_t k, ptrdiff_t rows, eliminator e)
{
    num above[TILE_COLUMNS];
    UNROLLED
    for (int c = 1; c <= following; c++)
        above[c] = AT(a, k, k + c);
    for (ptrdiff_t i = k + 1; i < rows; i++) {
        const num multiple = AT(a, i, k) = multiplier(AT(a, i, k), e);
        UNROLLED
        for (int c = 1; c <= following; c++)
            AT(a, i, k + c) = minus_product(AT(a, i, k + c), multiple, above[c]);
    }
}

/* Brings some rows of the three columns from k on up to date. */
INLINE void update_panel(int rows, grid a, ptrdiff_t k, ptrdiff_t top)
{
    tile t;
    reduce_tile(&t, rows, 3, from(a, top, k), from(a, top, 0), from(a, 0, k), k);
    EACH_CELL (rows, 3)
        AT(a, top + r, k + c) = t.at[r][c];
}

/* a (rows x n, and not wide) = L and U with partial pivoting, whose swaps are made in b too and noted in
 * `pivots`. A NaN or Inf anywhere in a square matrix or its factors spreads down its column or along its row,
 * and so reaches the diagonal. */
OUTLINE void factor_general(const grid *matrix, ptrdiff_t rows, ptrdiff_t n, const grid *b, ptrdiff_t columns,
                            mask *pivots, lookahead *ahead)
{
    const grid a = *matrix;
    for (ptrdiff_t k = 0; k < n; k++) {
        const size_t following = (size_t)(n - 1 - k) % 3;
        if (following == 2 && k > 0) {
            const grid panel = from(a, 0, k);
            substitute(matrix, &panel, k, 3, UNUSED, ahead);
            ptrdiff_t top = k;
            for (; top + PANEL_ROWS <= rows; top += PANEL_ROWS) {
                look_ahead(ahead);
                update_panel(PANEL_ROWS, a, k, top);
            }
            for (; top < rows; top++)
                update_panel(1, a, k, top);
        }
        pivots[k] = find_pivots(a, k, rows);
        if (k == rows - 1)
            break;
        swap_rows(matrix, k, rows, n, &pivots[k]);
        if (columns)
            swap_rows(b, k, rows, columns, &pivots[k]);
        const eliminator e = eliminator_of(AT(a, k, k));
        if (following == 2)
            eliminate(2, a, k, rows, e);
        else if (following == 1)
            eliminate(1, a, k, rows, e);
        else
            eliminate(0, a, k, rows, e);
    }
}

#endif
