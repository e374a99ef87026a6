/* The benchmark's checks accept a right answer, and refuse one with a single entry off. */
#include "bench/contenders/contender.h"
#include "tests/support/check_main.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>

#define ORDER 20

static const struct {
    bench_task task;
    int count, output;
} cases[] = {{BENCH_MATMUL, 1, 0},
             {BENCH_CHOLESKY, 1, 0},
             {BENCH_CHOLESKY, 3, 0},
             {BENCH_SOLVE, 1, 0},
             {BENCH_EIGH, 1, 0},
             {BENCH_EIGH, 1, 1},
             {BENCH_QR, 1, 0},
             {BENCH_QR, 1, 1},
             {BENCH_ADD, 1, 0},
             {BENCH_ROW_SUMS, 1, 0},
             {BENCH_CHOLESKY_SOLVE, 1, 0},
             {BENCH_ONE_FACTOR, 3, 0},
             {BENCH_TRIANGULAR_SOLVE, 1, 0},
             {BENCH_INV, 1, 0},
             {BENCH_LU, 1, 0},
             {BENCH_SVD, 1, 0},
             {BENCH_SVD, 1, 1},
             {BENCH_SVD, 1, 2}};
#define CASE_COUNT ((int)(sizeof cases / sizeof *cases))

static void add_entries(const bench_problem *problem)
{
    const double *a = problem->inputs[0].data, *b = problem->inputs[1].data;
    double *sums = problem->outputs[0].data;
    memset(sums, 0, lad_tensor_size(&problem->outputs[0]));
    for (int i = 0; i < ORDER * ORDER; i++) {
        if (problem->task == BENCH_ADD)
            sums[i] = a[i] + b[i];
        else
            sums[i % ORDER] += a[i];
    }
}

static void call_openblas(const bench_problem *problem)
{
    void *state = calloc(1, bench_openblas.state_bytes);
    bench_openblas.open(state, &(bench_setup){.problem = problem, .jobs = 1});
    bench_openblas.run(state);
    bench_openblas.close(state);
    free(state);
}

void dgesv_(const int *n, const int *nrhs, double *a, const int *lda, int *pivots, double *b, const int *ldb,
            int *info);

static void invert(const bench_problem *problem)
{
    const int n = ORDER;
    double a[ORDER * ORDER], *inverse = problem->outputs[0].data;
    int pivots[ORDER], info;
    memcpy(a, problem->inputs[0].data, sizeof a);
    for (int i = 0; i < ORDER * ORDER; i++)
        inverse[i] = i % (ORDER + 1) == 0;
    dgesv_(&n, &n, a, &n, pivots, inverse, &n, &info);
}

void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dgesvd_(const char *left, const char *right, const int *m, const int *n, double *a, const int *lda,
             double *s, double *u, const int *ldu, double *vt, const int *ldvt, double *work,
             const int *work_length, int *info, size_t, size_t);

static void factor(const bench_problem *problem)
{
    const int n = ORDER, length = ORDER * ORDER;
    const lad_tensor *out = problem->outputs;
    double a[ORDER * ORDER], work[ORDER * ORDER];
    int info;
    memcpy(a, problem->inputs[0].data, sizeof a);
    if (problem->task == BENCH_LU)
        dgetrf_(&n, &n, memcpy(out[0].data, a, sizeof a), &n, out[1].data, &info);
    else
        dgesvd_("A", "A", &n, &n, a, &n, out[1].data, out[0].data, &n, out[2].data, &n, work, &length, &info,
                1, 1);
}

static void substitute(const bench_problem *problem)
{
    double *x =
        memcpy(problem->outputs[0].data, problem->inputs[1].data, lad_tensor_size(&problem->inputs[1]));
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, ORDER, problem->columns, 1,
                problem->inputs[0].data, ORDER, x, ORDER);
}

/* The entry that is changed is the last but one of the output, above the diagonal in a square one. */
static void check_with_error(int index, double error)
{
    bench_problem problem;
    bench_problem_create(&problem, cases[index].task, ORDER, cases[index].count);
    if (problem.task == BENCH_ADD || problem.task == BENCH_ROW_SUMS)
        add_entries(&problem);
    else if (problem.task == BENCH_INV)
        invert(&problem);
    else if (problem.task == BENCH_LU || problem.task == BENCH_SVD)
        factor(&problem);
    else if (problem.task == BENCH_TRIANGULAR_SOLVE)
        substitute(&problem);
    else
        call_openblas(&problem);
    const lad_tensor *output = &problem.outputs[cases[index].output];
    ((double *)output->data)[lad_tensor_elements(output) - 2] += error;
    bench_problem_check(&problem, "as the test intends");
    bench_problem_destroy(&problem);
}

START_TEST(a_right_answer_passes)
{
    check_with_error(_i, 0);
}
END_TEST

START_TEST(a_small_error_ends_the_process)
{
    check_with_error(_i, 1e-7);
}
END_TEST

START_TEST(nan_ends_the_process)
{
    check_with_error(_i, NAN);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("bench_residual");
    TCase *tests = tcase_create("residual");
    tcase_add_loop_test(tests, a_right_answer_passes, 0, CASE_COUNT);
    tcase_add_loop_exit_test(tests, a_small_error_ends_the_process, EXIT_FAILURE, 0, CASE_COUNT);
    tcase_add_loop_exit_test(tests, nan_ends_the_process, EXIT_FAILURE, 0, CASE_COUNT);
    suite_add_tcase(suite, tests);
    return suite;
}
