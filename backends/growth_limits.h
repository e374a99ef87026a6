/* How far the entries may grow in an LU factorization before a sturdier method takes its place. */
#ifndef LAD_BACKENDS_GROWTH_LIMITS_H
#define LAD_BACKENDS_GROWTH_LIMITS_H

#include <math.h>
#include <stdint.h>

/* For the norm of a column. Random, orthogonal and discretized matrices stay below the order, and growth
 * up to the limit leaves a scaled residual under 30. */
static inline double lad_column_growth_limit(int64_t order)
{
    return 16 * (double)(order < 16 ? 16 : order);
}

/* For the norm of a row, which grows wherever the units of rows differ: until half of its digits are lost.
 */
static inline double lad_row_growth_limit(int64_t order, double epsilon)
{
    return fmax(lad_column_growth_limit(order), 1 / sqrt(epsilon));
}

#endif
