/* MAP, REDUCE and EVALUATE: their arguments and their work. */
#ifndef LAD_BACKENDS_PRIMITIVES_ELEMENTWISE_H
#define LAD_BACKENDS_PRIMITIVES_ELEMENTWISE_H

#include "backends/primitives/strided.h"
#include "protocol/ops/expression.h"
#include "protocol/ops/reductions.h"

/* MAP  out = function(in...), element by element. rank >= 1, strides are >= 0, and dimensions come
 * merged and ordered so that out's smallest stride is last. out may be exactly an input. The call's dtype
 * is that of the inputs. */
typedef struct lad_map_args {
    lad_function function;
    lad_dtype out_dtype;
    int input_count, rank;
    int64_t shape[LAD_MAX_RANK];
    lad_strided out, in[3];
} lad_map_args;

/* REDUCE  For each index of the kept dimensions, one result over the reduced ones. Both ranks are >= 1,
 * and each set of dimensions comes merged and ordered so that the input's smallest stride is last. */
typedef struct lad_reduce_args {
    lad_reduction reduction;
    const void *in;
    void *out;
    int kept_rank, reduced_rank;
    int64_t kept_shape[LAD_MAX_RANK], kept_stride[LAD_MAX_RANK], out_stride[LAD_MAX_RANK];
    int64_t reduced_shape[LAD_MAX_RANK], reduced_stride[LAD_MAX_RANK];
    int64_t place_stride[LAD_MAX_RANK]; /* ARGMAX and ARGMIN: what a step in a reduced dimension adds to the
                                           place */
} lad_reduce_args;

typedef struct lad_evaluate_args {
    int64_t count;
} lad_evaluate_args;

#ifndef __cplusplus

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

static inline lad_work lad_work_of_reduce(const lad_reduce_args *args)
{
    const double results = lad_work_volume(args->kept_rank, args->kept_shape);
    const double volume = results * lad_work_volume(args->reduced_rank, args->reduced_shape);
    return (lad_work){.flops = 4 * volume, .elements = volume + results, .evaluations = results / 4};
}

static inline lad_work lad_work_of_evaluate(const lad_evaluate_args *args, lad_dtype dtype)
{
    return (lad_work){.elements = (double)args->count * dtype};
}

#endif

#endif
