#include "bench/problem.h"

#include "bench/support.h"

#include <omp.h>
#include <stdlib.h>

/* Below this, a loop is not worth a team of threads. */
#define PARALLEL_ELEMENTS 65536
#define PIECE_BYTES (PARALLEL_ELEMENTS * sizeof(double))

typedef enum operand_form {
    ABSENT,
    SCALAR,
    VECTOR,
    PIVOTS,
    FLAT,
    TALL,
    SQUARE,
    DEFINITE,
    ONE_DEFINITE, /* for the whole batch */
    COLUMN_MAJOR
} operand_form;

static const struct task_form {
    const char *op;
    operand_form inputs[BENCH_MAX_OPERANDS], outputs[BENCH_MAX_OPERANDS];
    int axis;
} task_forms[] = {
    [BENCH_MATMUL] = {"matmul", {SQUARE, SQUARE}, {SQUARE}, -1},
    [BENCH_CHOLESKY] = {"cholesky", {DEFINITE}, {SQUARE}, -1},
    [BENCH_SOLVE] = {"solve", {SQUARE, TALL}, {TALL}, -1},
    [BENCH_TRIANGULAR_SOLVE] = {"triangular_solve", {DEFINITE, TALL}, {TALL}, -1},
    [BENCH_CHOLESKY_SOLVE] = {"cholesky_solve", {DEFINITE, TALL}, {TALL}, -1},
    [BENCH_ONE_FACTOR] = {"cholesky_solve", {ONE_DEFINITE, VECTOR}, {VECTOR}, -1},
    [BENCH_INV] = {"inv", {SQUARE}, {SQUARE}, -1},
    [BENCH_LU] = {"lu", {SQUARE}, {SQUARE, PIVOTS}, -1},
    [BENCH_QR] = {"qr", {SQUARE}, {SQUARE, SQUARE}, -1},
    [BENCH_SVD] = {"svd", {SQUARE}, {SQUARE, VECTOR, SQUARE}, -1},
    [BENCH_EIGH] = {"eigh", {SQUARE}, {VECTOR, SQUARE}, -1},
    [BENCH_ADD] = {"add", {SQUARE, SQUARE}, {SQUARE}, -1},
    [BENCH_ADD_MIXED] = {"add", {SQUARE, COLUMN_MAJOR}, {SQUARE}, -1},
    [BENCH_EXP] = {"exp", {SQUARE}, {SQUARE}, -1},
    [BENCH_TRANSPOSE] = {"transpose", {SQUARE}, {SQUARE}, -1},
    [BENCH_FLATTEN] = {"reshape", {COLUMN_MAJOR}, {FLAT}, -1},
    [BENCH_SUM] = {"sum", {SQUARE}, {SCALAR}, -1},
    [BENCH_COLUMN_SUMS] = {"sum", {SQUARE}, {VECTOR}, 0},
    [BENCH_ROW_SUMS] = {"sum", {SQUARE}, {VECTOR}, 1},
    [BENCH_NORM] = {"norm", {SQUARE}, {SCALAR}, -1},
    [BENCH_SQDIST] = {"sqdist", {TALL, TALL}, {SQUARE}, -1},
    [BENCH_TRANSFER] = {"a transfer", {SQUARE}, {SQUARE}, -1},
};

static lad_tensor new_operand(const bench_problem *problem, operand_form form)
{
    lad_tensor tensor = {.dtype = form == PIVOTS ? LAD_I32 : LAD_F64, .layout = LAD_COL_MAJOR};
    /* A column-major batch of vectors would have the batch run fastest. */
    if (form == PIVOTS)
        tensor.layout = LAD_ROW_MAJOR;
    if (problem->count > 1 && form != ONE_DEFINITE)
        tensor.shape[tensor.rank++] = problem->count;
    if (form != SCALAR)
        tensor.shape[tensor.rank++] = form == FLAT ? (int64_t)problem->n * problem->n : problem->n;
    if (form != SCALAR && form != VECTOR && form != PIVOTS && form != FLAT)
        tensor.shape[tensor.rank++] = form == TALL ? BENCH_FEW : problem->n;
    tensor.data = bench_allocate(lad_tensor_size(&tensor));
    return tensor;
}

void bench_fill(const lad_recipe *recipe, const lad_tensor *tensor)
{
#pragma omp parallel if (lad_tensor_elements(tensor) > PARALLEL_ELEMENTS)
    lad_recipe_fill(recipe, tensor, omp_get_thread_num(), omp_get_num_threads());
}

void bench_problem_create(bench_problem *problem, bench_task task, int n, int count)
{
    const struct task_form *form = &task_forms[task];
    *problem = (bench_problem){.task = task, .op = form->op, .axis = form->axis, .n = n, .count = count};
    problem->columns = form->inputs[1] == VECTOR ? 1 : BENCH_FEW;
    for (int i = 0; i < BENCH_MAX_OPERANDS && form->inputs[i] != ABSENT; i++) {
        /* With n added, the diagonal dominates a row of numbers under 1. */
        const bool is_definite = form->inputs[i] == DEFINITE || form->inputs[i] == ONE_DEFINITE;
        problem->recipes[i] = (lad_recipe){.seed = (uint64_t)i + 1, .shift = is_definite ? n : 0};
        problem->column_major[i] = form->inputs[i] == COLUMN_MAJOR;
        lad_tensor input = problem->inputs[problem->input_count++] = new_operand(problem, form->inputs[i]);
        /* The vectors of a batch lie one after another. */
        input.layout = form->inputs[i] == VECTOR ? LAD_ROW_MAJOR : input.layout;
        bench_fill(&problem->recipes[i], &input);
    }
    for (int i = 0; i < BENCH_MAX_OPERANDS && form->outputs[i] != ABSENT; i++)
        problem->outputs[problem->output_count++] = new_operand(problem, form->outputs[i]);
    bench_problem_fill_nan(problem);
}

void bench_problem_destroy(bench_problem *problem)
{
    for (int i = 0; i < BENCH_MAX_OPERANDS; i++) {
        free(problem->inputs[i].data);
        free(problem->outputs[i].data);
    }
}

void *bench_problem_item(const bench_problem *problem, const lad_tensor *tensor, int index)
{
    if (!tensor->data || (problem->task == BENCH_ONE_FACTOR && tensor == &problem->inputs[0]))
        return tensor->data;
    return (char *)tensor->data + lad_tensor_size(tensor) / (size_t)problem->count * (size_t)index;
}

void bench_problem_fill_nan(const bench_problem *problem)
{
    for (int output = 0; output < problem->output_count; output++) {
        char *data = problem->outputs[output].data;
        const size_t bytes = lad_tensor_size(&problem->outputs[output]);
#pragma omp parallel for if (bytes > PIECE_BYTES)
        for (size_t at = 0; at < bytes; at += PIECE_BYTES)
            memset(data + at, 0xff, bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES);
    }
}
