/* LU on images, with a measure of how far its entries have grown. */
#ifndef LAD_BACKENDS_CPU_SMALL_GROWTH_H
#define LAD_BACKENDS_CPU_SMALL_GROWTH_H

#include "backends/cpu/small/factor.h"
#include "backends/growth_limits.h"

/* Up to this order, doubling at every step stays within the limit for a column. */
#define MAX_SAFE_ORDER 8

typedef struct growth_limits {
    real column, row;
} growth_limits;

INLINE growth_limits growth_limits_of(ptrdiff_t n)
{
    return (growth_limits){(real)lad_column_growth_limit(n), (real)lad_row_growth_limit(n, EPSILON)};
}

/* The 1-norm of each row: whole, from the diagonal, or up to it. Two sums hide the latency of adding. */
INLINE void sum_rows(grid a, ptrdiff_t n, portion counted, vec *sums)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        const ptrdiff_t end = counted == HEAD ? i + 1 : n;
        ptrdiff_t j = counted == TAIL ? i : 0;
        vec first = {0}, second = {0};
        for (; j + 1 < end; j += 2) {
            first += magnitude(AT(a, i, j));
            second += magnitude(AT(a, i, j + 1));
        }
        sums[i] = j < end ? first + second + magnitude(AT(a, i, j)) : first + second;
    }
}

INLINE mask all_within(const vec *after, const vec *before, ptrdiff_t n, real limit)
{
    mask within = ~(mask){0};
    for (ptrdiff_t i = 0; i < n; i++)
        within &= after[i] * (1 / limit) <= before[i];
    return within;
}

/* As factor_general. Clears `stable` in the lanes where a column or a row of U has passed its limit. */
OUTLINE void factor_and_measure(const grid *a, ptrdiff_t n, const grid *b, ptrdiff_t columns,
                                growth_limits limits, mask *pivots, mask *stable, lookahead *ahead)
{
    vec row_sums[MAX_ORDER], column_sums[MAX_ORDER], after[MAX_ORDER], least = splat(INFINITY), most = {0},
                                                                       total = {0};
    sum_rows(*a, n, WHOLE, row_sums);
    if (n > MAX_SAFE_ORDER)
        sum_rows(transposed(*a), n, WHOLE, column_sums);
    factor_general(a, n, b, columns, pivots, ahead);

    sum_rows(transposed(*a), n, HEAD, after);
    if (n > MAX_SAFE_ORDER)
        *stable &= all_within(after, column_sums, n, limits.column);
    /* Where all of U is within the limit for the smallest row, the order of the rows does not matter. */
    for (ptrdiff_t i = 0; i < n; i++) {
        least = pick(row_sums[i] < least, row_sums[i], least);
        most = pick(row_sums[i] > most, row_sums[i], most);
        total += after[i];
    }
    if (in_every_lane(total * (1 / limits.row) <= least))
        return;
    *stable &= (most * LEAST_NORMAL <= least) | (least == 0); /* or multipliers underflow */
    for (ptrdiff_t k = 0; k < n - 1; k++)
        swap_rows(&(grid){row_sums, 1, 0}, k, n, 1, &pivots[k]);
    sum_rows(*a, n, TAIL, after);
    *stable &= all_within(after, row_sums, n, limits.row);
}

#endif
