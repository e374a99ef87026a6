/* The factorizations, and the workspace that each needs. */
#include "backends/cpu/lapack.h"

#include "backends/cpu/tiles/primitives.h"

#include <math.h>
#include <string.h>

/* OpenBLAS reduces a real upper triangle up to a tenth more slowly than a lower one, so syevd mirrors it. */
#define LEAST_MIRRORED_ORDER 128
#define MIRRORED_COLUMNS 8
/* ORMQR takes this many reflectors, and this many columns of b, at a time. */
#define REFLECTOR_BLOCK 32
#define COLUMN_BLOCK 4096

static lad_cpu_needs syevd_needs(double n, bool is_complex, bool vectors)
{
    const double blocked = n * LAD_LAPACK_BLOCK + LAD_LAPACK_BLOCK_FACTOR, cube = n * n * n,
                 tridiagonal = 300 * n * n;
    if (!vectors)
        return (lad_cpu_needs){2 * cube + tridiagonal, 2 * n + 1 + blocked, is_complex ? n : 0, 1, 0};
    return (lad_cpu_needs){.flops = 6 * cube + tridiagonal,
                           .work = (is_complex ? 2 * n + n * n : 1 + 6 * n + 2 * n * n) + blocked,
                           .real_work = is_complex ? 1 + 5 * n + 2 * n * n : 0,
                           .integer_work = 3 + 5 * n};
}

static lad_cpu_needs gesdd_needs(double m, double n, bool is_complex, lad_vectors vectors)
{
    const double full_rows = vectors == LAD_VECTORS_FULL ? m : 0;
    /* A matrix is reduced directly only while m < 2 n. A taller one goes through QR first. */
    lad_cpu_needs result = {.flops = 6 * m * n * (n + full_rows) + 20 * n * n * n + 500 * n * n,
                            .work = (3 * n + full_rows) * LAD_LAPACK_BLOCK + LAD_LAPACK_BLOCK_FACTOR,
                            .integer_work = 8 * n};
    if (vectors == LAD_VECTORS_NONE) {
        result.work += 10 * n + m;
        result.real_work = is_complex ? 7 * n : 0;
    } else if (is_complex) {
        result.work += n * n + 3 * n + full_rows;
        result.real_work = fmax(5 * n * n + 5 * n, m < 2 * n ? 2 * m * n + 2 * n * n + n : 0);
    } else {
        result.work += 4 * n * n + 7 * n + full_rows;
    }
    return result;
}

static double image_length(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    return (double)lad_tiles_factor_bytes(primitive, dtype, args) / (double)lad_dtype_bytes(dtype);
}

static lad_cpu_needs needs_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const double m = (double)args->m, n = (double)args->n, k = (double)args->k, r = m < n ? m : n;
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX),
               vectors = args->vectors != LAD_VECTORS_NONE;
    switch (primitive) {
    case LAD_POTRF:
        return (lad_cpu_needs){.flops = n * n * n / 3, .work = image_length(primitive, dtype, args)};
    case LAD_GETRF:
        return (lad_cpu_needs){.flops = m * n * r, .work = image_length(primitive, dtype, args)};
    case LAD_GEQRF:
    case LAD_ORGQR:
        return (lad_cpu_needs){.flops = 2 * m * n * r,
                               .work =
                                   fmax(n * fmin(r, LAD_LAPACK_BLOCK), image_length(primitive, dtype, args))};
    case LAD_ORMQR:
        return (lad_cpu_needs){.flops = 4 * m * n * k,
                               .work = fmin(n, COLUMN_BLOCK) * REFLECTOR_BLOCK,
                               .staging = REFLECTOR_BLOCK * REFLECTOR_BLOCK};
    case LAD_SYEVD:
        return syevd_needs(n, is_complex, vectors);
    case LAD_GEEV:
        return (lad_cpu_needs){.flops = 25 * n * n * n + 500 * n * n,
                               .work = 4 * n + 3 * n * LAD_LAPACK_BLOCK + LAD_LAPACK_BLOCK_FACTOR,
                               .real_work = 2 * n,
                               .staging = vectors && !is_complex ? n * n : 0};
    default:
        return gesdd_needs(m, n, is_complex, args->vectors);
    }
}

static lad_cpu_arrays arrays_of(lad_primitive primitive, const lad_cpu_item *item)
{
    return lad_cpu_arrays_of(item, needs_of(primitive, item->dtype, item->args));
}

#define TEMPLATE "backends/cpu/lapack.inc"
#include "backends/cpu/each_dtype.inc"

static lad_cpu_item_runner *const runners[][LAD_C128 + 1] = {
    [LAD_POTRF] = {LAD_CPU_BY_DTYPE(potrf)}, [LAD_GETRF] = {LAD_CPU_BY_DTYPE(getrf)},
    [LAD_GEQRF] = {LAD_CPU_BY_DTYPE(geqrf)}, [LAD_ORGQR] = {LAD_CPU_BY_DTYPE(orgqr)},
    [LAD_ORMQR] = {LAD_CPU_BY_DTYPE(ormqr)}, [LAD_SYEVD] = {LAD_CPU_BY_DTYPE(syevd)},
    [LAD_GEEV] = {LAD_CPU_BY_DTYPE(geev)},   [LAD_GESVD] = {LAD_CPU_BY_DTYPE(gesvd)}};

LAD_CPU_LAPACK_FAMILY(lapack, needs_of, runners)
