/* The factorizations, and the workspace that each needs.
 *
 * LAPACK's own workspace queries are not used: in single precision they round down, and past 32 bits they
 * wrap without a word. Sizes here are the documented minimum plus room for the blocked algorithms. */
#include "backends/cpu/cpu.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* LAPACK's largest block of columns, and the triangular factor that some routines keep beside it. */
#define BLOCK 64
/* OpenBLAS reduces a real upper triangle up to a tenth more slowly than a lower one, so syevd mirrors it. */
#define LEAST_MIRRORED_ORDER 128
#define MIRRORED_COLUMNS 8
#define BLOCK_FACTOR (BLOCK * (BLOCK + 1))
/* ORMQR takes this many reflectors, and this many columns of b, at a time. */
#define REFLECTOR_BLOCK 32
#define COLUMN_BLOCK 4096

/* What one matrix needs. The lengths count elements, in doubles because those cannot wrap. */
typedef struct needs {
    double flops;
    double work, real_work, integer_work; /* LAPACK's work, rwork and iwork */
    double staging;                       /* ours, of the call's dtype */
} needs;

static needs syevd_needs(double n, bool is_complex, bool vectors)
{
    const double blocked = n * BLOCK + BLOCK_FACTOR, cube = n * n * n, tridiagonal = 300 * n * n;
    if (!vectors)
        return (needs){2 * cube + tridiagonal, 2 * n + 1 + blocked, is_complex ? n : 0, 1, 0};
    return (needs){.flops = 6 * cube + tridiagonal,
                   .work = (is_complex ? 2 * n + n * n : 1 + 6 * n + 2 * n * n) + blocked,
                   .real_work = is_complex ? 1 + 5 * n + 2 * n * n : 0,
                   .integer_work = 3 + 5 * n};
}

static needs gesdd_needs(double m, double n, bool is_complex, lad_vectors vectors)
{
    const double full_rows = vectors == LAD_VECTORS_FULL ? m : 0;
    /* A matrix is reduced directly only while m < 2 n. A taller one goes through QR first. */
    needs result = {.flops = 6 * m * n * (n + full_rows) + 20 * n * n * n + 500 * n * n,
                    .work = (3 * n + full_rows) * BLOCK + BLOCK_FACTOR,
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

static needs needs_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const double m = (double)args->m, n = (double)args->n, k = (double)args->k, r = m < n ? m : n;
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX),
               vectors = args->vectors != LAD_VECTORS_NONE;
    switch (primitive) {
    case LAD_POTRF:
        return (needs){.flops = n * n * n / 3};
    case LAD_GETRF:
        return (needs){.flops = m * n * r};
    case LAD_GEQRF:
    case LAD_ORGQR:
        return (needs){.flops = 2 * m * n * r, .work = n * fmin(r, BLOCK)};
    case LAD_ORMQR:
        return (needs){.flops = 4 * m * n * k,
                       .work = fmin(n, COLUMN_BLOCK) * REFLECTOR_BLOCK,
                       .staging = REFLECTOR_BLOCK * REFLECTOR_BLOCK};
    case LAD_SYEVD:
        return syevd_needs(n, is_complex, vectors);
    case LAD_GEEV:
        return (needs){.flops = 25 * n * n * n + 500 * n * n,
                       .work = 4 * n + 3 * n * BLOCK + BLOCK_FACTOR,
                       .real_work = 2 * n,
                       .staging = vectors && !is_complex ? n * n : 0};
    default:
        return gesdd_needs(m, n, is_complex, args->vectors);
    }
}

/* A matrix's workspace, divided. */
typedef struct work_arrays {
    void *work, *real_work, *staging;
    int *integer_work;
    int work_length, real_work_length, integer_work_length;
} work_arrays;

static size_t array_bytes(double length, lad_dtype dtype)
{
    return ((size_t)length * lad_dtype_bytes(dtype) + 63) / 64 * 64;
}

static size_t total_bytes(needs need, lad_dtype dtype)
{
    return array_bytes(need.work, dtype) + array_bytes(need.real_work, lad_dtype_real(dtype)) +
           array_bytes(need.staging, dtype) + array_bytes(need.integer_work, LAD_I32);
}

static work_arrays arrays_of(lad_primitive primitive, const lad_cpu_item *item)
{
    const needs need = needs_of(primitive, item->dtype, item->args);
    char *work = item->workspace, *real_work = work + array_bytes(need.work, item->dtype);
    char *staging = real_work + array_bytes(need.real_work, lad_dtype_real(item->dtype));
    return (work_arrays){.work = work,
                         .real_work = real_work,
                         .staging = staging,
                         .integer_work = (int *)(staging + array_bytes(need.staging, item->dtype)),
                         .work_length = (int)need.work,
                         .real_work_length = (int)need.real_work,
                         .integer_work_length = (int)need.integer_work};
}

static const char *part_letter(const lad_matrix_args *args)
{
    return args->part == LAD_PART_UPPER ? "U" : "L";
}

static const char *vectors_letter(const lad_matrix_args *args)
{
    return args->vectors == LAD_VECTORS_NONE ? "N" : "V";
}

#define TEMPLATE "backends/cpu/lapack.inc"
#include "backends/cpu/each_dtype.inc"

static lad_cpu_batch batch_of(const lad_call *call)
{
    static void (*const routines[][LAD_C128 + 1])(const lad_cpu_item *) = {
        [LAD_POTRF] = {LAD_CPU_BY_DTYPE(potrf)}, [LAD_GETRF] = {LAD_CPU_BY_DTYPE(getrf)},
        [LAD_GEQRF] = {LAD_CPU_BY_DTYPE(geqrf)}, [LAD_ORGQR] = {LAD_CPU_BY_DTYPE(orgqr)},
        [LAD_ORMQR] = {LAD_CPU_BY_DTYPE(ormqr)}, [LAD_SYEVD] = {LAD_CPU_BY_DTYPE(syevd)},
        [LAD_GEEV] = {LAD_CPU_BY_DTYPE(geev)},   [LAD_GESVD] = {LAD_CPU_BY_DTYPE(gesvd)}};
    const needs need = needs_of(call->primitive, call->dtype, call->matrix);
    return (lad_cpu_batch){routines[call->primitive][call->dtype],
                           need.flops * (lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 4 : 1),
                           total_bytes(need, call->dtype)};
}

bool lad_cpu_lapack_accepts(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const needs need = needs_of(call->primitive, call->dtype, args);
    return args->m <= INT_MAX && args->a.ld <= INT_MAX &&
           (call->primitive == LAD_ORMQR ? args->b.ld : args->n) <= INT_MAX && need.work <= INT_MAX &&
           need.real_work <= INT_MAX && need.integer_work <= INT_MAX && need.staging <= 0x1p52;
}

lad_status lad_cpu_lapack_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                    lad_error *err)
{
    (void)err;
    *bytes = lad_cpu_batch_workspace(context, call, batch_of(call));
    return LAD_OK;
}

lad_status lad_cpu_run_lapack(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    return lad_cpu_batch_run(context, call, batch_of(call), err);
}
