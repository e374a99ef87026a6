/* The cases of POTRF, GETRF, and the primitives that take GETRF's results. */
#include "backends/selftest/cases.h"

/* Every third matrix is spoilt, in the column that this gives. The others get -1. */
static int64_t spoilt_column(int64_t index, int64_t columns)
{
    return index % 3 == 1 ? (columns - 1) - (index / 3 + columns / 4) % columns : -1;
}

/* a is made from its factor. */
void lad_case_potrf(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    const bool upper = lad_choose(t, "upper", 2);
    lad_test_operand *a = lad_matrices_new(t, "a", t->dtype, n, n, LAD_PLACE_PACKED),
                     *info = lad_trial_info(t);
    t->matrix.part = upper ? LAD_PART_UPPER : LAD_PART_LOWER;
    t->matrix.a = a->device;
    lad_number *u = lad_trial_allocate(t, a->length, sizeof *u);
    for (lad_test_place p = lad_places(a); lad_next_place(&p);)
        if (p.row <= p.column)
            u[p.at] = p.row == p.column ? 2 + creal(lad_draw(t)) : lad_draw(t) / (double)n;

    for (lad_test_place p = lad_places(a); lad_next_place(&p);) {
        const int64_t spoilt = spoilt_column(p.index, n);
        const bool inside = lad_is_in_part(t->matrix.part, p.row, p.column);
        lad_number sum = 0;
        for (int64_t i = 0; inside && i <= lad_least(p.row, p.column); i++)
            sum += conj(u[lad_at(a, p.index, i, p.row)]) * u[lad_at(a, p.index, i, p.column)];
        lad_give(a, p.at, p.row == p.column ? LAD_NUMBER(p.row == spoilt ? -1 : creal(sum), 3) : sum);
        lad_expect(a, p.at, upper ? u[p.at] : conj(u[lad_at(a, p.index, p.column, p.row)]),
                   spoilt >= 0 ? LAD_ANY_VALUE
                   : inside    ? lad_rounding(t, n)
                               : LAD_SAME_VALUE);
        lad_expect(info, p.index, (double)(spoilt + 1), LAD_SAME_BYTES);
    }
}

/* Entry (i, j) of x x^H, for the `part` of one matrix of an image. */
static lad_number outer(const lad_test_operand *x, char *image, lad_part part, int64_t index, int64_t i,
                        int64_t j)
{
    const lad_test_factor a = lad_factor_of(x, image, index);
    lad_number sum = 0;
    for (int64_t d = 0; d < (part == LAD_PART_LOWER ? lad_least(i, j) + 1 : a.columns); d++)
        sum += lad_factor_get(&a, i, d) * conj(lad_factor_get(&a, j, d));
    return sum;
}

static void judge_update(lad_trial *t, int64_t index)
{
    const int64_t n = t->matrix.n;
    if (t->matrix.alpha[0] < 0 && spoilt_column(index, n) >= 0)
        return;
    for (int64_t i = 0; i < n; i++) {
        const lad_number diagonal = lad_got(t->a, lad_at(t->a, index, i, i));
        lad_require(t, "the phase of the diagonal", index, cabs(diagonal - cabs(diagonal)), 0);
        for (int64_t j = 0; j <= i; j++)
            lad_require(t, "L L^H", index,
                        cabs(outer(t->a, t->a->got, LAD_PART_LOWER, index, i, j) -
                             outer(t->a, t->a->given, LAD_PART_LOWER, index, i, j) -
                             t->matrix.alpha[0] * outer(t->b, t->b->given, LAD_PART_ALL, index, i, j)),
                        16 * lad_rounding(t, t->matrix.k));
    }
}

void lad_case_update_factor(lad_trial *t)
{
    const int64_t n = lad_make_square(t), k = t->matrix.k;
    const bool adds = lad_choose(t, "adds", 2);
    lad_test_operand *a = t->a = lad_matrices_new(t, "a", t->dtype, n, n, LAD_PLACE_PACKED),
                     *b = t->b = lad_matrices_new(t, "b", t->dtype, n, k, LAD_PLACE_PACKED),
                     *info = lad_trial_info(t);
    for (lad_test_place p = lad_places(a); lad_next_place(&p);) {
        if (p.row < p.column)
            continue;
        lad_give(a, p.at, p.row > p.column ? lad_draw(t) / (double)n : (p.row % 3 ? 3 : -3) + lad_draw(t));
        lad_expect(a, p.at, 0, LAD_ANY_VALUE);
    }
    for (lad_test_place p = lad_places(b); lad_next_place(&p);) {
        const int64_t spoilt = adds ? -1 : spoilt_column(p.index, n);
        lad_give(b, p.at, p.row == spoilt && p.column == k - 1 ? 9 : lad_draw(t) / sqrt(2 * (double)(n * k)));
        lad_expect(info, p.index, (double)(spoilt + 1), LAD_SAME_BYTES);
    }
    lad_expect_any(b);
    t->matrix.a = a->device;
    t->matrix.b = b->device;
    t->matrix.alpha[0] = adds ? 1 : -1;
    t->judge = judge_update;
}

static void swap(lad_number *column, int64_t i, int64_t other)
{
    const lad_number held = column[i];
    column[i] = column[other];
    column[other] = held;
}

/* P a = L U, and L is no larger than partial pivoting leaves it. */
static void judge_lu(lad_trial *t, int64_t index)
{
    const lad_test_operand *a = t->a;
    const int64_t m = a->rows, r = lad_least(m, a->columns);
    const int32_t *pivots = (const int32_t *)t->values->got + index * r;
    for (int64_t i = 0; i < r; i++)
        lad_require(t, "the range of a pivot", index, pivots[i] <= i || pivots[i] > m, 0);
    for (int64_t j = 0; j < a->columns && t->failure.status == LAD_OK; j++) {
        lad_number *column = t->column;
        double size = 1;
        for (int64_t i = 0; i < m; i++)
            column[i] = lad_given(a, lad_at(a, index, i, j));
        for (int64_t i = 0; i < r; i++)
            swap(column, i, pivots[i] - 1);
        for (int64_t k = 0; k <= j && k < r; k++) {
            const lad_number u = lad_got(a, lad_at(a, index, k, j));
            size = fmax(size, cabs(u));
            for (int64_t i = k; i < m; i++)
                column[i] -= i == k ? u : lad_got(a, lad_at(a, index, i, k)) * u;
        }
        for (int64_t i = 0; i < m; i++) {
            lad_require(t, "P a - L U", index, cabs(column[i]), size * lad_rounding(t, r));
            if (i > j)
                lad_require(t, "the size of L", index, cabs(lad_got(a, lad_at(a, index, i, j))), 1.5);
        }
    }
}

void lad_case_getrf(lad_trial *t)
{
    const int64_t m = lad_choose(t, "oblong", 3) == 2 ? t->matrix.m : lad_make_square(t);
    const int64_t r = lad_least(m, t->matrix.n);
    lad_test_operand *a = t->a = lad_matrices_drawn(t, "a", m, t->matrix.n, LAD_PLACE_PACKED);
    lad_test_operand *info = lad_trial_info(t);
    t->matrix.a = a->device;
    t->values = lad_pivots_new(t, r, false);
    for (lad_test_place p = lad_places(a); lad_next_place(&p);) {
        if (p.column == spoilt_column(p.index, r)) {
            lad_give(a, p.at, 0);
            lad_expect(info, p.index, (double)(p.column + 1), LAD_SAME_BYTES);
        }
    }
    lad_expect_any(a);
    lad_expect_any(t->values);
    t->judge = judge_lu;
}

void lad_case_laswp(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    args->reverse = lad_choose(t, "reverse", 2);
    args->k = lad_least(args->k, args->m);
    lad_test_operand *pivots = lad_pivots_new(t, args->k, lad_choose(t, "shared", 3) == 2);
    lad_test_operand *b = lad_matrices_drawn(t, "b", args->m, args->n, LAD_PLACE_PART);
    args->b = b->device;
    const double bad_values[] = {0, -1, (double)args->m + 1, INT32_MAX, INT32_MIN};
    for (lad_test_place p = lad_places(pivots); lad_next_place(&p);)
        lad_give(pivots, p.at,
                 p.at % 7 == 4 ? bad_values[p.at / 7 % 5] : (double)(1 + lad_draw_below(t, args->m)));

    lad_number *column = t->column;
    for (lad_test_place p = lad_places(b); lad_next_place(&p);) {
        for (int64_t i = 0; p.row == 0 && i < args->m; i++)
            column[i] = lad_given(b, p.at + i);
        for (int64_t turn = 0; p.row == 0 && turn < args->k; turn++) {
            const int64_t i = args->reverse ? args->k - 1 - turn : turn;
            const int64_t pivot = (int64_t)creal(lad_given(pivots, lad_at(pivots, p.index, i, 0)));
            if (pivot >= 1 && pivot <= args->m)
                swap(column, i, pivot - 1);
        }
        lad_expect(b, p.at, column[p.row], LAD_SAME_BYTES);
    }
}

/* The first half of the pivots is so large that their product would overflow, and the rest makes up for it.
 */
static void case_determinant(lad_trial *t, bool has_exponents)
{
    const int64_t n = lad_make_square(t);
    lad_test_operand *a = lad_matrices_new(t, "a", t->dtype, n, n, LAD_PLACE_PACKED);
    lad_test_operand *pivots = lad_pivots_new(t, n, false),
                     *out = lad_matrices_new(t, "b", t->dtype, 1, 1, LAD_PLACE_PACKED),
                     *exponents = lad_vector_new(t, "c", LAD_F64, t->plan.count);
    t->matrix.a = a->device, t->matrix.b = out->device;
    t->matrix.c.data = has_exponents ? exponents->device.data : NULL;
    const double scale = lad_dtype_real(t->dtype) == LAD_F32 ? 0x1p120 : 0x1p1000;
    for (int64_t index = 0; index < t->plan.count; index++) {
        const int64_t spoilt = spoilt_column(index, n);
        lad_give(exponents, index, index % 2 ? 2.999 : -2.001);
        lad_number product = !has_exponents ? 1 : index % 2 ? 8 : 0.25;
        for (int64_t i = 0; i < n; i++) {
            const int64_t at = lad_at(a, index, i, i), pivot = lad_draw_below(t, 2) ? i + 1 : n;
            const double factor = i < n / 2 ? scale : i < n / 2 * 2 ? 1 / scale : 1;
            lad_give(a, at, i == spoilt ? 0 : factor * (1 + lad_draw(t) / 4));
            lad_give(pivots, index * n + i, (double)pivot);
            product *= lad_given(a, at) / factor * (pivot == i + 1 ? 1 : -1);
        }
        lad_expect(out, index, product, spoilt >= 0 ? LAD_SAME_VALUE : cabs(product) * lad_rounding(t, n));
    }
}

/* The diagonal is so large that the determinant itself would overflow. */
void lad_case_logdet(lad_trial *t)
{
    const int form = lad_choose(t, "form", 3);
    if (form > 0) {
        case_determinant(t, form == 2);
        return;
    }
    const int64_t n = lad_make_square(t);
    lad_test_operand *a = lad_matrices_new(t, "a", t->dtype, n, n, LAD_PLACE_PACKED);
    lad_test_operand *pivots = lad_pivots_new(t, n, false),
                     *logarithms = lad_values_new(t, lad_dtype_real(t->dtype), 1);
    lad_test_operand *signs = lad_matrices_new(t, "b", t->dtype, 1, 1, LAD_PLACE_PACKED);
    t->matrix.a = a->device, t->matrix.b = signs->device;
    const double scale = lad_dtype_real(t->dtype) == LAD_F32 ? 1e25 : 1e200;
    for (int64_t index = 0; index < t->plan.count; index++) {
        const int64_t spoilt = spoilt_column(index, n);
        lad_number sign = 1;
        double logarithm = 0;
        for (int64_t i = 0; i < n; i++) {
            const int64_t at = lad_at(a, index, i, i), pivot = lad_draw_below(t, 2) ? i + 1 : n;
            lad_give(a, at, i == spoilt ? 0 : scale * lad_draw(t));
            lad_give(pivots, index * n + i, (double)pivot);
            sign *= lad_given(a, at) / cabs(lad_given(a, at)) * (pivot == i + 1 ? 1 : -1);
            logarithm += log(cabs(lad_given(a, at)));
        }
        lad_expect(signs, index, spoilt >= 0 ? 0 : sign, spoilt >= 0 ? LAD_SAME_VALUE : lad_rounding(t, n));
        lad_expect(logarithms, index, logarithm, fabs(logarithm) * lad_rounding(t, n));
    }
}
