/* The work of any call. It is all in headers, because a module is linked with protocol/ alone. */
#ifndef LAD_BACKENDS_CALL_WORK_H
#define LAD_BACKENDS_CALL_WORK_H

#include "backends/primitives.h"

static inline lad_work lad_work_of_spectrum(lad_primitive primitive, const lad_matrix_args *args)
{
    const double m = (double)args->m, n = (double)args->n, cube = n * n * n;
    const bool vectors = args->vectors != LAD_VECTORS_NONE;
    if (primitive == LAD_SYEVD)
        return (lad_work){.flops = (vectors ? 14 : 4) * cube / 3, .elements = 2 * n * n, .columns = n};
    if (primitive == LAD_GEEV)
        return (lad_work){.flops = (vectors ? 25 : 10) * cube, .elements = 3 * n * n, .columns = n};
    const double u_columns = args->vectors == LAD_VECTORS_FULL ? m : vectors ? n : 0;
    return (lad_work){.flops = 2 * m * n * (n + 2 * u_columns) + (vectors ? 8 : 2) * cube,
                      .elements = m * (2 * n + u_columns),
                      .columns = n};
}

static inline lad_work lad_work_of_matrix(lad_primitive primitive, const lad_matrix_args *args)
{
    const double m = (double)args->m, n = (double)args->n, k = (double)args->k, r = fmin(m, n);
    const double a_share = args->a.stride ? 1 : 1 / (double)args->count,
                 b_share = args->b.stride ? 1 : 1 / (double)args->count;
    const double elimination = r * r * (fmax(m, n) - r / 3), order = args->right ? n : m;
    switch (primitive) {
    case LAD_GEMM:
    case LAD_SQDIST:
        return (lad_work){.flops = (primitive == LAD_GEMM ? 2 : 3) * m * n * k,
                          .elements = m * k * a_share + k * n * b_share + m * n};
    case LAD_HERK:
        return (lad_work){.flops = n * n * k, .elements = n * k + n * n / 2};
    case LAD_TRSM:
        return (lad_work){
            .flops = order * m * n, .elements = order * order / 2 + 2 * m * n, .columns = order};
    case LAD_POTRF:
        return (lad_work){.flops = n * n * n / 3, .elements = n * n, .columns = n};
    case LAD_GETRF:
        return (lad_work){.flops = elimination, .elements = 2 * m * n, .columns = r};
    case LAD_UPDATE_FACTOR:
        return (lad_work){
            .flops = 3 * n * n * k, .elements = n * (n + 2 * k), .evaluations = 3 * n * k, .columns = n * k};
    case LAD_SYEVX:
        return (lad_work){.flops = n * n * (4 * n / 3 + (args->vectors && !args->by_value ? 4 * k : 0)),
                          .elements = n * (2 * n + k),
                          .columns = n};
    case LAD_GGEV:
        return (lad_work){.flops =
                              (args->b.data ? 4 : 1) * (10 + 10 * (args->left + args->right)) * n * n * n,
                          .elements = 4 * n * n,
                          .columns = n};
    case LAD_GEQP3:
    case LAD_GEQRF:
        return (lad_work){.flops = 2 * elimination, .elements = 2 * m * n, .columns = r};
    case LAD_ORGQR:
        return (lad_work){.flops = 2 * m * k * (2 * n - k), .elements = 2 * m * n, .columns = k};
    case LAD_ORMQR:
        return (lad_work){.flops = 2 * n * k * (2 * m - k), .elements = m * (k + 2 * n), .columns = k};
    case LAD_SYEVD:
    case LAD_GEEV:
    case LAD_GESVD:
        return lad_work_of_spectrum(primitive, args);
    case LAD_GEES:
    case LAD_GGES:
        return (lad_work){
            .flops = (primitive == LAD_GEES ? 20 : 100) * n * n * n, .elements = 4 * n * n, .columns = n};
    case LAD_TRSYL:
        return (lad_work){.flops = m * n * (m + n), .elements = 2 * m * n, .evaluations = 3 * m * n};
    case LAD_TRSQRT:
    case LAD_TRLOG: /* several roots, and as many solves */
        return (lad_work){.flops = (primitive == LAD_TRLOG ? 16 : 1) * n * n * n / 3,
                          .elements = 2 * n * n,
                          .evaluations = (primitive == LAD_TRLOG ? 16 : 2) * n * n};
    case LAD_LASWP:
        return (lad_work){.elements = 2 * k * n};
    case LAD_SCREEN_DIAGONAL:
        return (lad_work){.elements = n};
    case LAD_LOGDET:
        return (lad_work){.elements = n, .evaluations = n};
    case LAD_REPLACE: /* few matrices fail */
        return (lad_work){.elements = 1};
    default: /* one pass */
        return (lad_work){.elements = 2 * (m > 0 ? m : n) * n};
    }
}

static inline lad_work lad_work_of_fused(lad_primitive primitive, const lad_fused_args *args)
{
    const double m = (double)args->m, n = (double)args->n, k = (double)args->k;
    if (primitive == LAD_FUSED_MATMUL)
        return (lad_work){.flops = 2 * m * n * k, .elements = k * (m + n) + (args->c.data ? 2 : 1) * m * n};
    if (primitive == LAD_FUSED_QR)
        return (lad_work){.flops = 2 * m * fmin(m, n) * (n + (args->c.data ? k : 0)),
                          .elements = (m + k) * n + (args->c.data ? m * k : 0)};
    if (primitive == LAD_FUSED_LSTSQ)
        return (lad_work){.flops = 2 * m * n * (fmin(m, n) + k), .elements = m * n + (m + n) * k};
    if (primitive == LAD_FUSED_SQRTM)
        return (lad_work){.flops = 150 * m * m * m, .elements = 3 * m * m, .evaluations = m * m};
    if (primitive == LAD_FUSED_EXPM) /* about ten products */
        return (lad_work){.flops = 20 * m * m * m, .elements = 30 * m * m};
    if (primitive == LAD_FUSED_CHOLESKY || primitive == LAD_FUSED_LU || primitive == LAD_FUSED_DET)
        return (lad_work){.flops = m * n * fmin(m, n) / 3 * (primitive == LAD_FUSED_CHOLESKY ? 1 : 2),
                          .elements = (primitive == LAD_FUSED_DET ? 1 : 2) * m * n,
                          .columns = m};
    const double factoring = args->system == LAD_SYSTEM_GENERAL ? 2 : args->system == LAD_SYSTEM_POSITIVE;
    const double triangles = args->system == LAD_SYSTEM_TRIANGLE ? 1 : 2;
    return (lad_work){.flops = m * m * (factoring * m / 3 + triangles * n),
                      .elements = m * (m + (args->b.data ? 2 : 1) * n),
                      .columns = m * (factoring + triangles)};
}

static inline lad_work lad_work_of(const lad_call *call)
{
    lad_work work;
    double count = 1, volume;
    switch (call->primitive) {
    case LAD_MAP:
        work = lad_work_of_map(call->map, call->dtype);
        break;
    case LAD_REDUCE:
        work = lad_work_of_reduce(call->reduce);
        break;
    case LAD_EVALUATE:
        work = lad_work_of_evaluate(call->evaluate, call->dtype);
        break;
    case LAD_SCAN:
        work = lad_work_of_scan(call->scan, call->dtype);
        break;
    case LAD_SORT:
        work = lad_work_of_sort(call->sort, call->dtype);
        break;
    case LAD_SEARCH:
        work = lad_work_of_search(call->search, call->dtype);
        break;
    case LAD_SEQUENCE:
        work = lad_work_of_sequence(call->sequence, call->dtype);
        break;
    case LAD_GATHER:
    case LAD_SCATTER:
        work = lad_work_of_gather(call->gather, call->dtype);
        break;
    case LAD_RANDOM:
        volume = (double)call->random->count;
        work = (lad_work){.elements = volume, .evaluations = (call->random->uniform ? 1 : 4) * volume};
        break;
    case LAD_CHECK_INDICES:
        work = lad_work_of_entries(call->sparse);
        break;
    case LAD_COUNT_NONZERO:
    case LAD_GATHER_NONZERO:
        work = lad_work_of_nonzero(call->sparse);
        break;
    default:
        if (call->primitive >= LAD_FIRST_FUSED) {
            work = lad_work_of_fused(call->primitive, call->fused);
            count = (double)call->fused->count;
        } else {
            work = lad_work_of_matrix(call->primitive, call->matrix);
            count = (double)call->matrix->count;
        }
    }
    if (lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX)) {
        work.flops *= 4;
        work.evaluations *= 4;
    }
    work.count = count;
    work.bytes = work.elements * (double)lad_dtype_bytes(call->dtype);
    return work;
}

#endif
