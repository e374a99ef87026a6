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

static const lad_routine *named(const char *name)
{
    const lad_routine *routine = cpu.backend->routines;
    while (strcmp(routine->name, name) != 0)
        routine++;
    return routine;
}

static void try(const char *name, lad_trial_plan plan)
{
    const lad_routine *routine = named(name);
    ck_assert_int_eq(
        lad_trials_run(cpu.backend, cpu.context, routine, dtype, plan, fail_trial, (void *)routine), LAD_OK);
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
    try("gemm", (lad_trial_plan){1, 49, 523, 41, 2, 0});
    /* In bands, of which the last is short. */
    if (_i % 3 == 0)
        try("potrf", (lad_trial_plan){3, 293, 293, 1, 1, (uint64_t)_i + 1});
    /* One side, in halves. */
    try("trsm", (lad_trial_plan){1, 203, 1, 1, 8, (uint64_t)_i + 1});
    try("trsm", (lad_trial_plan){1, 1, 197, 1, 4, (uint64_t)_i + 1});
    try("trsm", (lad_trial_plan){1, 195, 2, 1, 4, (uint64_t)_i + 1});
    close_turn();
}
END_TEST

START_TEST(fused_primitives_keep_the_contract_at_the_edges_of_blocks)
{
    static const int64_t orders[] = {33, 40, 47, 49}, sides[] = {1, 3, 25, 50};
    open_turn(_i);
    for (size_t i = 0; i < LAD_COUNT_OF(orders); i++) {
        const lad_trial_plan plan = {3, orders[i], orders[i], 1, 1, (uint64_t)(100 * _i) + i + 1};
        try("cholesky.tiles", plan);
        try("lu.tiles", plan);
        try("det.tiles", plan);
        try("solve.tiles", (lad_trial_plan){2, orders[i], sides[i], 1, 12, plan.seed});
    }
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

static matrix identity_of(int64_t order)
{
    const matrix a = drawn(order, order, 0, 1);
    for (int64_t i = 0; i < order; i++)
        set(a, i, i, 1);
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

/* Factors a, and frees it. The bound on the misfits is in roundings. */
static void expect_qr(matrix a, double bound)
{
    const int64_t m = a.rows, n = a.columns;
    const matrix r = drawn(m, n, 1, 3), q = drawn(m, n, 1, 3), tau = drawn(n, 1, 1, 4);
    memcpy(r.data, a.data, (size_t)(m * n) * lad_dtype_bytes(dtype));
    run(LAD_GEQRF, (lad_matrix_args){.m = m, .n = n, .a = columns_of(r), .values = tau.data});
    memcpy(q.data, r.data, (size_t)(m * n) * lad_dtype_bytes(dtype));
    run(LAD_ORGQR, (lad_matrix_args){.m = m, .n = n, .k = n, .a = columns_of(q), .values = tau.data});
    ck_assert_double_le(misfit(q, r, true, a), bound);

    const matrix adjoint = drawn(n, m, 1, 5), identity = identity_of(n);
    for (int64_t at = 0; at < m * n; at++)
        set(adjoint, at / m, at % m, conj((double _Complex)get(q, at % m, at / m)));
    ck_assert_double_le(misfit(adjoint, q, false, identity), bound);
    free(a.data), free(r.data), free(q.data), free(tau.data), free(adjoint.data), free(identity.data);
}

/* Columns that are subnormal, nearly too large, zero, equal to their neighbours, or on the diagonal alone. */
START_TEST(reflectors_take_columns_of_any_size)
{
    open_turn(_i);
    const int64_t m = 41, n = 27;
    const double scales[] = {
        least_normal() / 64, 1 / least_normal() / 64, 0, 1, sqrt(least_normal()) / 8, 1, 1};
    const matrix a = drawn(m, n, 1, 3), x = drawn(m, n, 1, 3);
    for (int64_t at = 0; at < m * n; at++) {
        const int64_t i = at % m, j = at / m;
        set(a, i, j, j == 0 && i > 0 ? 0 : (double _Complex)get(x, i, j - (j % 7 == 6)) * scales[j % 7]);
    }
    expect_qr(a, 30);
    free(x.data);
    close_turn();
}
END_TEST

/* Equal terms round alike, so the error of a sum that takes them in order grows with its length. */
START_TEST(long_constant_columns_give_an_orthogonal_q)
{
    open_turn(_i);
    const int64_t m = 800, n = 25;
    const matrix a = drawn(m, n, 0, 1);
    for (int64_t at = 0; at < m * n; at++)
        set(a, at % m, at / m, 0.1);
    expect_qr(a, (double)m);
    close_turn();
}
END_TEST

/* x = a^-1 b, or the inverse if b has no data. Gives the info. */
static int32_t solve_from(lad_backend_context *context, lad_system system, matrix a, lad_packed b, matrix x)
{
    int32_t info = INT32_MIN;
    const lad_fused_args args = {.count = 1,
                                 .m = a.rows,
                                 .n = x.columns,
                                 .a = {a.data, a.rows * a.rows},
                                 .b = b,
                                 .out = {x.data, x.rows * x.columns},
                                 .info = &info,
                                 .alpha = 1,
                                 .system = system};
    lad_call call = {LAD_FUSED_SOLVE, dtype, .fused = &args};
    const lad_routine *routine = named("solve.tiles");
    ck_assert(routine->accepts(&call) &&
              routine->workspace(context, &call, &call.workspace_bytes, NULL) == LAD_OK);
    call.workspace = memset(aligned_alloc(LAD_ALIGNMENT, call.workspace_bytes), 0xff, call.workspace_bytes);
    ck_assert_int_eq(routine->run(context, &call, NULL), LAD_OK);
    free(call.workspace);
    return info;
}

static int32_t solve(lad_backend_context *context, lad_system system, matrix a, matrix b, matrix x)
{
    return solve_from(context, system, a, (lad_packed){b.data, x.rows * x.columns, false}, x);
}

static bool is_hermitian(matrix a)
{
    for (int64_t at = 0; at < a.rows * a.rows; at++)
        if (get(a, at % a.rows, at / a.rows) != conjl(get(a, at / a.rows, at % a.rows)))
            return false;
    return true;
}

START_TEST(a_matrix_times_its_adjoint_is_exactly_hermitian_and_so_is_the_inverse_of_that)
{
    open_turn(_i);
    const int64_t n = 53, k = 91;
    const matrix a = drawn(k, n, 1.1, 1), c = drawn(n, n, 1, 2), inverse = drawn(n, n, 1, 3),
                 identity = identity_of(n);
    run(LAD_GEMM, (lad_matrix_args){.m = n,
                                    .n = n,
                                    .k = k,
                                    .a = columns_of(a),
                                    .b = columns_of(a),
                                    .c = columns_of(c),
                                    .alpha = {1},
                                    .trans_a = LAD_TRANS_C});
    ck_assert(is_hermitian(c));
    ck_assert_int_eq(solve(cpu.context, LAD_SYSTEM_POSITIVE, c, (matrix){0}, inverse), 0);
    ck_assert(is_hermitian(inverse));
    ck_assert_double_le(misfit(c, inverse, false, identity), 30);
    free(a.data), free(c.data), free(inverse.data), free(identity.data);
    close_turn();
}
END_TEST

typedef enum hazard {
    TINY,
    LARGE,
    SUBNORMAL,
    OVERFLOWING_SUMS,
    GROWING,
    SMALL_ROW,
    CANCELLING,
    LOST_ROW,
    ZERO_ROW,
    OVERFLOWING_SOLUTION,
    NAN_IN_B,
    HAZARDS
} hazard;

/* Of the matrix with that hazard, given a random number of up to 1. */
static double _Complex entry_with(hazard kind, int64_t n, int64_t i, int64_t j, double _Complex x)
{
    const double epsilon = lad_epsilon(dtype), least = least_normal();
    const double _Complex dominant = x + (i == j ? (double)n : 0);
    switch (kind) {
    case TINY:
    case OVERFLOWING_SOLUTION:
        return dominant * least * 64;
    case LARGE:
        return dominant / 1024 / least;
    case SUBNORMAL:
        return dominant * least / 1024;
    case OVERFLOWING_SUMS:
        return x / least;
    case GROWING:
        return i == j || j == n - 1 ? 1 : i > j ? -1 : 0;
    case SMALL_ROW: /* it takes a multiple of a large row, for an entry that is as large as its others */
        return i == 0 ? (j == 0 ? 1 : x / epsilon) : j == 0 ? 0.5 * (i == n - 1) : dominant;
    case CANCELLING: /* the same, but the next multiple takes the first away again */
        return i < 2 ? (j < 2 ? i == j : 1 / epsilon) : j < 2 ? (i == n - 1 ? 0.5 - (double)j : 0) : dominant;
    case LOST_ROW:
        return dominant * (i == 5 ? sqrt(least) / 64 : 64 / sqrt(least));
    case ZERO_ROW:
        return i == 5 ? 0 : dominant;
    default:
        return dominant;
    }
}

START_TEST(a_system_is_retried_if_and_only_if_its_factors_may_be_poor)
{
    open_turn(_i);
    const int64_t n = 37;
    for (hazard kind = 0; kind < HAZARDS; kind++) {
        const matrix a = drawn(n, n, 1, 6), x = drawn(n, 2, 1, 7);
        const matrix b = drawn(n, 2,
                               kind == TINY                   ? least_normal() * 4096
                               : kind == OVERFLOWING_SOLUTION ? 1e7
                                                              : 1e6,
                               8);
        for (int64_t at = 0; at < n * n; at++)
            set(a, at % n, at / n,
                entry_with(kind, n, at % n, at / n, (double _Complex)get(a, at % n, at / n)));
        if (kind == NAN_IN_B)
            set(b, 3, 1, NAN);
        const int32_t due = kind == ZERO_ROW                    ? (int32_t)n
                            : kind <= LARGE || kind == NAN_IN_B ? 0
                                                                : LAD_INFO_RETRY;
        const int32_t info = solve(cpu.context, LAD_SYSTEM_GENERAL, a, b, x);
        ck_assert_msg(info == due, "hazard %d has info %d", kind, info);
        if (due == 0)
            ck_assert_double_le(misfit(a, x, false, (matrix){n, kind == NAN_IN_B ? 1 : 2, b.data}), 30);
        free(a.data), free(b.data), free(x.data);
    }
    close_turn();
}
END_TEST

/* Large enough for threads to share its LU and its strips, and for updates in two passes. */
START_TEST(an_inverse_has_the_same_bits_on_any_number_of_threads)
{
    open_turn(_i);
    subject alone = subject_open(&lad_cpu_backend, 1);
    const int64_t n = 301;
    const matrix a = drawn(n, n, 1, 9), shared = drawn(n, n, 0, 1), own = drawn(n, n, 0, 1),
                 unit = drawn(n, 1, 0, 1);
    ck_assert_int_eq(solve(cpu.context, LAD_SYSTEM_GENERAL, a, (matrix){0}, shared), 0);
    ck_assert_int_eq(solve(alone.context, LAD_SYSTEM_GENERAL, a, (matrix){0}, own), 0);
    ck_assert_int_eq(memcmp(shared.data, own.data, (size_t)(n * n) * lad_dtype_bytes(dtype)), 0);
    set(unit, 0, 0, 1);
    ck_assert_double_le(misfit(a, shared, false, unit), 30 * (double)n);
    ck_assert_int_eq(solve(cpu.context, LAD_SYSTEM_GENERAL, a, unit, (matrix){n, 1, own.data}), 0);
    ck_assert_double_le(misfit(a, own, false, unit), 30 * (double)n);
    free(a.data), free(shared.data), free(own.data), free(unit.data);
    subject_close(&alone);
    close_turn();
}
END_TEST

START_TEST(a_solution_may_overwrite_a_b_that_lies_the_other_way)
{
    open_turn(_i);
    const int64_t n = 53;
    const matrix a = identity_of(n), x = drawn(n, n, 1, 1), before = drawn(n, n, 1, 1);
    ck_assert_int_eq(solve_from(cpu.context, LAD_SYSTEM_GENERAL, a, (lad_packed){x.data, n * n, true}, x), 0);
    int64_t wrong = 0;
    for (int64_t at = 0; at < n * n; at++)
        wrong += get(x, at % n, at / n) != get(before, at / n, at % n);
    ck_assert_int_eq(wrong, 0);
    free(a.data), free(x.data), free(before.data);
    close_turn();
}
END_TEST

static int pauses;

static void count_pause(lad_pause *pause)
{
    (void)pause;
    pauses++;
}

/* At least one for each band of 96 rows, or each vector of columns. */
START_TEST(a_factorization_has_pause_points)
{
    open_turn(_i);
    subject alone = subject_open(&lad_cpu_backend, 1);
    const int64_t n = 290;
    const matrix a = identity_of(n), x = drawn(n, 1, 1, 1);
    lad_pause pause = {.is_wanted = true, .suspend = count_pause};
    lad_thread_pause = &pause;
    pauses = 0;
    ck_assert_int_eq(solve(alone.context, LAD_SYSTEM_POSITIVE, a, x, x), 0);
    const int in_cholesky = pauses;
    ck_assert_int_eq(solve(alone.context, LAD_SYSTEM_GENERAL, a, x, x), 0);
    const int in_lu = pauses - in_cholesky;
    const lad_matrix_args args = {.count = 1, .m = n, .n = n, .a = columns_of(a), .values = x.data};
    ck_assert_int_eq(subject_call(alone.context, (lad_call){LAD_GEQRF, dtype, .matrix = &args}, NULL),
                     LAD_OK);
    lad_thread_pause = NULL;
    ck_assert_int_gt(in_cholesky, 4);
    ck_assert_int_ge(in_lu, n / 16);
    ck_assert_int_ge(pauses - in_lu - in_cholesky, n / 16);
    free(a.data), free(x.data);
    subject_close(&alone);
    close_turn();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tiles");
    TCase *tests = tcase_create("tiles");
    tcase_add_loop_test(tests, primitives_keep_the_contract_at_the_edges_of_blocks, 0, TURNS);
    tcase_add_loop_test(tests, a_product_is_added_to_c, 0, 3 * TURNS);
    tcase_add_loop_test(tests, a_matrix_times_its_adjoint_is_exactly_hermitian_and_so_is_the_inverse_of_that,
                        0, TURNS);
    tcase_add_loop_test(tests, reflectors_take_columns_of_any_size, 0, TURNS);
    tcase_add_loop_test(tests, long_constant_columns_give_an_orthogonal_q, 0, TURNS);
    tcase_add_loop_test(tests, fused_primitives_keep_the_contract_at_the_edges_of_blocks, 0, TURNS);
    tcase_add_loop_test(tests, a_system_is_retried_if_and_only_if_its_factors_may_be_poor, 0, TURNS);
    tcase_add_loop_test(tests, an_inverse_has_the_same_bits_on_any_number_of_threads, 0, TURNS);
    tcase_add_loop_test(tests, a_factorization_has_pause_points, 0, TURNS);
    tcase_add_loop_test(tests, a_solution_may_overwrite_a_b_that_lies_the_other_way, 0, TURNS);
    suite_add_tcase(suite, tests);
    return suite;
}
