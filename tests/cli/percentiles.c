#include "client/cli/bench_tally.h"
#include "tests/support/check_main.h"

#include <math.h>

static const double no_phases[CLI_PHASES];

START_TEST(percentiles_are_those_of_the_sorted_latencies)
{
    static const int64_t steps_ns[] = {1, 37, 1000003, INT64_C(1) << 50};
    static cli_timings timings;
    timings = (cli_timings){0};
    for (int64_t i = 0; i < 2000; i++)
        cli_timings_add(&timings, (i * 7 % 2000 + 1) * steps_ns[_i], no_phases);
    ck_assert_int_eq(cli_timings_percentile(&timings, 0), steps_ns[_i]);
    ck_assert_int_eq(cli_timings_percentile(&timings, 1000), 2000 * steps_ns[_i]);
    for (int per_mille = 1; per_mille < 1000; per_mille++) {
        const double exact = 2.0 * per_mille * (double)steps_ns[_i];
        ck_assert_double_le(fabs((double)cli_timings_percentile(&timings, per_mille) - exact), 0.004 * exact);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("percentiles");
    TCase *cases = tcase_create("percentiles");
    tcase_add_loop_test(cases, percentiles_are_those_of_the_sorted_latencies, 0, 4);
    suite_add_tcase(suite, cases);
    return suite;
}
