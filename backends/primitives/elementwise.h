/* MAP, REDUCE and EVALUATE: their arguments and their work. */
#ifndef LAD_BACKENDS_PRIMITIVES_ELEMENTWISE_H
#define LAD_BACKENDS_PRIMITIVES_ELEMENTWISE_H

#include "backends/primitives/strided.h"
#include "protocol/ops/program.h"
#include "protocol/ops/reductions.h"

/* MAP  out = function(in...), element by element. rank >= 1. Strides may be negative, and those of inputs 0.
 * Dimensions come merged and ordered so that out's shortest stride is last. out may be exactly an input. The
 * call's dtype is that of the inputs. */
typedef struct lad_map_args {
    lad_function function;
    lad_dtype out_dtype;
    int input_count, rank;
    int64_t shape[LAD_MAX_RANK];
    lad_strided out, in[3];
    double joined_bytes; /* 0, or what this call and those for the other parts of its result move in all */
} lad_map_args;

/* REDUCE  For each index of the kept dimensions, one result over the reduced ones. Both ranks are >= 1, and
 * each set of dimensions comes merged and ordered so that the input's shortest stride is last. The input's
 * strides may be 0 or negative. The order of the operations depends on the arguments alone.
 *
 *   reduction       call's dtype        result
 *   SUM, MEAN       LAD_DTYPES_LAPACK   the sum of x; that over `divisor`
 *   SUM_ABS         "                   the sum of |x|
 *   NORM            "                   the root of the sum of |x|^2
 *   VAR, STD        "                   the sum of |x - centre|^2 over `divisor`; the root of that
 *   PROD            "                   with an exponent of its own: 0, Inf and NaN only as the exact product
 * has SUM, PROD       i64                 modulo 2^64 MAX, MIN        LAD_DTYPES_ORDERED  a NaN wins; a bool
 * comes out as 0 or 1 ARGMAX, ARGMIN  "                   the least place that has the extreme
 *
 * Floating results are carried in f64, with no overflow or underflow on the way to one that fits (in x -
 * centre neither), and are rounded once to `out_dtype`. That is any floating dtype, complex if the result is.
 * For a sum or product of i64 it is any integer dtype, which takes the low bits; for an extreme the call's;
 * for a place i64. Ops make ANY and ALL, and sums of other dtypes, from these and casts. */
typedef struct lad_reduce_args {
    lad_reduction reduction;
    lad_dtype out_dtype;
    const void *in;
    void *out;
    const double *centres; /* one for each result, at `out_stride`: f64, or c128 if the call is complex */
    double divisor;        /* may be 0 */
    int kept_rank, reduced_rank;
    int64_t kept_shape[LAD_MAX_RANK], kept_stride[LAD_MAX_RANK], out_stride[LAD_MAX_RANK];
    int64_t reduced_shape[LAD_MAX_RANK], reduced_stride[LAD_MAX_RANK];
    int64_t place_stride[LAD_MAX_RANK]; /* what a step in a reduced dimension adds to the place */
} lad_reduce_args;

typedef struct lad_program_input {
    const void *data;
    int64_t kept_stride[LAD_MAX_RANK], reduced_stride[LAD_MAX_RANK];
} lad_program_input;

/* EVALUATE  The REDUCE `over`, of elements that a program of at least one step computes. The call's dtype is
 * that of the program's result. over.in is not used, and its strides are those of the largest input, as a
 * hint.
 *
 * Unless it `reduces`, the elements are the results, as in a MAP: there is one reduced dimension of extent 1,
 * the kept ones are ordered by out's strides, out_dtype is the call's, and out may be exactly an input. */
typedef struct lad_evaluate_args {
    bool reduces;
    lad_reduce_args over;
    lad_program program;
    lad_program_input in[LAD_MAX_EXPRESSION_INPUTS];
} lad_evaluate_args;

#ifndef __cplusplus

/* The bytes that an operand moves for each element: more than its size where it takes only a part of a line.
 */
static inline double lad_work_pitch(int rank, const int64_t *shape, const int64_t *stride, lad_dtype dtype)
{
    const double size = (double)lad_dtype_bytes(dtype);
    double run = 1, gap = INFINITY; /* `run` elements are neighbours, and the next such run is `gap` away */
    for (int pass = 0; pass < rank; pass++)
        for (int d = 0; d < rank; d++)
            run *= fabs((double)stride[d]) == run ? (double)shape[d] : 1;
    for (int d = 0; d < rank; d++)
        gap = fabs((double)stride[d]) > run ? fmin(gap, fabs((double)stride[d])) : gap;
    return gap == INFINITY ? size : fmax(size, fmin(gap * size, LAD_LINE_BYTES) / run);
}

/* For one element. */
static inline double lad_work_evaluations(lad_function function, lad_dtype dtype)
{
    const lad_effort effort = lad_function_facts_of(function).effort;
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    if (effort == LAD_EFFORT_CALLS || (is_complex && effort == LAD_EFFORT_ROOTS))
        return 1;
    const bool is_involved =
        function == LAD_FN_CAST || (is_complex && (effort == LAD_EFFORT_DIVIDES || function == LAD_FN_ABS));
    return is_involved ? 1.0 / 16 : 0;
}

/* Its `elements` are of the call's dtype, whatever the result's is. */
static inline lad_work lad_work_of_map(const lad_map_args *args, lad_dtype dtype)
{
    const double volume = lad_work_volume(args->rank, args->shape);
    double bytes = lad_work_pitch(args->rank, args->shape, args->out.stride, args->out_dtype);
    for (int i = 0; i < args->input_count; i++)
        bytes += args->in[i].data ? lad_work_pitch(args->rank, args->shape, args->in[i].stride, dtype) : 0;
    return (lad_work){.flops = volume,
                      .elements = volume * bytes / (double)lad_dtype_bytes(dtype),
                      .evaluations = volume * lad_work_evaluations(args->function, dtype)};
}

static inline lad_work lad_work_of_reduce(const lad_reduce_args *args)
{
    const double results = lad_work_volume(args->kept_rank, args->kept_shape);
    const double volume = results * lad_work_volume(args->reduced_rank, args->reduced_shape);
    return (lad_work){.flops = 4 * volume, .elements = volume + results, .evaluations = results / 4};
}

/* The elements that differ along those dimensions. */
static inline double lad_work_distinct(int rank, const int64_t *shape, const int64_t *stride)
{
    double count = 1;
    for (int d = 0; d < rank; d++)
        count *= stride[d] ? (double)shape[d] : 1;
    return count;
}

/* What is broadcast comes from a cache, and so counts once. */
static inline lad_work lad_work_of_evaluate(const lad_evaluate_args *args, lad_dtype dtype)
{
    const lad_reduce_args *over = &args->over;
    const lad_program *program = &args->program;
    const double results = lad_work_volume(over->kept_rank, over->kept_shape);
    const double volume = results * lad_work_volume(over->reduced_rank, over->reduced_shape);
    lad_work work = args->reduces ? lad_work_of_reduce(over) : (lad_work){0};
    double bytes = results * (double)lad_dtype_bytes(over->out_dtype);
    for (int i = 0; i < program->input_count; i++)
        bytes += lad_work_distinct(over->kept_rank, over->kept_shape, args->in[i].kept_stride) *
                 lad_work_distinct(over->reduced_rank, over->reduced_shape, args->in[i].reduced_stride) *
                 (double)lad_dtype_bytes(program->input_dtypes[i]);
    work.elements = bytes / (double)lad_dtype_bytes(dtype);
    work.flops += volume * 2 * (program->step_count + program->input_count);
    for (int i = 0; i < program->step_count; i++)
        work.evaluations +=
            volume * lad_work_evaluations(program->steps[i].function, program->steps[i].dtype);
    return work;
}

#endif

#endif
