/* The random matrices of the benchmarks and of calibration. */
#include "protocol/problem.h"

#include "protocol/random.h"
#include "tests/support/check_main.h"

#include <complex.h>

enum { COUNT = 5, N = 4 };

START_TEST(a_plain_recipe_draws_what_the_random_op_does_in_either_layout)
{
    double data[COUNT * N * 3];
    const lad_tensor tensor = {LAD_F64, _i ? LAD_COL_MAJOR : LAD_ROW_MAJOR, 3, {COUNT, N, 3}, data};
    for (int part = 0; part < 7; part++)
        lad_recipe_fill(&(lad_recipe){.seed = 7, .shift = 10}, &tensor, part, 7);
    for (int at = 0; at < COUNT * N * 3; at++) {
        const int matrix = at / (N * 3), i = at / 3 % N, j = at % 3;
        double parts[2];
        lad_draw_uniform(7, (uint64_t)at, 53, parts);
        ck_assert_double_eq(data[_i ? (matrix * 3 + j) * N + i : at], parts[0] + (i == j ? 10 : 0));
    }
}
END_TEST

START_TEST(swapped_rows_leave_one_large_entry_in_each_column)
{
    float data[COUNT][N][N];
    lad_recipe_fill(&(lad_recipe){.radius = 1, .shift = 10, .swaps_rows = true},
                    &(lad_tensor){LAD_F32, LAD_COL_MAJOR, 3, {COUNT, N, N}, data}, 0, 1);
    unsigned seen = 0;
    for (int matrix = 0; matrix < COUNT; matrix++) {
        int below = 0;
        while (below < N && data[matrix][0][below] < 9)
            below++;
        ck_assert(matrix > 0 || below == 1);
        seen |= 1U << below;
        for (int at = 0; at < N * N; at++)
            ck_assert_float_eq_tol(data[matrix][at / N][at % N], at % N == (at / N + below) % N ? 10 : 0, 1);
    }
    ck_assert_int_gt(__builtin_popcount(seen), 1);
}
END_TEST

START_TEST(a_solve_gets_a_dominant_hermitian_factor_and_valid_pivots)
{
    lad_problem problem;
    ck_assert_int_eq(lad_problem_plan(&problem, lad_op_find(lad_text_of("lu_solve")), NULL,
                                      (lad_problem_size){.dtype = LAD_C128, .order = N, .batch = COUNT},
                                      NULL),
                     LAD_OK);
    double complex a[COUNT][N][N];
    int32_t pivots[COUNT][N];
    lad_problem_fill(&problem, 0, a);
    lad_problem_fill(&problem, 1, pivots);
    for (int matrix = 0; matrix < COUNT; matrix++) {
        for (int i = 0; i < N; i++) {
            double others = 0;
            for (int j = 0; j < N; j++) {
                ck_assert(a[matrix][i][j] == conj(a[matrix][j][i]));
                others += i == j ? 0 : cabs(a[matrix][i][j]);
            }
            ck_assert(others > 0 && others < creal(a[matrix][i][i]));
            ck_assert(pivots[matrix][i] > i && pivots[matrix][i] <= N);
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("problem");
    TCase *cases = tcase_create("problem");
    tcase_add_loop_test(cases, a_plain_recipe_draws_what_the_random_op_does_in_either_layout, 0, 2);
    tcase_add_test(cases, swapped_rows_leave_one_large_entry_in_each_column);
    tcase_add_test(cases, a_solve_gets_a_dominant_hermitian_factor_and_valid_pivots);
    suite_add_tcase(suite, cases);
    return suite;
}
