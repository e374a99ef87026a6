/* Which calls the drop-in library sends, on made-up machines and with a made-up clock. */
#include "client/blas/estimate.h"

#include <check.h>

#define SECOND UINT64_C(1000000000)

static const lad_blas_route ten_gigabit = {2e5, 1.1}, gigabit = {3e5, 0.11}, far_away = {3e7, 0.005};

static lad_blas_work work_of(lad_blas_kind kind, lad_dtype dtype, double n)
{
    const bool factors = kind != LAD_BLAS_GEMM && kind != LAD_BLAS_TRSM;
    return (lad_blas_work){kind, dtype, factors ? n : 0, n * n * n};
}

static double bytes_of(double n)
{
    return 3 * n * n * sizeof(double);
}

/* To a daemon that says 100 us, 20 us for each column of a factorization, and 5 Tflop/s. */
static double remote_ns(const lad_blas_work *work, double n, lad_blas_route route)
{
    return lad_blas_route_ns(route, bytes_of(n)) + 1e5 + 2e4 * work->order + lad_blas_flops(work) / 5000;
}

static bool sends(lad_blas_kind kind, double n, lad_blas_route route, uint64_t now_ns)
{
    const lad_blas_work work = work_of(kind, LAD_F64, n);
    return lad_blas_is_quicker(&work, remote_ns(&work, n, route), now_ns);
}

static void on_a_laptop(void)
{
    lad_blas_assume_library(35, 4);
}

START_TEST(the_reference_library_gains_nothing_from_threads)
{
    const lad_blas_work work = work_of(_i, LAD_F64, 1000);
    for (int tuned = 0; tuned < 2; tuned++) {
        lad_blas_assume_library(tuned ? 12 : 2, 1);
        const double alone_ns = lad_blas_local_ns(&work, 0);
        lad_blas_assume_library(tuned ? 12 : 2, 8);
        ck_assert_int_eq(lad_blas_library_is_tuned(), tuned);
        ck_assert_int_eq(lad_blas_local_ns(&work, 0) < alone_ns, tuned);
    }
}
END_TEST

START_TEST(a_call_of_under_a_millisecond_stays_whatever_the_daemon)
{
    for (int n = 16; n <= 2048; n *= 2) {
        const lad_blas_work work = work_of(_i, LAD_F64, n);
        ck_assert_int_eq(lad_blas_is_quicker(&work, 0, 0), lad_blas_local_ns(&work, 0) > 1e6);
    }
}
END_TEST

START_TEST(a_gpu_near_by_gets_the_big_calls_and_not_the_small)
{
    ck_assert(sends(_i, 6000, LAD_BLAS_SAME_BOX, 0));
    ck_assert(sends(_i, 16000, ten_gigabit, 0));
    ck_assert(!sends(_i, 100, LAD_BLAS_SAME_BOX, 0));
    ck_assert(!sends(_i, 6000, far_away, 0));
}
END_TEST

START_TEST(transfer_and_shape_count)
{
    ck_assert(sends(LAD_BLAS_GEMM, 4000, ten_gigabit, 0));
    ck_assert(!sends(LAD_BLAS_GEMM, 4000, gigabit, 0));
    /* As many flops, for far more bytes. */
    const double rows = 1e9, columns = 8;
    const lad_blas_work thin = {LAD_BLAS_GEMM, LAD_F64, 0, rows * columns * columns};
    ck_assert(!lad_blas_is_quicker(
        &thin, lad_blas_route_ns(LAD_BLAS_SAME_BOX, 2 * rows * columns * sizeof(double)), 0));
}
END_TEST

START_TEST(a_slow_daemon_loses_its_calls_for_a_while)
{
    const lad_blas_work work = work_of(LAD_BLAS_GEMM, LAD_F64, 4000);
    for (int i = 0; i < 2; i++)
        lad_blas_learn_remote(&work, remote_ns(&work, 4000, ten_gigabit), 3.0 * SECOND, 0);
    ck_assert(!sends(LAD_BLAS_GEMM, 4000, ten_gigabit, 60 * SECOND));
    ck_assert(sends(LAD_BLAS_GEMM, 16000, ten_gigabit, 60 * SECOND));
    ck_assert(sends(LAD_BLAS_GEMM, 4000, ten_gigabit, 600 * SECOND));
}
END_TEST

START_TEST(a_slow_library_gives_its_calls_away)
{
    const lad_blas_work work = work_of(LAD_BLAS_GEMM, LAD_F64, 4000);
    for (int i = 0; i < 8; i++)
        lad_blas_learn_local(&work, 10.0 * SECOND, 0);
    ck_assert_double_eq_tol(lad_blas_local_ns(&work, 0), 10.0 * SECOND, 0.2 * SECOND);
    ck_assert(sends(LAD_BLAS_GEMM, 4000, gigabit, 0));
}
END_TEST

START_TEST(the_shortcut_for_small_calls_holds_back_none_with_enough_flops)
{
    const lad_blas_work work = work_of(_i, LAD_C128, 3);
    ck_assert_double_gt(lad_blas_flops(&work), 0);
    ck_assert_double_le(lad_blas_flops(&work), LAD_BLAS_MOST_FLOPS_PER_VOLUME * work.volume);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("decision");
    tcase_add_checked_fixture(cases, on_a_laptop, NULL);
    const TTest *for_each_kind[] = {the_reference_library_gains_nothing_from_threads,
                                    a_call_of_under_a_millisecond_stays_whatever_the_daemon,
                                    a_gpu_near_by_gets_the_big_calls_and_not_the_small,
                                    the_shortcut_for_small_calls_holds_back_none_with_enough_flops};
    for (size_t i = 0; i < sizeof for_each_kind / sizeof(const TTest *); i++)
        tcase_add_loop_test(cases, for_each_kind[i], 0, LAD_BLAS_KIND_COUNT);
    tcase_add_test(cases, transfer_and_shape_count);
    tcase_add_test(cases, a_slow_daemon_loses_its_calls_for_a_while);
    tcase_add_test(cases, a_slow_library_gives_its_calls_away);
    Suite *suite = suite_create("blas_estimate");
    suite_add_tcase(suite, cases);
    return suite;
}
