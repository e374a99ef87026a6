/* The self-test passes what is right, and switches off exactly what is not. */
#include "backends/selftest/selftest.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

typedef lad_status runner(lad_backend_context *context, const lad_call *call, lad_error *err);

/* The CPU's table, for a test to spoil, and what the self-test made of it. */
static lad_routine *routines;
static uint32_t *switched_off;
static int passes, failures;
static lad_error last_failure, outcome;

static lad_routine *routine_of(lad_primitive primitive)
{
    return &routines[subject_routine(&lad_cpu_backend, primitive) - lad_cpu_backend.routines];
}

static void copy_table(void)
{
    free(routines);
    free(switched_off);
    routines = calloc(lad_cpu_backend.routine_count, sizeof *routines);
    switched_off = calloc(lad_cpu_backend.routine_count, sizeof *switched_off);
    memcpy(routines, lad_cpu_backend.routines, lad_cpu_backend.routine_count * sizeof *routines);
    passes = failures = 0;
}

static void hear(void *user, const lad_routine *routine, lad_dtype dtype, const lad_error *failure)
{
    ck_assert_ptr_eq(user, routines);
    ck_assert(lad_dtype_in(dtype, routine->dtypes));
    ++*(failure ? &failures : &passes);
    if (failure)
        last_failure = *failure;
}

static lad_status run_selftest(void)
{
    lad_backend backend = lad_cpu_backend;
    backend.routines = routines;
    subject s = subject_open(&backend, 1);
    const lad_status status = lad_selftest_run(&backend, s.context, switched_off, hear, routines, &outcome);
    subject_close(&s);
    return status;
}

static void assert_only_off(lad_primitive primitive, uint32_t dtypes, const char *words)
{
    ck_assert_int_eq(run_selftest(), LAD_OK);
    int expected = 0;
    for (size_t i = 0; i < lad_cpu_backend.routine_count; i++) {
        const uint32_t due = routines[i].primitive == primitive ? dtypes : 0;
        ck_assert_uint_eq(switched_off[i], due);
        expected += __builtin_popcount(due);
    }
    ck_assert_int_eq(failures, expected);
    ck_assert_msg(strstr(last_failure.message, words), "%s", last_failure.message);
}

static lad_status run_truly(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    return subject_routine(&lad_cpu_backend, call->primitive)->run(context, call, err);
}

START_TEST(the_cpu_passes_in_every_dtype)
{
    assert_only_off(LAD_GEMM, 0, "");
    int expected = 0;
    for (size_t i = 0; i < lad_cpu_backend.routine_count; i++)
        expected += __builtin_popcount(routines[i].dtypes);
    ck_assert_int_eq(passes, expected);
}
END_TEST

static lad_status do_nothing(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    (void)context, (void)call, (void)err;
    return LAD_OK;
}

/* A lone matrix can hide a wrong stride. */
static lad_status do_first_matrix(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    if (call->primitive >= LAD_MAP)
        return LAD_OK;
    lad_matrix_args args = *call->matrix;
    lad_call first = *call;
    args.count = 1;
    first.matrix = &args;
    return run_truly(context, &first, err);
}

START_TEST(no_routine_passes_with_its_work_undone)
{
    for (size_t i = 0; i < lad_cpu_backend.routine_count; i++)
        routines[i].run = _i ? do_first_matrix : do_nothing;
    ck_assert_int_eq(run_selftest(), LAD_OK);
    for (size_t i = 0; i < lad_cpu_backend.routine_count; i++)
        ck_assert_msg(switched_off[i] == routines[i].dtypes, "%s passed", routines[i].name);
}
END_TEST

static lad_status conjugate_an_upper_factor(lad_backend_context *context, const lad_call *call,
                                            lad_error *err)
{
    LAD_TRY(run_truly(context, call, err));
    const lad_matrix_args *args = call->matrix;
    if (call->dtype == LAD_C64 && args->part == LAD_PART_UPPER) {
        float _Complex *entry =
            (float _Complex *)args->a.data + (args->count - 1) * args->a.stride + args->a.ld;
        *entry = conjf(*entry);
    }
    return LAD_OK;
}

START_TEST(one_wrong_entry_switches_off_one_dtype)
{
    routine_of(LAD_POTRF)->run = conjugate_an_upper_factor;
    assert_only_off(LAD_POTRF, LAD_DTYPE_BIT(LAD_C64), "upper 1: a[");
}
END_TEST

/* Where the answer is not unique, only a residual can tell. */
static lad_status lose_digits(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    LAD_TRY(run_truly(context, call, err));
    const lad_matrix_args *args = call->matrix;
    const lad_matrices result =
        call->primitive == LAD_GEEV || call->primitive == LAD_GESVD ? args->b : args->a;
    if (call->dtype == LAD_C128 && result.data)
        ((double _Complex *)result.data)[(args->count - 1) * result.stride + 1] += 1e-10;
    return LAD_OK;
}

static const lad_primitive judged_by_residual[] = {LAD_GETRF, LAD_GEQRF, LAD_SYEVD, LAD_GEEV, LAD_GESVD};

START_TEST(a_large_residual_fails)
{
    for (size_t i = 0; i < lad_cpu_backend.routine_count; i++)
        if (routines[i].primitive == judged_by_residual[_i])
            routines[i].run = lose_digits;
    assert_only_off(judged_by_residual[_i], LAD_DTYPE_BIT(LAD_C128), "is off by");
}
END_TEST

static lad_status lose_digits_if_fast(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    lad_matrix_args args = *call->matrix;
    args.alpha[0] *= args.fast ? 1 + 1e-5 : 1;
    lad_call inexact = *call;
    inexact.matrix = &args;
    return run_truly(context, &inexact, err);
}

START_TEST(a_fast_product_may_lose_digits_only_below_double_precision)
{
    routine_of(LAD_GEMM)->run = lose_digits_if_fast;
    assert_only_off(LAD_GEMM, LAD_DTYPE_BIT(LAD_F64) | LAD_DTYPE_BIT(LAD_C128), "fast 3");
}
END_TEST

static lad_status write_before_b(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    ((char *)call->matrix->b.data)[-1] = 0;
    return run_truly(context, call, err);
}

static lad_status write_past_workspace(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    ((char *)call->workspace)[call->workspace_bytes] = 0;
    return run_truly(context, call, err);
}

static lad_status refuse(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    (void)context, (void)call;
    return LAD_FAIL(err, LAD_INTERNAL, "the library refused");
}

static const struct {
    runner *run;
    const char *words;
} faults[] = {{write_before_b, "wrote outside b"},
              {write_past_workspace, "past its workspace"},
              {refuse, "the library refused"}};

START_TEST(a_stray_write_or_a_failed_call_fails)
{
    routine_of(LAD_TRSM)->run = faults[_i].run;
    assert_only_off(LAD_TRSM, LAD_DTYPES_LAPACK, faults[_i].words);
}
END_TEST

static bool never(const lad_call *call)
{
    (void)call;
    return false;
}

static bool large_and_upper(const lad_call *call)
{
    return call->matrix->n >= 32 && call->matrix->part == LAD_PART_UPPER;
}

START_TEST(a_choosy_routine_gets_a_shape_that_it_accepts)
{
    lad_routine *potrf = routine_of(LAD_POTRF);
    potrf->accepts = large_and_upper;
    potrf->prefers = never;
    potrf->run = conjugate_an_upper_factor;
    assert_only_off(LAD_POTRF, LAD_DTYPE_BIT(LAD_C64), "n 32");
}
END_TEST

START_TEST(a_routine_that_accepts_nothing_fails)
{
    routine_of(LAD_SQDIST)->accepts = never;
    assert_only_off(LAD_SQDIST, LAD_DTYPES_REAL, "accepts none");
}
END_TEST

static lad_status lose_device(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    (void)context, (void)call;
    return LAD_FAIL(err, LAD_DEVICE_LOST, "illegal address");
}

START_TEST(a_lost_device_ends_the_test)
{
    routine_of(LAD_GETRF)->run = lose_device;
    ck_assert_int_eq(run_selftest(), LAD_DEVICE_LOST);
    ck_assert_int_eq(failures, 1);
    ck_assert(strstr(outcome.message, "getrf") && strstr(outcome.message, "illegal address"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("selftest");
    TCase *tests = tcase_create("selftest");
    tcase_add_checked_fixture(tests, copy_table, NULL);
    tcase_add_test(tests, the_cpu_passes_in_every_dtype);
    tcase_add_loop_test(tests, no_routine_passes_with_its_work_undone, 0, 2);
    tcase_add_test(tests, one_wrong_entry_switches_off_one_dtype);
    tcase_add_loop_test(tests, a_large_residual_fails, 0, LAD_COUNT_OF(judged_by_residual));
    tcase_add_test(tests, a_fast_product_may_lose_digits_only_below_double_precision);
    tcase_add_loop_test(tests, a_stray_write_or_a_failed_call_fails, 0, LAD_COUNT_OF(faults));
    tcase_add_test(tests, a_choosy_routine_gets_a_shape_that_it_accepts);
    tcase_add_test(tests, a_routine_that_accepts_nothing_fails);
    tcase_add_test(tests, a_lost_device_ends_the_test);
    suite_add_tcase(suite, tests);
    return suite;
}
