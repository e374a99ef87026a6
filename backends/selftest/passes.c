/* The cases of SCREEN, SCREEN_DIAGONAL, REPLACE and TRANSPOSE. */
#include "backends/selftest/cases.h"

/* An info in which every fourth matrix has failed already. */
static lad_test_operand *earlier_info(lad_trial *t)
{
    lad_test_operand *info = lad_trial_info(t);
    for (int64_t index = 0; index < t->plan.count; index++)
        lad_give(info, index, index % 4 == 2 ? 7 : 0);
    return info;
}

static void expect_first_failure(lad_test_operand *info, int64_t index, int64_t value)
{
    if (((const int32_t *)info->expected)[index] == 0)
        lad_expect(info, index, (double)value, LAD_SAME_BYTES);
}

/* Puts NaN wherever SCREEN is not to look, and into most matrices one NaN or Inf, anywhere. */
static void spoil(lad_trial *t, lad_test_operand *a)
{
    const lad_number bad_values[] = {NAN, INFINITY, -INFINITY, LAD_NUMBER(1, INFINITY), LAD_NUMBER(0, NAN)};
    for (lad_test_place p = lad_places(a); lad_next_place(&p);) {
        if (!lad_is_in_part(t->matrix.part, p.row, p.column))
            lad_give(a, p.at, NAN);
        else if (t->matrix.real_diagonal && p.row == p.column)
            lad_give(a, p.at, LAD_NUMBER(creal(lad_draw(t)), NAN));
    }
    for (int64_t index = 1; index < a->count; index++) {
        const int64_t corner = lad_least(a->rows, a->columns) - 1;
        const int64_t row = index == 1 ? corner : lad_draw_below(t, a->rows),
                      column = index == 1 ? corner : lad_draw_below(t, a->columns);
        lad_give(a, lad_at(a, index, row, column), bad_values[lad_draw_below(t, t->is_complex ? 5 : 3)]);
    }
}

void lad_case_screen(lad_trial *t)
{
    enum { COPY, IN_PLACE, NO_COPY, NO_INFO, WAYS };
    lad_matrix_args *args = &t->matrix;
    const int way = lad_choose(t, "way", WAYS);
    args->part = (lad_part)lad_choose(t, "part", 3);
    args->real_diagonal = lad_choose(t, "real diagonal", 2);
    const bool shared = way != IN_PLACE && lad_choose(t, "shared", 4) == 3;
    lad_test_operand *a = lad_matrices_drawn(t, "a", args->m, args->n, lad_shared_if(shared));
    lad_test_operand *b = way == IN_PLACE ? a : lad_matrices_drawn(t, "b", args->m, args->n, LAD_PLACE_PART);
    lad_test_operand *info = earlier_info(t);
    spoil(t, a);
    args->a = a->device;
    args->b = way == NO_COPY ? (lad_matrices){0} : b->device;
    args->info = way == NO_INFO ? NULL : args->info;
    for (lad_test_place p = lad_places(b); lad_next_place(&p);) {
        lad_number x = lad_given(a, lad_at(a, p.index, p.row, p.column));
        if (!lad_is_in_part(args->part, p.row, p.column))
            x = 0;
        else if (args->real_diagonal && p.row == p.column)
            x = creal(x);
        if (way != NO_COPY)
            lad_expect(b, p.at, x, LAD_SAME_VALUE);
        if (way != NO_INFO && !lad_is_finite(x))
            expect_first_failure(info, p.index, LAD_INFO_NOT_FINITE);
    }
}

void lad_case_screen_diagonal(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    lad_test_operand *a =
        lad_matrices_new(t, "a", t->dtype, n, n, lad_shared_if(lad_choose(t, "shared", 3) == 2));
    lad_test_operand *info = earlier_info(t);
    t->matrix.a = a->device;
    /* Odd matrices have no zero. Others have them from some place on. */
    for (int64_t index = 0; index < a->count; index++) {
        const int64_t first = index % 2 ? n : lad_draw_below(t, n);
        for (int64_t i = 0; i < n; i++)
            lad_give(a, lad_at(a, index, i, i),
                     i >= first && (i - first) % 2 == 0 ? -0.0 : LAD_NUMBER(!t->is_complex, 1));
    }
    for (int64_t i = 0; i < t->plan.count * n; i++)
        if (lad_given(a, lad_at(a, i / n, i % n, i % n)) == 0)
            expect_first_failure(info, i / n, i % n + 1);
}

void lad_case_replace(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    const int way = lad_choose(t, "way", 4);
    args->identity = way & 1;
    args->only_not_finite = way & 2;
    lad_test_operand *a = lad_matrices_drawn(t, "a", args->m, args->n, LAD_PLACE_PART),
                     *info = lad_trial_info(t);
    args->a = a->device;
    for (lad_test_place p = lad_places(a); lad_next_place(&p);) {
        const int64_t state = p.index % 3 - 1;
        lad_give(info, p.index, (double)state);
        if (state < 0 || (state > 0 && !args->only_not_finite))
            lad_expect(a, p.at, args->identity ? p.row == p.column : LAD_NUMBER(NAN, NAN), LAD_SAME_VALUE);
    }
}

void lad_case_transpose(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    lad_test_operand *a = lad_matrices_drawn(t, "a", n, n, LAD_PLACE_PART);
    t->matrix.a = a->device;
    for (lad_test_place p = lad_places(a); lad_next_place(&p);)
        lad_expect(a, p.at, lad_given(a, lad_at(a, p.index, p.column, p.row)), LAD_SAME_BYTES);
}
