/* The conformance suite: every op, through the client library, against one private daemon. */
#include "tests/conformance/harness/runner.h"
#include "tests/conformance/harness/target.h"
#include "tests/conformance/harness/verdict.h"
#include "tests/conformance/ops/subjects.h"

#include <check.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SKIPPED 77

static const subject **subjects;
static int subject_count;

static double lap_seconds(void)
{
    static struct timespec before;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double seconds =
        (double)(now.tv_sec - before.tv_sec) + 1e-9 * (double)(now.tv_nsec - before.tv_nsec);
    before = now;
    return seconds;
}

/* A line for each test as it ends tells a slow run from one that hangs. */
static void require_passed(const subject *about)
{
    printf("%-18s %-14s %5d cases %6.2f s\n", about->op, test_title(), test_cases(), lap_seconds());
    ck_assert_int_gt(test_cases(), 0);
    ck_assert_msg(test_failures() == 0, "%s: %d of %d cases failed", about->op, test_failures(),
                  test_cases());
}

START_TEST(answers_are_right)
{
    test_begin(subjects[_i], subjects[_i]->traits & SPECIAL ? "special cases" : "answers");
    run_extents();
    require_passed(subjects[_i]);
}
END_TEST

START_TEST(a_bad_matrix_fails_alone)
{
    test_begin(subjects[_i], "faults");
    run_faults(subjects[_i]);
    require_passed(subjects[_i]);
}
END_TEST

static bool is_rejected(const trial *t, value *element, value altered)
{
    trial again = *t;
    const value original = *element;
    *element = altered;
    judge_answer(&again);
    *element = original;
    return again.complaint_kind;
}

/* Every element of every result and receipt in turn is made NaN, and then a little wrong. */
static void require_sharp_judges(trial *t)
{
    for (int i = 0; i < t->output_count + REPORT_COUNT; i++) {
        const bool is_output = i < t->output_count;
        const array x = is_output ? t->outputs[i].got : t->reports[i - t->output_count];
        for (value *element = x.at; x.at && element < x.at + x.count; element++) {
            if (!isfinite(modulus(*element)))
                continue;
            const double nudge = !is_output ? 1e4 : is_floating(x.dtype) ? sqrt(epsilon(x.dtype)) : 1;
            require(t, is_rejected(t, element, NAN), "NaN in result %d is accepted", i);
            require(t, is_rejected(t, element, *element + nudge * (1 + modulus(*element))),
                    "a wrong element %d of result %d is accepted", (int)(element - x.at), i);
        }
    }
}

START_TEST(wrong_answers_are_rejected)
{
    const subject *about = subjects[_i];
    test_begin(about, "judges");
    for (const extent *shapes = about->extents; shapes->weight == CROSSED; shapes++)
        for (int i = 0; i < (target.scale == QUICK ? 1 : 6) && subject_takes(about, shapes); i++) {
            const lad_dtype wanted = i % 2 && about->dtypes & BIT(LAD_C128) ? LAD_C128 : LAD_F64;
            trial t = trial_begin(shapes, about->dtypes & BIT(wanted) ? wanted : some_dtype(), NULL, true);
            trial_play(&t);
            if (!t.complaint_kind)
                require_sharp_judges(&t);
            trial_end(&t);
        }
    require_passed(about);
}
END_TEST

START_TEST(every_op_has_cases)
{
    ck_assert_ptr_nonnull(target.conn);
    const lad_value *ops = lad_value_find(lad_conn_hello(target.conn), "ops");
    ck_assert_uint_gt(lad_value_count(ops), 0);
    for (size_t i = 0; i < lad_value_count(ops); i++) {
        const char *op = lad_value_string(lad_value_at(ops, i));
        bool covered = false;
        for (int j = 0; j < subject_count; j++)
            covered |= strcmp(subjects[j]->op, op) == 0;
        ck_assert_msg(covered, "the daemon offers %s, for which there are no cases", op);
    }
}
END_TEST

static void add_subject(Suite *suite, const subject *about)
{
    subjects = reallocarray(subjects, (size_t)subject_count + 1, sizeof(const subject *));
    if (!subjects)
        abort();
    const int index = subject_count++;
    subjects[index] = about;
    TCase *tests = tcase_create(about->op);
    tcase_add_loop_test(tests, answers_are_right, index, index + 1);
    if (!(about->traits & SPECIAL)) {
        tcase_add_loop_test(tests, wrong_answers_are_rejected, index, index + 1);
        if (about->traits & (FACTORIZES | SOLVES))
            tcase_add_loop_test(tests, a_bad_matrix_fails_alone, index, index + 1);
    }
    suite_add_tcase(suite, tests);
}

static Suite *conformance_suite(void)
{
    static const subject *const tables[] = {elementwise_subjects,   shaping_subjects,   filling_subjects,
                                            sparse_subjects,        product_subjects,   exponential_subjects,
                                            factorization_subjects, solver_subjects,    lstsq_subjects,
                                            schur_subjects,         spectral_subjects,  pair_subjects,
                                            iteration_subjects,     reduction_subjects, expression_subjects,
                                            ordering_subjects,      indexing_subjects,  NULL};
    Suite *suite = suite_create("conformance");
    TCase *coverage = tcase_create("coverage");
    tcase_add_test(coverage, every_op_has_cases);
    suite_add_tcase(suite, coverage);
    for (const subject *const *table = tables; *table; table++)
        for (const subject *about = *table; about->op; about++)
            add_subject(suite, about);
    return suite;
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const target_state state = target_open();
    if (state == TARGET_ABSENT)
        puts("conformance: skipped, as this machine has no GPU");
    if (state != TARGET_READY)
        return state == TARGET_ABSENT ? SKIPPED : EXIT_FAILURE;

    /* The tests share the daemon and the counts. The connection's time-out catches a hang. */
    SRunner *runner = srunner_create(conformance_suite());
    srunner_set_fork_status(runner, CK_NOFORK);
    lap_seconds();
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    const bool stopped = target_close();
    print_summary();
    return passed && stopped ? EXIT_SUCCESS : EXIT_FAILURE;
}
