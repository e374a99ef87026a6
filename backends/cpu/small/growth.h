/* LU on images, with a measure of how far its entries have grown. */
#ifndef LAD_BACKENDS_CPU_SMALL_GROWTH_H
#define LAD_BACKENDS_CPU_SMALL_GROWTH_H

#include "backends/cpu/small/factor.h"
#include "backends/growth_limits.h"

/* Up to this order, doubling at every step stays within the limit for a column. A complex entry may
 * grow by 1 + sqrt(2). */
#define MAX_SAFE_ORDER (LANE_COMPLEX ? 5 : 8)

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
            first += size_of(AT(a, i, j));
            second += size_of(AT(a, i, j + 1));
        }
        sums[i] = j < end ? first + second + size_of(AT(a, i, j)) : first + second;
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
    factor_general(a, n, n, b, columns, pivots, ahead);

    sum_rows(transposed(*a), n, HEAD, after);
    if (n > MAX_SAFE_ORDER)
        *stable &= all_within(after, column_sums, n, limits.column);
    /* Where all of U is within the limit for the smallest row, the order of the rows does not matter. */
    for (ptrdiff_t i = 0; i < n; i++) {
        least = pick(row_sums[i] < least, row_sums[i], least);
        most = pick(row_sums[i] > most, row_sums[i], most);
        total += after[i];
    }
    if (LANE_COMPLEX) /* or an entry may count as Inf */
        *stable &= most <= LARGEST / 2;
    if (in_every_lane(total * (1 / limits.row) <= least))
        return;
    *stable &= (most * LEAST_NORMAL <= least) | (least == 0); /* or multipliers underflow */
    num swapped[MAX_ORDER];
    for (ptrdiff_t i = 0; i < n; i++)
        swapped[i] = from_real(row_sums[i]);
    for (ptrdiff_t k = 0; k < n; k++) {
        swap_rows(&(grid){swapped, 1, 0}, k, n, 1, &pivots[k]);
        row_sums[k] = RE(swapped[k]);
    }
    sum_rows(*a, n, TAIL, after);
    *stable &= all_within(after, row_sums, n, limits.row);
}

#endif
