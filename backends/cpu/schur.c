/* Schur forms and balancing, by LAPACK. */
#include "backends/cpu/lapack.h"

#include <complex.h>
#include <math.h>

/* No window or bulge of the multishift QZ iteration is wider. */
#define QZ_WINDOW 512

static lad_cpu_needs needs_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    (void)dtype;
    const double n = (double)args->n, window = fmin(n, QZ_WINDOW) + 8;
    const double blocked = n * LAD_LAPACK_BLOCK + LAD_LAPACK_BLOCK_FACTOR;
    if (primitive == LAD_GEBAL)
        return (lad_cpu_needs){.flops = 100 * n * n};
    if (primitive == LAD_GEES)
        return (lad_cpu_needs){25 * n * n * n + 500 * n * n, 4 * n + 3 * blocked, n, n, 2 * n};
    return (lad_cpu_needs){60 * n * n * n + 1000 * n * n, 8 * n + 6 * blocked + window * (n + 8 * window),
                           8 * n, n + 1, 3 * n};
}

static bool lies_in(lad_region region, double _Complex value)
{
    if (region == LAD_REGION_LEFT || region == LAD_REGION_RIGHT)
        return (creal(value) < 0) == (region == LAD_REGION_LEFT);
    return (cabs(value) <= 1) == (region == LAD_REGION_INSIDE);
}

/* For the eigenvalue alpha / beta. */
static bool lies_strictly_in(lad_region region, double _Complex alpha, double _Complex beta)
{
    if (region == LAD_REGION_INSIDE)
        return cabs(alpha) < cabs(beta);
    return beta != 0 && creal(alpha * conj(beta / cabs(beta))) < 0;
}

#define TEMPLATE "backends/cpu/schur.inc"
#include "backends/cpu/each_dtype.inc"

static lad_cpu_item_runner *const runners[][LAD_C128 + 1] = {[LAD_GEES] = {LAD_CPU_BY_DTYPE(gees)},
                                                             [LAD_GGES] = {LAD_CPU_BY_DTYPE(gges)},
                                                             [LAD_GEBAL] = {LAD_CPU_BY_DTYPE(gebal)}};

LAD_CPU_LAPACK_FAMILY(schur, needs_of, runners)
