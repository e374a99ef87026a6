/* Correcting the figures, on made-up times and a made-up clock. */
#include "daemon/engine/cost/corrections.h"

#include "tests/support/check_main.h"

#define KEY ((lad_correction_key){&known, 7})
#define SECOND UINT64_C(1000000000)

static lad_corrections known;
static uint64_t now_ns = SECOND;

/* Jobs that were expected to take a millisecond. */
static void note(int count, double ratio)
{
    for (int i = 0; i < count; i++)
        lad_corrections_note(&known, KEY, 1e6, ratio * 1e6, now_ns);
}

static double factor(void)
{
    return lad_corrections_factor(&known, KEY, now_ns);
}

START_TEST(steady_times_correct_their_own_kind_within_bounds)
{
    static const double ratios[][2] = {{8, 8}, {0.25, 0.25}, {1e4, 32}, {1e-4, 1.0 / 32}};
    note(5, ratios[_i][0]);
    ck_assert_double_eq_tol(factor(), ratios[_i][1], 1e-4);
    int corrected = 0;
    for (uint32_t kind = 1; kind < 1 << 16; kind++)
        corrected += lad_corrections_factor(&known, (lad_correction_key){&known, kind}, now_ns) != 1;
    static const char other_users[1 << 16];
    for (size_t i = 0; i < sizeof other_users; i++)
        corrected += lad_corrections_factor(&known, (lad_correction_key){&other_users[i], 7}, now_ns) != 1;
    ck_assert_int_eq(corrected, 1);
}
END_TEST

START_TEST(outliers_change_nothing)
{
    note(4, 1000); /* the first call of each worker */
    ck_assert_double_eq(factor(), 1);
    note(7, 2);
    note(2, 1000);
    note(2, 0.001);
    ck_assert_double_eq_tol(factor(), 2, 1e-4);
}
END_TEST

START_TEST(a_device_that_lost_its_work_is_tried_again_and_recovers)
{
    note(100, 30);
    now_ns += 600 * SECOND;
    ck_assert_double_lt(factor(), 1.01);
    for (int i = 0; i < 7; i++) {
        note(1, 1.1);
        ck_assert_double_lt(factor(), 1.11);
    }
}
END_TEST

START_TEST(one_try_shows_that_a_device_is_still_slow)
{
    note(7, 16);
    now_ns += 600 * SECOND;
    note(1, 16);
    ck_assert_double_eq_tol(factor(), 16, 1e-4);
}
END_TEST

START_TEST(what_long_jobs_showed_outlasts_the_next_one)
{
    for (int i = 0; i < 5; i++)
        lad_corrections_note(&known, KEY, 1e11, 8e11, now_ns);
    now_ns += 800 * SECOND;
    ck_assert_double_gt(factor(), 7.5);
}
END_TEST

static void forget(void)
{
    known = (lad_corrections){0};
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("corrections");
    TCase *cases = tcase_create("corrections");
    tcase_add_checked_fixture(cases, forget, NULL);
    tcase_add_loop_test(cases, steady_times_correct_their_own_kind_within_bounds, 0, 4);
    tcase_add_test(cases, outliers_change_nothing);
    tcase_add_test(cases, a_device_that_lost_its_work_is_tried_again_and_recovers);
    tcase_add_test(cases, one_try_shows_that_a_device_is_still_slow);
    tcase_add_test(cases, what_long_jobs_showed_outlasts_the_next_one);
    suite_add_tcase(suite, cases);
    return suite;
}
