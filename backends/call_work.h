/* What a call comes to on any device, by the textbook counts. Backends make their costs from it. It is all
 * in this header, because a module is linked with protocol/ alone. */
#ifndef LAD_BACKENDS_CALL_WORK_H
#define LAD_BACKENDS_CALL_WORK_H

#include "backends/primitives.h"

#include <math.h>

/* For one matrix, or for the whole of a call that has no matrices. */
typedef struct lad_work {
    double flops;       /* real ones, once lad_work_of has returned */
    double elements;    /* read or written */
    double columns;     /* that must be done one after another */
    double evaluations; /* steps of some dozens of instructions: a logarithm, a draw, a sparse entry */
    double count, bytes;
} lad_work;

static inline double lad_work_volume(int rank, const int64_t *shape)
{
    double volume = 1;
    for (int d = 0; d < rank; d++)
        volume *= (double)shape[d];
    return volume;
}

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
    case LAD_TRSM:
        return (lad_work){
            .flops = order * m * n, .elements = order * order / 2 + 2 * m * n, .columns = order};
    case LAD_POTRF:
        return (lad_work){.flops = n * n * n / 3, .elements = n * n, .columns = n};
    case LAD_GETRF:
        return (lad_work){.flops = elimination, .elements = 2 * m * n, .columns = r};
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
    if (primitive == LAD_FUSED_CHOLESKY || primitive == LAD_FUSED_LU)
        return (lad_work){.flops = m * m * m / 3 * (primitive == LAD_FUSED_LU ? 2 : 1),
                          .elements = 2 * m * m,
                          .columns = m};
    const double factoring = args->system == LAD_SYSTEM_GENERAL ? 2 : args->system == LAD_SYSTEM_POSITIVE;
    const double triangles = args->system == LAD_SYSTEM_TRIANGLE ? 1 : 2;
    return (lad_work){.flops = m * m * (factoring * m / 3 + triangles * n),
                      .elements = m * (m + (args->b.data ? 2 : 1) * n),
                      .columns = m * (factoring + triangles)};
}

/* Memory is read and written in lines of this many bytes. */
#define LAD_LINE_BYTES 64.0

/* The bytes that an operand moves for each element: more than its size where it takes only a part of a line.
 */
static inline double lad_work_pitch(const lad_map_args *args, const lad_strided *operand, lad_dtype dtype)
{
    const double size = (double)lad_dtype_bytes(dtype);
    double run = 1, gap = INFINITY; /* `run` elements are neighbours, and the next such run is `gap` away */
    for (int pass = 0; pass < args->rank; pass++)
        for (int d = 0; d < args->rank; d++)
            run *= (double)operand->stride[d] == run ? (double)args->shape[d] : 1;
    for (int d = 0; d < args->rank; d++)
        gap = (double)operand->stride[d] > run ? fmin(gap, (double)operand->stride[d]) : gap;
    return gap == INFINITY ? size : fmax(size, fmin(gap * size, LAD_LINE_BYTES) / run);
}

/* Its `elements` are of the call's dtype, whatever the result's is. */
static inline lad_work lad_work_of_map(const lad_map_args *args, lad_dtype dtype)
{
    const double volume = lad_work_volume(args->rank, args->shape);
    const lad_effort effort = lad_function_facts_of(args->function).effort;
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    const bool calls = effort == LAD_EFFORT_CALLS || (is_complex && effort == LAD_EFFORT_ROOTS);
    const bool is_involved = args->function == LAD_FN_CAST ||
                             (is_complex && (effort == LAD_EFFORT_DIVIDES || args->function == LAD_FN_ABS));
    double bytes = lad_work_pitch(args, &args->out, args->out_dtype);
    for (int i = 0; i < args->input_count; i++)
        bytes += args->in[i].data ? lad_work_pitch(args, &args->in[i], dtype) : 0;
    return (lad_work){.flops = volume,
                      .elements = volume * bytes / (double)lad_dtype_bytes(dtype),
                      .evaluations = calls         ? volume
                                     : is_involved ? volume / 16
                                                   : 0};
}

static inline lad_work lad_work_of(const lad_call *call)
{
    lad_work work;
    double count = 1, volume, results;
    switch (call->primitive) {
    case LAD_MAP:
        work = lad_work_of_map(call->map, call->dtype);
        break;
    case LAD_REDUCE:
        results = lad_work_volume(call->reduce->kept_rank, call->reduce->kept_shape);
        volume = results * lad_work_volume(call->reduce->reduced_rank, call->reduce->reduced_shape);
        work = (lad_work){.flops = 4 * volume, .elements = volume + results, .evaluations = results / 4};
        break;
    case LAD_RANDOM:
        volume = (double)call->random->count;
        work = (lad_work){.elements = volume, .evaluations = (call->random->uniform ? 1 : 4) * volume};
        break;
    case LAD_CHECK_INDICES:
    case LAD_SCATTER:
        volume = (double)call->sparse->count;
        work = (lad_work){.elements = volume * (call->sparse->rank + 1), .evaluations = volume};
        break;
    case LAD_COUNT_NONZERO:
    case LAD_GATHER_NONZERO:
        volume = lad_work_volume(call->sparse->rank, call->sparse->shape);
        work = (lad_work){.elements = volume, .evaluations = volume / 2};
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
