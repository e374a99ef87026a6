/* Who is charged for a GPU's time, on a clock of the test's own. */
#include "daemon/core/jobs/gpu_time.h"
#include "tests/support/check_main.h"

#include <stdbool.h>

typedef struct slice {
    bool is_long;
    uint64_t begins, ends, estimate, charged;
} slice;

static const slice scenes[][3] = {
    /* Alone, whatever the estimate. */
    {{false, 1, 11, 99, 10}, {true, 20, 50, 1, 30}, {false, 60, 61, 0, 1}},
    /* One behind the other. */
    {{true, 1, 41, 40, 40}, {true, 2, 81, 99, 40}, {false, 90, 91, 0, 1}},
    /* Short ones pass a long one, which does not pay for them. They do not pay for their wait. */
    {{true, 1, 91, 85, 85}, {false, 10, 30, 2, 2}, {false, 40, 43, 9, 3}},
    /* A short one that came first, and then had to wait for all of a long one. */
    {{false, 1, 84, 2, 4}, {true, 2, 81, 79, 79}, {false, 90, 91, 0, 1}},
    /* Those that pass cannot take more time than there was. */
    {{false, 1, 13, 12, 1}, {false, 2, 11, 9, 9}, {false, 3, 12, 9, 2}},
};

START_TEST(each_moment_is_charged_once_to_who_could_run)
{
    const slice *slices = scenes[_i];
    lad_gpu_time time;
    lad_gpu_charge charges[3];
    lad_gpu_time_init(&time);
    for (uint64_t now = 1; now < 100; now++) {
        for (int s = 0; s < 3; s++) {
            if (slices[s].begins == now)
                lad_gpu_time_begin(&time, &charges[s], &slices[s], slices[s].is_long, now);
            if (slices[s].ends == now)
                lad_gpu_time_end(&time, &charges[s], slices[s].estimate, now - slices[s].begins, now);
        }
    }
    for (int s = 0; s < 3; s++)
        ck_assert_uint_eq(charges[s].ns, slices[s].charged);
    ck_assert_int_eq(charges[0].crowded, _i > 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("a GPU's time");
    TCase *tests = tcase_create("charges");
    tcase_add_loop_test(tests, each_moment_is_charged_once_to_who_could_run, 0,
                        sizeof scenes / sizeof *scenes);
    suite_add_tcase(suite, tests);
    return suite;
}
