/* Judges results on the host, from the inputs alone. An identity between matrices is applied to a random
 * vector, which reaches every entry at a cost of n^2. Residuals are in units of n roundings. */
#include "bench/problem.h"
#include "bench/support.h"
#include "protocol/random.h"

#include <cblas.h>
#include <float.h>
#include <stdlib.h>

#define RESIDUAL_BOUND 30
#define PROBE_SEED 99

/* One matrix of the batch, with the probe x and three vectors of scratch. */
typedef struct batch_item {
    int n, columns;
    const double *in[BENCH_MAX_OPERANDS], *out[BENCH_MAX_OPERANDS];
    double *x, *t, *left, *right;
} batch_item;

static double largest(int n, const double *x)
{
    return fabs(x[cblas_idamax(n, x, 1)]);
}

static double scaled_distance(int n, const double *left, const double *right, double scale)
{
    double distance = 0;
    for (int i = 0; i < n; i++)
        distance = bench_worse(distance, fabs(left[i] - right[i]));
    return distance / (n * DBL_EPSILON * scale);
}

static void multiply(int rows, int columns, const double *a, const double *x, double *y)
{
    cblas_dgemv(CblasColMajor, CblasNoTrans, rows, columns, 1, a, rows, x, 1, 0, y, 1);
}

static void multiply_transposed(int n, const double *a, const double *x, double *y)
{
    cblas_dgemv(CblasColMajor, CblasTrans, n, n, 1, a, n, x, 1, 0, y, 1);
}

static void multiply_symmetric(int n, const double *lower, const double *x, double *y)
{
    cblas_dsymv(CblasColMajor, CblasLower, n, 1, lower, n, x, 1, 0, y, 1);
}

/* C x = A B x */
static double matmul_residual(const batch_item *m)
{
    multiply(m->n, m->n, m->out[0], m->x, m->left);
    multiply(m->n, m->n, m->in[1], m->x, m->t);
    multiply(m->n, m->n, m->in[0], m->t, m->right);
    return scaled_distance(m->n, m->left, m->right, largest(m->n, m->right));
}

/* L L^T x = A x, with all of L, so that a triangle that was not cleared shows. */
static double cholesky_residual(const batch_item *m)
{
    multiply_transposed(m->n, m->out[0], m->x, m->t);
    multiply(m->n, m->n, m->out[0], m->t, m->left);
    multiply_symmetric(m->n, m->in[0], m->x, m->right);
    return scaled_distance(m->n, m->left, m->right, largest(m->n, m->right));
}

/* A X x = B x. The entries of A are under 1, so n bounds its norm. */
static double solve_residual(const batch_item *m)
{
    multiply(m->n, BENCH_FEW, m->out[0], m->x, m->t);
    multiply(m->n, m->n, m->in[0], m->t, m->left);
    multiply(m->n, BENCH_FEW, m->in[1], m->x, m->right);
    return scaled_distance(m->n, m->left, m->right, m->n * largest(m->n * BENCH_FEW, m->out[0]) * BENCH_FEW);
}

/* L X x = B x, or L L^T X x = B x. The diagonal of L dominates, so nothing cancels. */
static double triangular_residual(const batch_item *m, bool twice)
{
    multiply(m->n, m->columns, m->out[0], m->x, m->left);
    if (twice)
        cblas_dtrmv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, m->n, m->in[0], m->n, m->left, 1);
    cblas_dtrmv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, m->n, m->in[0], m->n, m->left, 1);
    multiply(m->n, m->columns, m->in[1], m->x, m->right);
    return scaled_distance(m->n, m->left, m->right, largest(m->n, m->right));
}

/* A X x = x or X A x = x. A stable method promises only one of the two. */
static double inv_residual(const batch_item *m)
{
    const double scale = (double)m->n * m->n * largest(m->n * m->n, m->out[0]);
    multiply(m->n, m->n, m->out[0], m->x, m->t);
    multiply(m->n, m->n, m->in[0], m->t, m->left);
    multiply(m->n, m->n, m->in[0], m->x, m->t);
    multiply(m->n, m->n, m->out[0], m->t, m->right);
    return fmin(scaled_distance(m->n, m->left, m->x, scale), scaled_distance(m->n, m->right, m->x, scale));
}

/* V^T V x = x and A V x = V diag(w) x */
static double eigh_residual(const batch_item *m)
{
    const double *w = m->out[0], *v = m->out[1];
    multiply(m->n, m->n, v, m->x, m->t);
    multiply_transposed(m->n, v, m->t, m->left);
    const double size = largest(m->n, m->t), orthogonality = scaled_distance(m->n, m->left, m->x, size);
    multiply_symmetric(m->n, m->in[0], m->t, m->left);
    for (int i = 0; i < m->n; i++)
        m->t[i] = w[i] * m->x[i];
    multiply(m->n, m->n, v, m->t, m->right);
    return bench_worse(orthogonality, scaled_distance(m->n, m->left, m->right, m->n * size));
}

/* L U x = P^T A x */
static double lu_residual(const batch_item *m)
{
    const int32_t *pivots = (const void *)m->out[1];
    memcpy(m->left, m->x, (size_t)m->n * sizeof *m->left);
    cblas_dtrmv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, m->n, m->out[0], m->n, m->left, 1);
    cblas_dtrmv(CblasColMajor, CblasLower, CblasNoTrans, CblasUnit, m->n, m->out[0], m->n, m->left, 1);
    multiply(m->n, m->n, m->in[0], m->x, m->right);
    for (int i = 0; i < m->n; i++) {
        if (pivots[i] <= i || pivots[i] > m->n)
            return INFINITY;
        cblas_dswap(1, m->right + i, 1, m->right + pivots[i] - 1, 1);
    }
    return scaled_distance(m->n, m->left, m->right, largest(m->n, m->right));
}

/* Q^T Q x = x and Q R x = A x, with all of R. */
static double qr_residual(const batch_item *m)
{
    multiply(m->n, m->n, m->out[0], m->x, m->t);
    multiply_transposed(m->n, m->out[0], m->t, m->left);
    const double orthogonality = scaled_distance(m->n, m->left, m->x, largest(m->n, m->t));
    multiply(m->n, m->n, m->out[1], m->x, m->t);
    multiply(m->n, m->n, m->out[0], m->t, m->left);
    multiply(m->n, m->n, m->in[0], m->x, m->right);
    return bench_worse(orthogonality, scaled_distance(m->n, m->left, m->right, largest(m->n, m->right)));
}

/* U^T U x = x, V V^T x = x and A x = U diag(s) V^T x */
static double svd_residual(const batch_item *m)
{
    const double *u = m->out[0], *s = m->out[1], *vt = m->out[2];
    double orthogonality = 0;
    for (int side = 0; side < 2; side++) {
        multiply(m->n, m->n, side ? vt : u, m->x, m->t);
        multiply_transposed(m->n, side ? vt : u, m->t, m->left);
        orthogonality = bench_worse(orthogonality, scaled_distance(m->n, m->left, m->x, largest(m->n, m->t)));
    }
    for (int i = 0; i < m->n; i++)
        m->t[i] *= s[i];
    multiply(m->n, m->n, u, m->t, m->left);
    multiply(m->n, m->n, m->in[0], m->x, m->right);
    return bench_worse(orthogonality, scaled_distance(m->n, m->left, m->right, largest(m->n, m->right)));
}

static double sum_residual(const batch_item *m, const bench_problem *problem)
{
    const bool squares = problem->task == BENCH_NORM;
    double *column_sums = m->left, *row_sums = m->right, total = 0;
    memset(row_sums, 0, (size_t)m->n * sizeof *row_sums);
    for (int64_t j = 0; j < m->n; j++) {
        double sum = 0;
        for (int64_t i = 0; i < m->n; i++) {
            const double entry = m->in[0][j * m->n + i];
            sum += squares ? entry * entry : entry;
            row_sums[i] += entry;
        }
        column_sums[j] = sum;
        total += sum;
    }
    if (problem->axis >= 0)
        return scaled_distance(m->n, m->out[0], problem->axis == 0 ? column_sums : row_sums, m->n);
    if (squares)
        total = sqrt(total);
    return scaled_distance(1, m->out[0], &total, m->n * total);
}

static double expected_entry(const batch_item *m, bench_task task, int64_t i, int64_t j)
{
    const int64_t n = m->n;
    double sum = 0;
    switch (task) {
    case BENCH_EXP:
        return exp(m->in[0][j * n + i]);
    case BENCH_TRANSPOSE:
    case BENCH_FLATTEN:
        return m->in[0][i * n + j];
    case BENCH_SQDIST:
        for (int64_t d = 0; d < BENCH_FEW; d++)
            sum += pow(m->in[0][d * n + i] - m->in[1][d * n + j], 2);
        return sum;
    default:
        return m->in[0][j * n + i] + m->in[1][j * n + i];
    }
}

/* This residual counts single roundings of the entry, or of 1 if that is larger. */
static double entrywise_residual(const batch_item *m, bench_task task)
{
    double distance = 0;
#pragma omp parallel for reduction(max : distance) if (m->n > 256)
    for (int64_t j = 0; j < m->n; j++) {
        for (int64_t i = 0; i < m->n; i++) {
            const double expected = expected_entry(m, task, i, j);
            distance = bench_worse(distance, fabs(m->out[0][j * m->n + i] - expected) / fmax(expected, 1));
        }
    }
    return distance / DBL_EPSILON;
}

static double residual_of(const batch_item *m, const bench_problem *problem)
{
    switch (problem->task) {
    case BENCH_MATMUL:
        return matmul_residual(m);
    case BENCH_CHOLESKY:
        return cholesky_residual(m);
    case BENCH_SOLVE:
        return solve_residual(m);
    case BENCH_TRIANGULAR_SOLVE:
    case BENCH_CHOLESKY_SOLVE:
    case BENCH_ONE_FACTOR:
        return triangular_residual(m, problem->task != BENCH_TRIANGULAR_SOLVE);
    case BENCH_INV:
        return inv_residual(m);
    case BENCH_LU:
        return lu_residual(m);
    case BENCH_QR:
        return qr_residual(m);
    case BENCH_SVD:
        return svd_residual(m);
    case BENCH_EIGH:
        return eigh_residual(m);
    case BENCH_SUM:
    case BENCH_COLUMN_SUMS:
    case BENCH_ROW_SUMS:
    case BENCH_NORM:
        return sum_residual(m, problem);
    case BENCH_TRANSFER:
        return memcmp(m->in[0], m->out[0], lad_tensor_size(&problem->inputs[0])) == 0 ? 0 : INFINITY;
    default:
        return entrywise_residual(m, problem->task);
    }
}

void bench_problem_check(const bench_problem *problem, const char *who)
{
    const size_t length = (size_t)problem->n + BENCH_FEW;
    double *scratch = bench_allocate(4 * length * sizeof *scratch);
    memset(scratch, 0, 4 * length * sizeof *scratch);
    batch_item m = {.n = problem->n,
                    .columns = problem->columns,
                    .x = scratch,
                    .t = scratch + length,
                    .left = scratch + 2 * length,
                    .right = scratch + 3 * length};
    for (size_t i = 0; i < length; i++) {
        double parts[2];
        lad_draw_uniform(PROBE_SEED, i, DBL_MANT_DIG, parts);
        m.x[i] = 0.5 + parts[0];
    }
    for (int index = 0; index < problem->count; index++) {
        for (int i = 0; i < BENCH_MAX_OPERANDS; i++) {
            m.in[i] = bench_problem_item(problem, &problem->inputs[i], index);
            m.out[i] = bench_problem_item(problem, &problem->outputs[i], index);
        }
        const double residual = residual_of(&m, problem);
        if (!(residual < RESIDUAL_BOUND))
            bench_fail("%s: wrong result of %s at n = %d: matrix %d has a scaled residual of %.3g", who,
                       problem->op, problem->n, index, residual);
    }
    free(scratch);
}
