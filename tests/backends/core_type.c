/* The restart for a processor that OpenBLAS does not know. This program's OpenBLAS knows none. */
#include "backends/cpu/core_type.h"
#include "tests/support/check_main.h"

#include <cblas.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define RESTARTED "LINALGD_TEST_RESTARTED"
#define RIGHT_KERNELS 42

static char *pretended_core = "Prescott";

char *openblas_get_corename(void)
{
    return pretended_core;
}

/* After the restart, asks the real library. */
__attribute__((constructor)) static void report_if_restarted(void)
{
    const char *wanted = getenv(RESTARTED);
    if (!wanted)
        return;
    char *(*real_corename)(void);
    *(void **)&real_corename = dlsym(RTLD_NEXT, "openblas_get_corename");
    _exit(strcasecmp(real_corename(), wanted) == 0 && !lad_cpu_better_core_type() ? RIGHT_KERNELS : 1);
}

START_TEST(a_fallback_restarts_once_with_better_kernels)
{
    pretended_core = (char *[]){"Prescott", "Barcelona", "Nehalem"}[_i];
    unsetenv(LAD_CORE_TYPE_VARIABLE);
    const char *core_type = lad_cpu_better_core_type();
    ck_assert_ptr_nonnull(core_type);
    setenv(RESTARTED, core_type, 1);
    lad_cpu_restart_with_core_type(core_type, (char *[]){"test_core_type", NULL});
}
END_TEST

START_TEST(the_choice_of_an_administrator_or_of_openblas_stands)
{
    setenv(LAD_CORE_TYPE_VARIABLE, "Prescott", 1);
    ck_assert_ptr_null(lad_cpu_better_core_type());
    unsetenv(LAD_CORE_TYPE_VARIABLE);
    pretended_core = "Zen";
    ck_assert_ptr_null(lad_cpu_better_core_type());
}
END_TEST

#ifdef __x86_64__
START_TEST(rejections_end_even_if_the_library_ignores_the_variable)
{
    pretended_core = "Cooperlake";
    unsetenv(LAD_CORE_TYPE_VARIABLE);
    int restarts = 0;
    for (const char *next; (next = lad_cpu_reject_core_type()); setenv(LAD_CORE_TYPE_VARIABLE, next, 1))
        ck_assert_int_le(++restarts, 5);
    ck_assert_str_eq(getenv(LAD_CORE_TYPE_VARIABLE), "Prescott");
}
END_TEST
#endif

Suite *test_suite(void)
{
    Suite *suite = suite_create("core type");
    TCase *tests = tcase_create("core type");
    tcase_add_test(tests, the_choice_of_an_administrator_or_of_openblas_stands);
#ifdef __x86_64__
    tcase_add_test(tests, rejections_end_even_if_the_library_ignores_the_variable);
    if (__builtin_cpu_supports("avx"))
        tcase_add_loop_exit_test(tests, a_fallback_restarts_once_with_better_kernels, RIGHT_KERNELS, 0, 3);
#endif
    suite_add_tcase(suite, tests);
    return suite;
}
