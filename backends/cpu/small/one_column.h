/* A triangle with one right-hand side uses each entry once, so it gets no image: four lines at a time go from
 * memory through the transposition into the sums. The operations and their order are those of factor.h. */
#ifndef LAD_BACKENDS_CPU_SMALL_ONE_COLUMN_H
#define LAD_BACKENDS_CPU_SMALL_ONE_COLUMN_H

#include "backends/cpu/small/systems.h"

#define BLOCK 4

/* Positions count in the order of solving, which for an upper triangle is backwards. */
typedef struct column_solve {
    real *matrix[LANES];
    ptrdiff_t n;
    ptrdiff_t onward; /* from an entry to one of the next group that is fetched meanwhile */
    bool backwards;
    vec *x, *pivots;
} column_solve;

INLINE ptrdiff_t place_of(const column_solve *w, ptrdiff_t position)
{
    return w->backwards ? w->n - 1 - position : position;
}

#define X(position) w->x[place_of(w, position)]

/* The BLOCK entries of a line from position `start` on. It also asks for some of the next group's. */
INLINE void read_entries(vec entries[BLOCK], const column_solve *w, ptrdiff_t line, ptrdiff_t start)
{
    const ptrdiff_t offset = place_of(w, line) * w->n + place_of(w, w->backwards ? start + BLOCK - 1 : start);
    vec run[BLOCK];
    UNROLLED
    for (int e = 0; e < BLOCK; e += PIECE)
        gather_piece(run + e, w->matrix, offset + e);
    UNROLLED
    for (int e = 0; e < BLOCK; e++)
        entries[e] = run[w->backwards ? BLOCK - 1 - e : e];
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        FETCH(w->matrix[lane] + offset + w->onward);
}

/* Takes `count` columns, whose unknowns are known, out of the rows from `top` on. */
INLINE void push_columns(int count, const column_solve *w, ptrdiff_t left, ptrdiff_t top)
{
    vec known[BLOCK];
    UNROLLED
    for (int c = 0; c < count; c++)
        known[c] = X(left + c);
    for (; top < w->n; top += BLOCK) {
        vec sum[BLOCK], entries[BLOCK];
        EACH_CELL (count, BLOCK) {
            if (c == 0)
                read_entries(entries, w, left + r, top);
            sum[c] = (r == 0 ? X(top + c) : sum[c]) - entries[c] * known[r];
        }
        UNROLLED
        for (int e = 0; e < BLOCK; e++)
            X(top + e) = sum[e];
    }
}

/* Takes the columns before `end` out of `count` rows. */
INLINE void pull_rows(int count, const column_solve *w, ptrdiff_t top, ptrdiff_t end)
{
    vec sum[BLOCK], entries[BLOCK];
    UNROLLED
    for (int r = 0; r < count; r++)
        sum[r] = X(top + r);
    for (ptrdiff_t left = 0; left < end; left += BLOCK) {
        EACH_CELL (count, BLOCK) {
            if (c == 0)
                read_entries(entries, w, top + r, left);
            sum[r] -= entries[c] * X(left + c);
        }
    }
    UNROLLED
    for (int r = 0; r < count; r++)
        X(top + r) = sum[r];
}

/* Solves for the rows of the block on the diagonal at `top`. */
INLINE void solve_corner(bool by_rows, const column_solve *w, ptrdiff_t top)
{
    vec x[BLOCK], entries[BLOCK];
    UNROLLED
    for (int e = 0; e < BLOCK; e++)
        x[e] = X(top + e);
    UNROLLED
    for (int line = 0; line < BLOCK; line++) {
        read_entries(entries, w, top + line, top);
        UNROLLED
        for (int e = 0; e < line; e++)
            if (by_rows)
                x[line] -= entries[e] * x[e];
        w->pivots[place_of(w, top + line)] = entries[line];
        X(top + line) = x[line] /= entries[line];
        UNROLLED
        for (int e = line + 1; e < BLOCK; e++)
            if (!by_rows)
                x[e] -= entries[e] * x[line];
    }
}

/* Likewise for rows top .. end - 1, which are fewer. It takes w by value so that the caller's can stay
 * in registers. */
OUTLINE void solve_odd_corner(bool by_rows, column_solve w, ptrdiff_t top, ptrdiff_t end)
{
    for (ptrdiff_t row = top; row < end; row++) {
        const ptrdiff_t i = place_of(&w, row);
        vec sum = w.x[i];
        for (ptrdiff_t column = top; column < row; column++) {
            const ptrdiff_t j = place_of(&w, column);
            sum -= gather_element(w.matrix, by_rows ? i * w.n + j : j * w.n + i) * w.x[j];
        }
        w.pivots[i] = gather_element(w.matrix, i * (w.n + 1));
        w.x[i] = sum / w.pivots[i];
    }
}

#undef X

/* The lines that do not fill a block are the longest, so what they have beside their corner is whole blocks.
 */
INLINE void solve_column(bool by_rows, const column_solve *w)
{
    const ptrdiff_t n = w->n, odd = n % BLOCK;
    if (by_rows) {
        for (ptrdiff_t top = 0; top < n - odd; top += BLOCK) {
            pull_rows(BLOCK, w, top, top);
            solve_corner(true, w, top);
        }
        for (ptrdiff_t row = n - odd; row < n; row++)
            pull_rows(1, w, row, n - odd);
        if (odd)
            solve_odd_corner(true, *w, n - odd, n);
    } else {
        if (odd)
            solve_odd_corner(false, *w, 0, odd);
        for (ptrdiff_t column = 0; column < odd; column++)
            push_columns(1, w, column, odd);
        for (ptrdiff_t left = odd; left < n; left += BLOCK) {
            solve_corner(false, w, left);
            push_columns(BLOCK, w, left, left + BLOCK);
        }
    }
}

INLINE void solve_columns(bool by_rows, bool upper, const lad_fused_args *args, int64_t first, int64_t end)
{
    const ptrdiff_t n = args->m;
    vec x[MAX_ORDER], pivots[MAX_ORDER];
    const route b = route_of(args->b, n, 1, LAD_PART_ALL, x),
                out = route_of(args->out, n, 1, LAD_PART_ALL, x);
    /* Matrices a whole number of pages long compete for the same sets of the cache, so what is fetched lies a
     * block's lines away, on the side where the lines are shorter. */
    const ptrdiff_t skew = (by_rows == upper ? BLOCK : -BLOCK) * n;
    lookahead none = {0};
    column_solve w = {
        .n = n, .onward = LANES * args->a.stride + skew, .backwards = upper, .x = x, .pivots = pivots};
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        find_matrices(w.matrix, args->a.data, args->a.stride, g);
        gather(&b, g, &none);
        solve_column(by_rows, &w);
        const bool sound = judge(args, LAD_SYSTEM_TRIANGLE, g, pivots, 1);
        scatter(&out, g, &none);
        if (!sound)
            fill_failures_with_nan(args, g, n);
    }
}

/* For an order of at least BLOCK. */
OUTLINE void solve_one_column(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->a.by_rows && args->upper)
        solve_columns(true, true, args, first, end);
    else if (args->a.by_rows)
        solve_columns(true, false, args, first, end);
    else if (args->upper)
        solve_columns(false, true, args, first, end);
    else
        solve_columns(false, false, args, first, end);
}

#endif
