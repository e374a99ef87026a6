/* A matrix times a vector, and the product of two vectors. Threads share the results and, where those are
 * few, the terms. How both are cut follows from the shapes alone, so the threads change no bit. */
#include "backends/cpu/thin.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

/* Below these OpenBLAS is as quick: in the whole call, and in one matrix. */
#define LEAST_ELEMENTS 8192
#define LEAST_MATRIX 128
/* The results of an item, which stay in the first cache. */
#define STRIP_BYTES 8192
/* An item should have about this much of the matrix. It has no pause point, so it never has more than the
 * next. */
#define ITEM_BYTES 65536
#define MOST_ITEM_BYTES (8 << 20)
#define ENOUGH_ITEMS 64
#define PARTIAL_BYTES 131072
/* The lines that are read side by side, if they are summed along and if across. */
#define DOT_LINES 4
#define AXPY_LINES 8
/* Rows that are shorter are not worth the sum of their lanes. */
#define LEAST_DOT_TERMS 32
#define WIDEST_BYTES 64

/* y = alpha matrix x + beta y. The matrix's packed lines are its rows if `along`, and else its columns. */
typedef struct vector_job {
    lad_matrices matrix, x, y; /* y.ld is from one result to the next */
    bool along, conjugates_matrix, conjugates_x;
    const double *alpha, *beta;
    int64_t length, strip, strips;
    /* A round takes the terms from `first` to `end`, in `parts` of `depth`. Several leave their sums in
     * `partial`. */
    int64_t first, end, depth, parts;
    void *partial;
} vector_job;

#define TEMPLATE "backends/cpu/vector_product.inc"
#include "backends/cpu/each_dtype.inc"

static bool has_instructions(lad_dtype dtype)
{
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return __builtin_cpu_supports("avx512f");
    return lad_dtype_in(dtype, LAD_DTYPES_REAL) && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("fma");
}

/* False unless one factor is a packed vector. */
static bool describe(vector_job *job, const lad_matrix_args *args)
{
    *job = (vector_job){.y = args->c, .alpha = args->alpha, .beta = args->beta, .length = args->m * args->n};
    const bool is_column = args->n == 1 && (args->trans_b == LAD_TRANS_N || args->b.ld == 1);
    if (!is_column && !(args->m == 1 && (args->trans_a != LAD_TRANS_N || args->a.ld == 1)))
        return false;
    const lad_trans trans = is_column ? args->trans_a : args->trans_b;
    job->matrix = is_column ? args->a : args->b;
    job->x = is_column ? args->b : args->a;
    job->y.ld = is_column ? 1 : args->c.ld;
    job->along = (trans == LAD_TRANS_N) != is_column || (job->length == 1 && job->matrix.ld == 1);
    job->conjugates_matrix = trans == LAD_TRANS_C;
    job->conjugates_x = (is_column ? args->trans_b : args->trans_a) == LAD_TRANS_C;
    return true;
}

static void cut(vector_job *job, int64_t count, int64_t terms, int64_t bytes)
{
    const int64_t most = STRIP_BYTES / bytes, lanes = WIDEST_BYTES / bytes;
    if (job->along)
        job->strip = lad_least(most, lad_cpu_pieces(ITEM_BYTES / bytes / DOT_LINES, terms) * DOT_LINES);
    else
        job->strip = lad_cpu_pieces(job->length, lad_cpu_pieces(job->length, most) * lanes) * lanes;
    job->strips = lad_cpu_pieces(job->length, job->strip);
    const int64_t term_bytes = lad_least(job->strip, job->length) * bytes;
    job->parts =
        lad_least(lad_least(ENOUGH_ITEMS / count / job->strips, PARTIAL_BYTES / bytes / count / job->length),
                  terms / lad_cpu_pieces(ITEM_BYTES, term_bytes));
    job->parts += job->parts == 0;
    job->depth = lad_least(lad_cpu_pieces(terms, job->parts), MOST_ITEM_BYTES / term_bytes);
    job->depth = lad_cpu_pieces(job->depth, AXPY_LINES) * AXPY_LINES;
}

bool lad_cpu_multiply_vector(int threads, const lad_call *call)
{
    static lad_cpu_range *const run_items[] = {LAD_CPU_BY_DTYPE(run_items)};
    static void (*const add_parts[])(const vector_job *, int64_t) = {LAD_CPU_BY_DTYPE(add_parts)};
    static const double one[2] = {1, 0};
    const lad_matrix_args *args = call->matrix;
    const double elements = (double)args->m * (double)args->n * (double)args->k;
    vector_job job;
    if ((args->m > 1 && args->n > 1) || elements < LEAST_MATRIX ||
        elements * (double)args->count < LEAST_ELEMENTS || (args->alpha[0] == 0 && args->alpha[1] == 0) ||
        !has_instructions(call->dtype) || !describe(&job, args) || (job.along && args->k < LEAST_DOT_TERMS))
        return false;
    _Alignas(WIDEST_BYTES) double partial[PARTIAL_BYTES / sizeof(double)];
    const int64_t bytes = (int64_t)lad_dtype_bytes(call->dtype);
    job.partial = partial;
    cut(&job, args->count, args->k, bytes);
    for (; job.first < args->k; job.first = job.end, job.beta = one) {
        job.end = lad_least(args->k, job.first + job.parts * job.depth);
        job.parts = lad_cpu_pieces(job.end - job.first, job.depth);
        const double read = (double)args->count * (double)(job.length + 1) * (double)(job.end - job.first);
        lad_cpu_split(threads, args->count * job.parts * job.strips, read * (double)bytes / 16,
                      run_items[call->dtype], &job);
        for (int64_t index = 0; job.parts > 1 && index < args->count; index++)
            add_parts[call->dtype](&job, index);
    }
    return true;
}

#else

bool lad_cpu_multiply_vector(int threads, const lad_call *call)
{
    (void)threads;
    (void)call;
    return false;
}

#endif
