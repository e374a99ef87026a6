/* A batch of small problems in either precision, the loop over OpenBLAS that solves it, and its judge. */
#ifndef LAD_BENCH_GROUPS_SMALL_BATCH_H
#define LAD_BENCH_GROUPS_SMALL_BATCH_H

#include "bench/problem.h"

#define BENCH_SMALL_MAX_ORDER 32

/* The matrices lie by columns and triangles are lower, which suits OpenBLAS best. */
typedef struct bench_small_batch {
    bench_task task; /* a product, Cholesky, one of the three solves, or the inverse */
    int n, columns, count;
    lad_tensor a, b, out; /* b.data is NULL where the op has one input */
} bench_small_batch;

/* Random inputs. `columns` is that of b and of the result. */
bench_small_batch bench_small_batch_create(bench_task task, lad_dtype dtype, int n, int columns, int count);
void bench_small_batch_destroy(const bench_small_batch *batch);

/* Leaves the inputs as they are and clears a factor's other triangle, as the daemon must. Unlike the daemon
 * it does not look for NaN. It uses as many threads as the caller allows OpenBLAS. */
void bench_small_batch_loop(const bench_small_batch *batch);
/* Fails, naming `who`, unless every result has a scaled residual under 30. Then fills the results with NaN.
 */
void bench_small_batch_check(const bench_small_batch *batch, const char *who);

#endif
