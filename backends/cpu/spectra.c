/* Pivoted QR, some eigenpairs of a Hermitian matrix, and the eigenvalues of a pair of matrices. */
#include "backends/cpu/lapack.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Bisection and inverse iteration beat the methods for the whole spectrum up to these shares of it. Bisection
 * has no pause point, so the order times its eigenvalues is limited too. */
#define BISECTED_SHARE_WITH_VECTORS 6
#define BISECTED_SHARE 12
#define MOST_BISECTED_ELEMENTS 2e6
/* Columns of n reals at the start of SYEVX's real workspace. */
enum { DIAGONAL, SUBDIAGONAL, VALUES, TRIDIAGONAL_COLUMNS };

static lad_cpu_needs needs_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const double m = (double)args->m, n = (double)args->n,
                 blocked = (n + 1) * LAD_LAPACK_BLOCK + LAD_LAPACK_BLOCK_FACTOR;
    if (primitive == LAD_GEQP3)
        return (lad_cpu_needs){.flops = 4 * m * n * fmin(m, n),
                               .work = 3 * n + (n + 1) * fmin(m, LAD_LAPACK_BLOCK) + 1,
                               .real_work = 2 * n};
    if (primitive == LAD_SYEVX)
        return (lad_cpu_needs){.flops = 4 * n * n * n + 100 * n * n,
                               .work = blocked,
                               .real_work =
                                   (TRIDIAGONAL_COLUMNS + 5) * n + 1 + (args->vectors ? 2 * n * n : 0),
                               .integer_work = 8 * n + 3,
                               .staging = n};
    return (lad_cpu_needs){.flops = (args->b.data ? 100 : 25) * n * n * n + 500 * n * n,
                           .work = 8 * n + 3 * blocked,
                           .real_work = 8 * n,
                           .staging =
                               lad_dtype_in(dtype, LAD_DTYPES_REAL) ? (args->left + args->right) * n * n : 0};
}

static lad_cpu_arrays arrays_of(lad_primitive primitive, const lad_cpu_item *item)
{
    return lad_cpu_arrays_of(item, needs_of(primitive, item->dtype, item->args));
}

#define TEMPLATE "backends/cpu/spectra.inc"
#include "backends/cpu/each_dtype.inc"

static lad_cpu_item_runner *const runners[][LAD_C128 + 1] = {[LAD_GEQP3] = {LAD_CPU_BY_DTYPE(geqp3)},
                                                             [LAD_SYEVX] = {LAD_CPU_BY_DTYPE(syevx)},
                                                             [LAD_GGEV] = {LAD_CPU_BY_DTYPE(ggev)}};

LAD_CPU_LAPACK_FAMILY(spectra, needs_of, runners)
