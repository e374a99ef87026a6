/* What contenders compute: an op on random f64 inputs, and the test of its results. */
#ifndef LAD_BENCH_PROBLEM_H
#define LAD_BENCH_PROBLEM_H

#include "protocol/problem.h"

#define BENCH_MAX_OPERANDS 3
/* The right-hand sides of a solve, and the coordinates of a point. */
#define BENCH_FEW 8

typedef enum bench_task {
    BENCH_MATMUL,
    BENCH_CHOLESKY,
    BENCH_SOLVE,
    BENCH_TRIANGULAR_SOLVE, /* these two read the lower triangle */
    BENCH_CHOLESKY_SOLVE,
    BENCH_ONE_FACTOR, /* `cholesky_solve` of each of `count` vectors, all with the same factor */
    BENCH_INV,
    BENCH_LU,
    BENCH_QR,
    BENCH_EIGH,
    BENCH_SVD,
    BENCH_ADD,
    BENCH_ADD_MIXED, /* the inputs are kept in different layouts */
    BENCH_EXP,
    BENCH_TRANSPOSE, /* only changes the layout, so it is a plain copy */
    BENCH_FLATTEN,   /* `reshape` of a column-major matrix, which is a transposing copy */
    BENCH_SUM,
    BENCH_COLUMN_SUMS,
    BENCH_ROW_SUMS,
    BENCH_NORM,
    BENCH_SQDIST,
    BENCH_TRANSFER /* no op: the input goes away and comes back */
} bench_task;

/* The tensors are in the host's memory and column-major, with a batch dimension if count is above 1.
 * BENCH_ONE_FACTOR's factor has none. */
typedef struct bench_problem {
    bench_task task;
    const char *op;
    int axis; /* the op's option, or -1 */
    int n, count;
    int columns; /* of a solve's right-hand side */
    int input_count, output_count;
    /* The daemon makes the same input from its recipe, but row-major. One that is to be `column_major` there
     * must be sent. */
    lad_recipe recipes[BENCH_MAX_OPERANDS];
    bool column_major[BENCH_MAX_OPERANDS];
    lad_tensor inputs[BENCH_MAX_OPERANDS], outputs[BENCH_MAX_OPERANDS];
} bench_problem;

/* As lad_recipe_fill, on all cores. */
void bench_fill(const lad_recipe *recipe, const lad_tensor *tensor);

void bench_problem_create(bench_problem *problem, bench_task task, int n, int count);
void bench_problem_destroy(bench_problem *problem);

/* The matrix or vector of that place in the batch, in one of the problem's tensors. */
void *bench_problem_item(const bench_problem *problem, const lad_tensor *tensor, int index);

/* Fills the outputs with NaN, or with -1 if they are pivots. */
void bench_problem_fill_nan(const bench_problem *problem);
/* Fails, naming `who`, unless every matrix's outputs have a scaled residual under 30. */
void bench_problem_check(const bench_problem *problem, const char *who);

#endif
