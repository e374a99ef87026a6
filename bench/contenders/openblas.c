/* Does what the daemon must: leaves the inputs as they are, and clears the factor's other triangle. */
#include "bench/contenders/contender.h"
#include "bench/support.h"

#include <cblas.h>
#include <stdlib.h>

/* OpenBLAS has no header for LAPACK. The last arguments are the lengths of the strings. */
void dpotrf_(const char *part, const int *n, double *a, const int *lda, int *info, size_t);
void dpotrs_(const char *part, const int *n, const int *nrhs, const double *a, const int *lda, double *b,
             const int *ldb, int *info, size_t);
void dgesv_(const int *n, const int *nrhs, double *a, const int *lda, int *pivots, double *b, const int *ldb,
            int *info);
void dgeqrf_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
             const int *lwork, int *info);
void dorgqr_(const int *m, const int *n, const int *k, double *a, const int *lda, const double *tau,
             double *work, const int *lwork, int *info);
void dsyevd_(const char *job, const char *part, const int *n, double *a, const int *lda, double *w,
             double *work, const int *lwork, int *iwork, const int *liwork, int *info, size_t, size_t);

/* Below this order, a copy is not worth a team of threads. */
#define PARALLEL_ORDER 512
/* LAPACK's largest block of columns. */
#define BLOCK 64

typedef struct openblas_state {
    const bench_problem *problem;
    double *work;
    int *integers;
    int work_length, integer_count;
} openblas_state;

static void copy_column(size_t n, size_t j, const double *from, double *to, bool lower_only)
{
    const size_t zeros = lower_only ? j : 0;
    memset(to + j * n, 0, zeros * sizeof *to);
    memcpy(to + j * n + zeros, from + j * n + zeros, (n - zeros) * sizeof *to);
}

static void copy_square(size_t n, const double *from, double *to, bool lower_only)
{
    if (n < PARALLEL_ORDER) {
        for (size_t j = 0; j < n; j++)
            copy_column(n, j, from, to, lower_only);
        return;
    }
#pragma omp parallel for
    for (size_t j = 0; j < n; j++)
        copy_column(n, j, from, to, lower_only);
}

static int factor(int n, const double *a, double *lower)
{
    int info;
    copy_square((size_t)n, a, lower, true);
    dpotrf_("L", &n, lower, &n, &info, 1);
    return info;
}

static int factor_all(int n, int count, const double *a, double *lower)
{
    if (count == 1)
        return factor(n, a, lower);
    const size_t size = (size_t)n * (size_t)n;
    int info = 0;
#pragma omp parallel for reduction(max : info)
    for (size_t i = 0; i < (size_t)count; i++) {
        const int own = factor(n, a + i * size, lower + i * size);
        info = own > info ? own : info;
    }
    return info;
}

/* The reflectors' scalars take the start of `work`. */
static int factor_qr(int n, const double *a, double *q, double *r, double *work)
{
    const int length = BLOCK * n;
    int info;
    copy_square((size_t)n, a, q, false);
    dgeqrf_(&n, &n, q, &n, work, work + n, &length, &info);
#pragma omp parallel for if (n >= PARALLEL_ORDER)
    for (size_t j = 0; j < (size_t)n; j++) {
        memcpy(r + j * (size_t)n, q + j * (size_t)n, (j + 1) * sizeof *r);
        memset(r + j * (size_t)n + j + 1, 0, ((size_t)n - j - 1) * sizeof *r);
    }
    dorgqr_(&n, &n, &n, q, &n, work, work + n, &length, &info);
    return info;
}

static int solve_each(const bench_problem *problem)
{
    const int n = problem->n;
    int info = 0;
    memcpy(problem->outputs[0].data, problem->inputs[1].data, lad_tensor_size(&problem->inputs[1]));
    for (int i = 0; i < problem->count && info == 0; i++)
        dpotrs_("L", &n, &problem->columns, bench_problem_item(problem, &problem->inputs[0], i), &n,
                bench_problem_item(problem, &problem->outputs[0], i), &n, &info, 1);
    return info;
}

static void open_openblas(void *state, const bench_setup *setup)
{
    openblas_state *self = state;
    const bench_problem *problem = self->problem = setup->problem;
    const bool is_many = setup->jobs > 1 || (problem->count > 1 && problem->task != BENCH_CHOLESKY);
    if (is_many && problem->task != BENCH_ONE_FACTOR)
        bench_fail("there is no direct call for many of %s", problem->op);
    const int n = problem->n, query = -1;
    if (problem->task == BENCH_SOLVE) {
        self->work_length = n * n;
        self->integer_count = n;
    } else if (problem->task == BENCH_QR) {
        self->work_length = (BLOCK + 1) * n;
    } else if (problem->task == BENCH_EIGH) {
        double length;
        int info;
        dsyevd_("V", "L", &n, NULL, &n, NULL, &length, &query, &self->integer_count, &query, &info, 1, 1);
        self->work_length = (int)length;
    }
    self->work = bench_allocate((size_t)self->work_length * sizeof *self->work);
    self->integers = bench_allocate((size_t)self->integer_count * sizeof *self->integers);
}

static void run_openblas(void *state)
{
    const openblas_state *self = state;
    const bench_problem *problem = self->problem;
    const int n = problem->n, few = BENCH_FEW;
    const double *a = problem->inputs[0].data, *b = problem->inputs[1].data;
    double *x = problem->outputs[0].data, *y = problem->outputs[1].data;
    int info = 0;
    switch (problem->task) {
    case BENCH_MATMUL:
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, x, n);
        break;
    case BENCH_CHOLESKY:
        info = factor_all(n, problem->count, a, x);
        break;
    case BENCH_SOLVE:
        copy_square((size_t)n, a, self->work, false);
        memcpy(x, b, lad_tensor_size(&problem->inputs[1]));
        dgesv_(&n, &few, self->work, &n, self->integers, x, &n, &info);
        break;
    case BENCH_CHOLESKY_SOLVE:
    case BENCH_ONE_FACTOR:
        info = solve_each(problem);
        break;
    case BENCH_QR:
        info = factor_qr(n, a, x, y, self->work);
        break;
    case BENCH_EIGH:
        copy_square((size_t)n, a, y, false);
        dsyevd_("V", "L", &n, y, &n, x, self->work, &self->work_length, self->integers, &self->integer_count,
                &info, 1, 1);
        break;
    default:
        bench_fail("there is no direct call for %s", problem->op);
    }
    if (info != 0)
        bench_fail("the direct %s gave info %d", problem->op, info);
}

static void results_are_in_place(void *state)
{
    (void)state;
}

static void close_openblas(void *state)
{
    const openblas_state *self = state;
    free(self->work);
    free(self->integers);
}

const bench_contender bench_openblas = {"OpenBLAS",   sizeof(openblas_state), open_openblas,
                                        run_openblas, results_are_in_place,   close_openblas};
