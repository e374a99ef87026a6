/* Substitution where the right-hand sides fill vectors: the lanes are columns of one system, and its triangle
 * is read where it lies. The operations and their order are those of factor.h, and so are the bits. */
#ifndef LAD_BACKENDS_CPU_SMALL_MANY_COLUMNS_H
#define LAD_BACKENDS_CPU_SMALL_MANY_COLUMNS_H

#include "backends/cpu/small/systems.h"

#define MAX_STRIPS (MAX_ORDER / LANES)
#define TALL_ROWS 8
#define MIN_STRIP_ORDER (2 * LANES + 2)

/* LANES columns of the unknowns. */
#define STRIP_PITCH ((ptrdiff_t)MAX_ORDER)
typedef vec strip[STRIP_PITCH];

/* A lower triangle, which is an upper one if `step` is -1 and it starts from the last row. */
typedef struct triangle {
    const real *at, *reciprocals;
    ptrdiff_t down, across, step;
    ptrdiff_t onward; /* to the next system's */
} triangle;

INLINE void substitute_block(int rows, int strips, triangle l, vec *x, ptrdiff_t top)
{
    vec sum[TALL_ROWS][2];
    EACH_CELL (rows, strips)
        sum[r][c] = x[c * STRIP_PITCH + (top + r) * l.step];
    const real *entries = l.at + top * l.down;
    _Pragma("GCC unroll 1") for (ptrdiff_t k = 0; k < top; k++, entries += l.across, x += l.step)
    {
        EACH_CELL (rows, strips)
            sum[r][c] -= entries[r * l.down] * x[c * STRIP_PITCH];
        /* The next system's entries, each step from another row of the block. */
        FETCH(entries + l.onward + (k & (rows - 1)) * l.down);
    }
    EACH_CELL (rows, strips) {
        UNROLLED
        for (int k = 0; k < r; k++)
            sum[r][c] -= entries[r * l.down + k * l.across] * sum[k][c];
        sum[r][c] *= l.reciprocals[(top + r) * l.step];
    }
    EACH_CELL (rows, strips)
        x[c * STRIP_PITCH + r * l.step] = sum[r][c];
}

/* The rows that do not fill a block come first, where there is little to pull in. */
INLINE void substitute_strips(int strips, triangle l, vec *x, ptrdiff_t n)
{
    const int rows = TALL_ROWS / strips;
    ptrdiff_t top = 0;
    UNROLLED
    for (int few = 1; few < rows; few *= 2) {
        if (n & few)
            substitute_block(few, strips, l, x, top);
        top += n & few;
    }
    for (; top < n; top += rows)
        substitute_block(rows, strips, l, x, top);
}

OUTLINE void substitute_all(const real *a, bool by_rows, bool upper, const real *reciprocals, strip *x,
                            ptrdiff_t n, ptrdiff_t strips, ptrdiff_t onward)
{
    const ptrdiff_t step = upper ? -1 : 1, start = upper ? n - 1 : 0;
    const triangle l = {a + start * (n + 1),
                        reciprocals + start,
                        by_rows ? step * n : step,
                        by_rows ? step : step * n,
                        step,
                        onward};
    for (; strips >= 2; strips -= 2, x += 2)
        substitute_strips(2, l, *x + start, n);
    if (strips)
        substitute_strips(1, l, *x + start, n);
}

/* False if some entry of the diagonal has no reciprocal to stand in for it. */
INLINE bool invert_diagonal(real *reciprocals, const real *a, ptrdiff_t n)
{
    mask fit = ~(mask){0};
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        const ptrdiff_t top = lesser(i, n - LANES);
        vec entries = {0};
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            entries[lane] = a[(top + lane) * (n + 1)];
        fit &= has_reciprocal(entries);
        *(loose_vec *)(reciprocals + top) = 1 / entries;
    }
    return in_every_lane(fit);
}

INLINE void read_strip(vec *x, real *b, bool by_rows, ptrdiff_t n, ptrdiff_t columns, ptrdiff_t left)
{
    if (by_rows) {
        for (ptrdiff_t i = 0; i < n; i++)
            x[i] = *(const loose_vec *)(b + i * columns + left);
        return;
    }
    real *column[LANES];
    find_matrices(column, b, n, (lane_group){left, LANES});
    for (ptrdiff_t i = 0; i < n - PIECE; i += PIECE)
        gather_piece(x + i, column, i);
    gather_piece(x + n - PIECE, column, n - PIECE);
}

INLINE void write_strip(const vec *x, real *out, bool by_rows, ptrdiff_t n, ptrdiff_t columns, ptrdiff_t left)
{
    if (by_rows) {
        for (ptrdiff_t i = 0; i < n; i++)
            *(loose_vec *)(out + i * columns + left) = x[i];
        return;
    }
    real *column[LANES];
    find_matrices(column, out, n, (lane_group){left, LANES});
    for (ptrdiff_t i = 0; i < n - PIECE; i += PIECE)
        scatter_piece(x + i, column, i);
    scatter_piece(x + n - PIECE, column, n - PIECE);
}

/* Whether this is quicker than one system to a lane: few lanes are idle, and the chains are long enough. */
INLINE bool fills_strips(const lad_fused_args *args)
{
    const int64_t idle = -args->n & (LANES - 1);
    return MIN_STRIP_ORDER <= MAX_ORDER && args->m >= MIN_STRIP_ORDER && args->n >= LANES &&
           5 * idle <= args->n;
}

/* For a TRIANGLE or a FACTOR that fills_strips. The last strip may overlap the one before. */
OUTLINE void solve_many_columns(const lad_fused_args *args, int64_t first, int64_t end)
{
    const ptrdiff_t n = args->m, columns = args->n, strips = (columns + LANES - 1) / LANES;
    strip x[MAX_STRIPS];
    real reciprocals[MAX_ORDER];
    for (int64_t index = first; index < end; index++) {
        const real *a = (const real *)args->a.data + index * args->a.stride;
        real *b = (real *)args->b.data + index * args->b.stride;
        real *out = (real *)args->out.data + index * args->out.stride;
        if (!invert_diagonal(reciprocals, a, n)) {
            solve_groups(args, index, index + 1);
            continue;
        }
        args->info[index] = 0;
        for (ptrdiff_t at = 0; at < n * columns; at += CACHE_LINE / sizeof(real)) {
            FETCH(b + args->b.stride + at);
            FETCH(out + args->out.stride + at);
        }
        for (ptrdiff_t s = 0; s < strips; s++)
            read_strip(x[s], b, args->b.by_rows, n, columns, lesser(s * LANES, columns - LANES));
        substitute_all(a, args->a.by_rows, args->upper, reciprocals, x, n, strips, args->a.stride);
        if (args->system == LAD_SYSTEM_FACTOR)
            substitute_all(a, !args->a.by_rows, true, reciprocals, x, n, strips, args->a.stride);
        for (ptrdiff_t s = 0; s < strips; s++)
            write_strip(x[s], out, args->out.by_rows, n, columns, lesser(s * LANES, columns - LANES));
    }
}

#endif
