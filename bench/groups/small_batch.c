#include "bench/groups/small_batch.h"

#include "bench/support.h"

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#define RESIDUAL_BOUND 30
#define MAX_ORDER BENCH_SMALL_MAX_ORDER

#define T float
#define BLAS(name) s##name##_
#include "bench/groups/small_loop.inc"
#define T double
#define BLAS(name) d##name##_
#include "bench/groups/small_loop.inc" // NOLINT(readability-duplicate-include): once for each precision

void bench_small_batch_loop(const bench_small_batch *batch)
{
    (batch->a.dtype == LAD_F32 ? sloop_ : dloop_)(batch);
}

static lad_tensor new_matrices(lad_dtype dtype, int count, int rows, int columns)
{
    lad_tensor tensor = {.dtype = dtype, .layout = LAD_COL_MAJOR, .rank = 3, .shape = {count, rows, columns}};
    tensor.data = bench_allocate(lad_tensor_size(&tensor));
    return tensor;
}

static double get(const lad_tensor *tensor, int64_t at)
{
    return tensor->dtype == LAD_F32 ? ((const float *)tensor->data)[at] : ((const double *)tensor->data)[at];
}

static void fill_nan(const bench_small_batch *batch)
{
    memset(batch->out.data, 0xff, lad_tensor_size(&batch->out));
}

bench_small_batch bench_small_batch_create(bench_task task, lad_dtype dtype, int n, int columns, int count)
{
    bench_small_batch batch = {task,
                               n,
                               columns,
                               count,
                               .a = new_matrices(dtype, count, n, n),
                               .out = new_matrices(dtype, count, n, columns)};
    /* One large entry in each row and column keeps every matrix far from singular. Where the op pivots, those
     * entries are off the diagonal by varying amounts, so that rows do get swapped. */
    bench_fill(&(lad_recipe){.seed = 1,
                             .radius = 1,
                             .shift = task == BENCH_MATMUL ? 0 : n + 1,
                             .swaps_rows = task == BENCH_SOLVE || task == BENCH_INV},
               &batch.a);
    if (task != BENCH_CHOLESKY && task != BENCH_INV) {
        batch.b = new_matrices(dtype, count, n, columns);
        bench_fill(&(lad_recipe){.seed = 2, .radius = 1}, &batch.b);
    }
    fill_nan(&batch);
    return batch;
}

void bench_small_batch_destroy(const bench_small_batch *batch)
{
    free(batch->a.data);
    free(batch->b.data);
    free(batch->out.data);
}

typedef struct vector {
    double at[MAX_ORDER];
} vector;

typedef enum reading { AS_IT_IS, TRANSPOSED, LOWER, LOWER_TRANSPOSED, SYMMETRIC } reading;

static vector times(const lad_tensor *matrices, int64_t index, reading how, vector x)
{
    const int64_t rows = matrices->shape[1], columns = matrices->shape[2];
    vector y = {{0}};
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t i = how >= LOWER ? j : 0; i < rows; i++) {
            const double entry = get(matrices, (index * columns + j) * rows + i);
            if (how != TRANSPOSED && how != LOWER_TRANSPOSED)
                y.at[i] += entry * x.at[j];
            if (how == TRANSPOSED || how == LOWER_TRANSPOSED || (how == SYMMETRIC && i != j))
                y.at[j] += entry * x.at[i];
        }
    }
    return y;
}

/* Applies both sides of the op's identity to a vector, and gives their distance in units of n roundings. */
static double residual(const bench_small_batch *batch, int64_t index, vector probe)
{
    const lad_tensor *a = &batch->a, *out = &batch->out;
    const bench_task task = batch->task;
    vector left = times(out, index, task == BENCH_CHOLESKY ? TRANSPOSED : AS_IT_IS, probe);
    vector right = batch->b.data ? times(&batch->b, index, AS_IT_IS, probe) : probe;
    if (task == BENCH_MATMUL) {
        right = times(a, index, AS_IT_IS, right);
    } else if (task == BENCH_CHOLESKY) {
        left = times(out, index, AS_IT_IS, left);
        right = times(a, index, SYMMETRIC, right);
    } else {
        if (task == BENCH_CHOLESKY_SOLVE)
            left = times(a, index, LOWER_TRANSPOSED, left);
        left = times(a, index, task == BENCH_SOLVE || task == BENCH_INV ? AS_IT_IS : LOWER, left);
    }
    /* The terms of these sums are about 1, however much of them cancels. */
    double distance = 0, size = 1;
    for (int i = 0; i < batch->n; i++) {
        distance = bench_worse(distance, fabs(left.at[i] - right.at[i]));
        size = fmax(size, fabs(right.at[i]));
    }
    return distance / (batch->n * size * (a->dtype == LAD_F32 ? FLT_EPSILON : DBL_EPSILON));
}

void bench_small_batch_check(const bench_small_batch *batch, const char *who)
{
    vector probe;
    for (int i = 0; i < MAX_ORDER; i++)
        probe.at[i] = cos(1 + i);
    for (int index = 0; index < batch->count; index++) {
        const double error = residual(batch, index, probe);
        if (!(error < RESIDUAL_BOUND))
            bench_fail("%s: wrong result at order %d: matrix %d has a scaled residual of %.3g", who, batch->n,
                       index, error);
    }
    fill_nan(batch);
}
