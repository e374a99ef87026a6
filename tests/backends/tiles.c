/* The kernels for matrices of middling order, at each level of the instruction set that the machine has. */
#include "backends/cpu/tiles/image.h"
#include "backends/selftest/trial.h"
#include "protocol/random.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A turn is a level and a dtype. The baseline has no kernels, and so nothing is run without AVX2. */
#define DTYPES 4
#define TURNS (lad_tile_kernels_of(LAD_F64) ? 2 * DTYPES : 0)

static const char *const levels[] = {"avx2", "avx512"};
static subject cpu;
static lad_dtype dtype;

static void open_turn(int turn)
{
    dtype = (lad_dtype[]){LAD_F32, LAD_F64, LAD_C64, LAD_C128}[turn % DTYPES];
    setenv(LAD_SMALL_VARIABLE, levels[turn / DTYPES], 1);
    cpu = subject_open(&lad_cpu_backend, 2);
}

static void close_turn(void)
{
    subject_close(&cpu);
    unsetenv(LAD_SMALL_VARIABLE);
}

static void fail_trial(void *user, const lad_error *failure)
{
    const lad_routine *routine = user;
    ck_abort_msg("%s in %s with %s: %s", routine->name, lad_dtype_label(dtype), cpu.facts.libraries,
                 failure->message);
}

static void try(const char *name, lad_trial_plan plan)
{
    const lad_routine *routine = cpu.backend->routines;
    while (strcmp(routine->name, name) != 0)
        routine++;
    lad_trials_run(cpu.backend, cpu.context, routine, dtype, plan, fail_trial, (void *)routine);
}

/* Either side of whole vectors, tiles and strips. */
START_TEST(primitives_keep_the_contract_at_the_edges_of_blocks)
{
    static const int64_t orders[] = {12, 15, 16, 17, 24, 25, 31, 33, 48, 49, 66};
    open_turn(_i);
    for (size_t i = 0; i < LAD_COUNT_OF(orders); i++) {
        const int64_t n = orders[i], other = orders[(i + 4) % LAD_COUNT_OF(orders)];
        const uint64_t seed = (uint64_t)(100 * _i) + i + 1;
        try("potrf", (lad_trial_plan){2, n, n, n, 2, seed});
        try("getrf", (lad_trial_plan){2, n, other, n, 1, seed});
        try("geqrf", (lad_trial_plan){1, n, other, n, 1, seed});
        try("orgqr", (lad_trial_plan){1, n, other, orders[i / 2] - 5, 1, seed});
        try("herk", (lad_trial_plan){1, 2 * n, 2 * n, 25, 2, seed});
        try("trsm", (lad_trial_plan){1, n, other, n, 4, seed});
        try("trsm", (lad_trial_plan){1, n, (int64_t)i % 3 + 1, n, 4, seed});
    }
    /* A real product is taken from a million terms on. The second has two passes over its inner extent. */
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        try("gemm", (lad_trial_plan){2, 29, 26, 25, 24, (uint64_t)_i + 1});
    try("gemm", (lad_trial_plan){1, 53, 71, 267, 6, (uint64_t)_i + 1});
    /* One side, in halves. */
    try("trsm", (lad_trial_plan){1, 203, 1, 1, 8, (uint64_t)_i + 1});
    try("trsm", (lad_trial_plan){1, 1, 197, 1, 4, (uint64_t)_i + 1});
    try("trsm", (lad_trial_plan){1, 195, 2, 1, 4, (uint64_t)_i + 1});
    close_turn();
}
END_TEST

/* A packed square or set of columns, by columns. */
typedef struct matrix {
    int64_t rows, columns;
    void *data;
} matrix;

static long double _Complex get(matrix a, int64_t i, int64_t j)
{
    const int64_t at = i + j * a.rows;
    return dtype == LAD_F32   ? ((float *)a.data)[at]
           : dtype == LAD_F64 ? ((double *)a.data)[at]
           : dtype == LAD_C64 ? ((float _Complex *)a.data)[at]
                              : ((double _Complex *)a.data)[at];
}

static void set(matrix a, int64_t i, int64_t j, double _Complex x)
{
    const int64_t at = i + j * a.rows;
    if (dtype == LAD_F32)
        ((float *)a.data)[at] = (float)creal(x);
    else if (dtype == LAD_F64)
        ((double *)a.data)[at] = creal(x);
    else if (dtype == LAD_C64)
        ((float _Complex *)a.data)[at] = (float _Complex)x;
    else
        ((double _Complex *)a.data)[at] = x;
}

/* Entries of up to `scale`. Equal seeds give equal matrices. */
static matrix drawn(int64_t rows, int64_t columns, double scale, uint64_t seed)
{
    const matrix a = {rows, columns, malloc((size_t)(rows * columns) * lad_dtype_bytes(dtype))};
    for (int64_t at = 0; at < rows * columns; at++) {
        double parts[2];
        lad_draw_uniform(seed, (uint64_t)at, 24, parts);
        set(a, at % rows, at / rows, (2 * parts[0] - 1) * scale + (2 * parts[1] - 1) * scale * I);
    }
    return a;
}

static lad_matrices columns_of(matrix a)
{
    return (lad_matrices){a.data, a.rows, a.rows * a.columns};
}

static void run(lad_primitive primitive, lad_matrix_args args)
{
    lad_error err;
    args.count = 1;
    ck_assert_msg(subject_call(cpu.context, (lad_call){primitive, dtype, .matrix = &args}, &err) == LAD_OK,
                  "%s", err.message);
}

/* The trials add half of c, and so never reach the kernels. */
START_TEST(a_product_is_added_to_c)
{
    open_turn(_i / 3);
    const lad_part part = (lad_part)(_i % 3);
    const int64_t n = 67, k = 259;
    const matrix a = drawn(n, k, 1, 1), before = drawn(n, n, 1, 2), c = drawn(n, n, 1, 2);
    run(part == LAD_PART_ALL ? LAD_GEMM : LAD_HERK, (lad_matrix_args){.m = n,
                                                                      .n = n,
                                                                      .k = k,
                                                                      .a = columns_of(a),
                                                                      .b = columns_of(a),
                                                                      .c = columns_of(c),
                                                                      .alpha = {-0.5},
                                                                      .beta = {1},
                                                                      .trans_b = LAD_TRANS_C,
                                                                      .part = part});
    double worst = 0;
    for (int64_t at = 0; at < n * n; at++) {
        const int64_t i = at % n, j = at / n;
        long double _Complex due = get(before, i, j);
        for (int64_t p = 0; p < k && (part == LAD_PART_LOWER ? i >= j : part == LAD_PART_ALL || i <= j); p++)
            due -= get(a, i, p) * conjl(get(a, j, p)) / 2;
        const double error =
            cabs((double _Complex)(get(c, i, j) - (i == j && part != LAD_PART_ALL ? creall(due) : due)));
        worst = error <= worst ? worst : error;
    }
    ck_assert_double_le(worst, 2 * (double)k * lad_epsilon(dtype));
    free(a.data), free(before.data), free(c.data);
    close_turn();
}
END_TEST

START_TEST(a_matrix_times_its_adjoint_is_exactly_hermitian)
{
    open_turn(_i);
    const int64_t n = 43, k = 35;
    const matrix a = drawn(k, n, 1.1, 1), c = drawn(n, n, 1, 2);
    run(LAD_GEMM, (lad_matrix_args){.m = n,
                                    .n = n,
                                    .k = k,
                                    .a = columns_of(a),
                                    .b = columns_of(a),
                                    .c = columns_of(c),
                                    .alpha = {1},
                                    .trans_a = LAD_TRANS_C});
    int64_t differing = 0;
    for (int64_t at = 0; at < n * n; at++)
        differing += get(c, at % n, at / n) != conjl(get(c, at / n, at % n));
    ck_assert_int_eq(differing, 0);
    free(a.data), free(c.data);
    close_turn();
}
END_TEST

static double least_normal(void)
{
    return lad_dtype_real(dtype) == LAD_F32 ? FLT_MIN : DBL_MIN;
}

/* The largest entry of a column of a b - c over that column's largest in c, in roundings. With `upper`, b is
 * a triangle. NaN stays. */
static double misfit(matrix a, matrix b, bool upper, matrix c)
{
    double worst = 0;
    for (int64_t j = 0; j < c.columns; j++) {
        long double error = 0, size = least_normal();
        for (int64_t i = 0; i < c.rows; i++) {
            long double _Complex sum = -get(c, i, j);
            size = fmaxl(size, cabsl(sum));
            for (int64_t p = 0; p < (upper ? j + 1 : a.columns); p++)
                sum += get(a, i, p) * get(b, p, j);
            error = cabsl(sum) <= error || isnan(error) ? error : cabsl(sum);
        }
        worst = error / size <= worst || isnan(worst) ? worst : (double)(error / size);
    }
    return worst / lad_epsilon(dtype);
}

/* Columns that are subnormal, nearly too large, zero, equal to their neighbours, or on the diagonal alone. */
START_TEST(reflectors_take_columns_of_any_size)
{
    open_turn(_i);
    const int64_t m = 41, n = 27;
    const double scales[] = {
        least_normal() / 64, 1 / least_normal() / 64, 0, 1, sqrt(least_normal()) / 8, 1, 1};
    const matrix a = drawn(m, n, 1, 3), r = drawn(m, n, 1, 3), q = drawn(m, n, 1, 3), tau = drawn(n, 1, 1, 4);
    for (int64_t at = 0; at < m * n; at++) {
        const int64_t i = at % m, j = at / m;
        set(a, i, j, j == 0 && i > 0 ? 0 : (double _Complex)get(r, i, j - (j % 7 == 6)) * scales[j % 7]);
    }
    memcpy(r.data, a.data, (size_t)(m * n) * lad_dtype_bytes(dtype));
    run(LAD_GEQRF, (lad_matrix_args){.m = m, .n = n, .a = columns_of(r), .values = tau.data});
    memcpy(q.data, r.data, (size_t)(m * n) * lad_dtype_bytes(dtype));
    run(LAD_ORGQR, (lad_matrix_args){.m = m, .n = n, .k = n, .a = columns_of(q), .values = tau.data});
    ck_assert_double_le(misfit(q, r, true, a), 30);

    const matrix adjoint = drawn(n, m, 1, 5), identity = drawn(n, n, 0, 5);
    for (int64_t at = 0; at < m * n; at++)
        set(adjoint, at / m, at % m, conj((double _Complex)get(q, at % m, at / m)));
    for (int64_t i = 0; i < n; i++)
        set(identity, i, i, 1);
    ck_assert_double_le(misfit(adjoint, q, false, identity), 30);
    free(a.data), free(r.data), free(q.data), free(tau.data), free(adjoint.data), free(identity.data);
    close_turn();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tiles");
    TCase *tests = tcase_create("tiles");
    tcase_add_loop_test(tests, primitives_keep_the_contract_at_the_edges_of_blocks, 0, TURNS);
    tcase_add_loop_test(tests, a_product_is_added_to_c, 0, 3 * TURNS);
    tcase_add_loop_test(tests, a_matrix_times_its_adjoint_is_exactly_hermitian, 0, TURNS);
    tcase_add_loop_test(tests, reflectors_take_columns_of_any_size, 0, TURNS);
    suite_add_tcase(suite, tests);
    return suite;
}
