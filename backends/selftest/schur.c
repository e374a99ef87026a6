/* The cases of the primitives of Schur forms. A problem with one answer is made from that answer. */
#include "backends/selftest/cases.h"

static lad_test_factor given_at(const lad_test_operand *x, int64_t index)
{
    return lad_factor_of(x, x->given, index);
}

static lad_test_factor got_at(const lad_test_operand *x, int64_t index)
{
    return lad_factor_of(x, x->got, index);
}

/* A new matrix on the host, of zeros. */
static lad_test_factor plain_new(lad_trial *t, int64_t rows, int64_t columns)
{
    return (lad_test_factor){lad_trial_allocate(t, rows * columns, sizeof(lad_number)), LAD_C128, rows,
                             columns, .ld = rows};
}

/* out = out + factor a b */
static void add_product(lad_test_factor out, lad_number factor, lad_test_factor a, lad_test_factor b)
{
    for (int64_t j = 0; j < out.columns; j++)
        for (int64_t k = 0; k < a.columns; k++)
            for (int64_t i = 0; i < out.rows; i++)
                ((lad_number *)out.data)[i + j * out.ld] +=
                    factor * lad_factor_get(&a, i, k) * lad_factor_get(&b, k, j);
}

static void give_matrix(lad_test_operand *x, int64_t index, lad_test_factor from)
{
    for (int64_t j = 0; j < x->columns; j++)
        for (int64_t i = 0; i < x->rows; i++)
            lad_give(x, lad_at(x, index, i, j), lad_factor_get(&from, i, j));
}

static void expect_matrix(lad_test_operand *x, int64_t index, lad_test_factor from, double tolerance)
{
    for (int64_t j = 0; j < x->columns; j++)
        for (int64_t i = 0; i < x->rows; i++)
            lad_expect(x, lad_at(x, index, i, j), lad_factor_get(&from, i, j), tolerance);
}

static lad_test_operand *square_new(lad_trial *t, const char *name, int64_t n, lad_matrices *argument)
{
    lad_test_operand *x = lad_matrices_new(t, name, t->dtype, n, n, LAD_PLACE_PACKED);
    *argument = x->device;
    return x;
}

static void expect_pivots(lad_trial *t, int64_t value)
{
    lad_test_operand *pivots = lad_pivots_new(t, 1, false);
    for (int64_t index = 0; index < t->plan.count; index++)
        lad_expect(pivots, index, (double)value, LAD_SAME_BYTES);
}

/* Makes `form`, which is zero below its blocks, a Schur form within 1 of centre I. Two rows in three belong
 * to a 2 x 2 block. */
static lad_test_factor draw_form(lad_trial *t, lad_test_factor form, double centre)
{
    const int64_t n = form.rows;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i <= j; i++)
            lad_factor_set(&form, i, j, i == j ? centre + lad_draw(t) / 4 : lad_draw(t) / (4 * (double)n));
    for (int64_t i = 0; i + 1 < n; i += 3) {
        const double diagonal = creal(lad_factor_get(&form, i, i));
        lad_factor_set(&form, i, i, diagonal);
        lad_factor_set(&form, i + 1, i + 1, diagonal);
        lad_factor_set(&form, i, i + 1, 0.25);
        lad_factor_set(&form, i + 1, i, -0.125);
    }
    return form;
}

/* Within 1 of a diagonal whose even entries are `even` and whose odd ones are `odd`. */
static void give_alternating(lad_trial *t, lad_test_operand *x, double even, double odd)
{
    for (lad_test_place p = lad_places(x); lad_next_place(&p);)
        lad_give(x, p.at,
                 lad_draw(t) / (4 * (double)x->rows) + (p.row != p.column ? 0
                                                        : p.row % 2       ? odd
                                                                          : even));
    lad_expect_any(x);
}

static lad_region choose_region(lad_trial *t, int count, double *first, double *last)
{
    static const struct {
        lad_region region;
        double first, last;
    } regions[] = {{LAD_REGION_LEFT, -2, 2},
                   {LAD_REGION_INSIDE, 0.25, 2},
                   {LAD_REGION_RIGHT, 2, -2},
                   {LAD_REGION_OUTSIDE, 2, 0.25},
                   {LAD_REGION_NONE, 1, 1}};
    const int choice = lad_choose(t, "region", count);
    *first = regions[choice].first;
    *last = regions[choice].last;
    return t->matrix.region = regions[choice].region;
}

/* Column j of z^H a z. Without data, a is the identity. */
static const lad_number *similar_column(lad_trial *t, lad_test_factor a, lad_test_factor z, int64_t j)
{
    return lad_product_column(LAD_PRODUCT(lad_factor_after(LAD_TRANS_C, z), a), z, j, t->column);
}

static void require_unitary(lad_trial *t, lad_test_factor z, int64_t index)
{
    for (int64_t j = 0; j < z.rows; j++) {
        const lad_number *column = similar_column(t, (lad_test_factor){0}, z, j);
        for (int64_t i = 0; i < z.rows; i++)
            lad_require(t, "z^H z", index, cabs(column[i] - (i == j)), lad_rounding(t, 2 * z.rows));
    }
}

static void judge_gees(lad_trial *t, int64_t index)
{
    const lad_test_factor form = got_at(t->a, index), z = got_at(t->b, index);
    const int64_t n = z.rows;
    require_unitary(t, z, index);
    for (int64_t j = 0; j < n; j++) {
        const lad_number *column = similar_column(t, given_at(t->a, index), z, j);
        for (int64_t i = 0; i < n; i++)
            lad_require(t, "z^H a z", index, cabs(column[i] - lad_factor_get(&form, i, j)),
                        i > j + !t->is_complex && lad_factor_get(&form, i, j) != 0 ? -1
                                                                                   : lad_rounding(t, 4 * n));
        lad_require(t, "an eigenvalue's place", index,
                    cabs(lad_factor_get(&form, j, j) - t->numbers[j >= n / 2]), 0.5);
    }
}

void lad_case_gees(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    double first, last;
    const lad_region region = choose_region(t, 5, &first, &last);
    give_alternating(t, t->a = square_new(t, "a", n, &t->matrix.a), last, first);
    lad_expect_any(t->b = square_new(t, "b", n, &t->matrix.b));
    expect_pivots(t, region == LAD_REGION_NONE ? 0 : n / 2);
    lad_trial_info(t);
    t->numbers = lad_trial_allocate(t, 2, sizeof *t->numbers);
    t->numbers[0] = first;
    t->numbers[1] = last;
    t->judge = judge_gees;
}

/* The pencil is a multiple of the identity beside a, so z must be a's own Schur vectors. */
static void judge_gges(lad_trial *t, int64_t index)
{
    const lad_test_factor z = got_at(t->c, index);
    const int64_t n = z.rows;
    require_unitary(t, z, index);
    for (int64_t j = 0; j < n / 2; j++) {
        const lad_number *column = similar_column(t, given_at(t->a, index), z, j);
        lad_require(t, "an eigenvalue's place", index, cabs(column[j] - t->numbers[0]), 1);
        for (int64_t i = n / 2; i < n; i++)
            lad_require(t, "the leading subspace", index, cabs(column[i]), lad_rounding(t, 16 * n));
    }
}

void lad_case_gges(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    const double multiple = -5;
    double first, last;
    choose_region(t, 2, &first, &last);
    give_alternating(t, t->a = square_new(t, "a", n, &t->matrix.a), multiple * last, multiple * first);
    lad_test_operand *b = square_new(t, "b", n, &t->matrix.b);
    for (lad_test_place p = lad_places(b); lad_next_place(&p);)
        lad_give(b, p.at, p.row == p.column ? multiple : 0);
    lad_expect_any(b);
    lad_expect_any(t->c = square_new(t, "c", n, &t->matrix.c));
    lad_trial_info(t);
    t->numbers = lad_trial_allocate(t, 1, sizeof *t->numbers);
    t->numbers[0] = multiple * first;
    t->judge = judge_gges;
}

static void judge_gebal(lad_trial *t, int64_t index)
{
    const lad_test_factor a = given_at(t->a, index), got = got_at(t->a, index), d = got_at(t->values, index);
    for (int64_t j = 0; j < a.rows; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            const lad_number scaled = lad_factor_get(&a, i, j) *
                                      (creal(lad_factor_get(&d, j, 0)) / creal(lad_factor_get(&d, i, 0)));
            lad_require(t, "the similarity", index, cabs(lad_factor_get(&got, i, j) - scaled), 0);
            lad_require(t, "the balance", index, cabs(scaled), 64 * (double)a.rows);
        }
    }
}

void lad_case_gebal(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    t->a = square_new(t, "a", n, &t->matrix.a);
    for (lad_test_place p = lad_places(t->a); lad_next_place(&p);)
        lad_give(t->a, p.at, (2 + lad_draw(t)) * ldexp(1, 20 * (int)(p.row % 2 - p.column % 2)));
    lad_expect_any(t->a);
    lad_expect_any(lad_values_new(t, lad_dtype_real(t->dtype), n));
    t->judge = judge_gebal;
}

void lad_case_trsyl(lad_trial *t)
{
    const int64_t m = t->plan.m, n = t->plan.n;
    t->matrix.discrete = lad_choose(t, "discrete", 2);
    lad_test_operand *a = square_new(t, "a", m, &t->matrix.a), *b = square_new(t, "b", n, &t->matrix.b),
                     *c = lad_matrices_new(t, "c", t->dtype, m, n, LAD_PLACE_PACKED);
    t->matrix.c = c->device;
    expect_pivots(t, 0);
    const lad_test_factor x = plain_new(t, m, n), side = plain_new(t, m, n), half = plain_new(t, m, n),
                          left = plain_new(t, m, m), right = plain_new(t, n, n);
    for (int64_t index = 0; index < t->plan.count; index++) {
        give_matrix(a, index, draw_form(t, left, 2));
        give_matrix(b, index, draw_form(t, right, 2));
        for (int64_t at = 0; at < m * n; at++) {
            lad_factor_set(&x, at, 0, lad_draw(t));
            lad_factor_set(&half, at, 0, 0);
            lad_factor_set(&side, at, 0, t->matrix.discrete ? -lad_factor_get(&x, at, 0) : 0);
        }
        add_product(t->matrix.discrete ? half : side, 1, given_at(a, index), x);
        add_product(side, 1, t->matrix.discrete ? half : x, given_at(b, index));
        give_matrix(c, index, side);
        expect_matrix(c, index, x, lad_rounding(t, m + n));
    }
}

void lad_case_trsqrt(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    lad_test_operand *a = square_new(t, "a", n, &t->matrix.a);
    expect_pivots(t, 0);
    const lad_test_factor root = plain_new(t, n, n), square = plain_new(t, n, n);
    for (int64_t index = 0; index < t->plan.count; index++) {
        draw_form(t, root, 2);
        for (int64_t at = 0; at < n * n; at++)
            lad_factor_set(&square, at, 0, 0);
        add_product(square, 1, root, root);
        give_matrix(a, index, square);
        expect_matrix(a, index, root, lad_rounding(t, n));
    }
}

/* The matrix is an exponential, summed from its series. */
void lad_case_trlog(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    lad_test_operand *a = square_new(t, "a", n, &t->matrix.a);
    const lad_test_factor sums[] = {plain_new(t, n, n), plain_new(t, n, n)}, logarithm = plain_new(t, n, n);
    expect_pivots(t, 0);
    for (int64_t index = 0; index < t->plan.count; index++) {
        draw_form(t, logarithm, 0.25);
        for (int term = 20; term >= 1; term--) {
            for (int64_t at = 0; at < n * n; at++)
                lad_factor_set(&sums[term % 2], at, 0, at % (n + 1) == 0);
            add_product(sums[term % 2], term == 20 ? 0 : 1.0 / term, logarithm, sums[1 - term % 2]);
        }
        give_matrix(a, index, sums[1]);
        expect_matrix(a, index, logarithm, lad_rounding(t, 8 * n));
    }
}

/* Every third matrix has a NaN or is 0. Either operand may lie by rows. */
void lad_case_fused_sqrtm(lad_trial *t)
{
    const int64_t n = t->plan.m, count = t->plan.count;
    const bool a_by_rows = lad_choose(t, "a", 2), out_by_rows = lad_choose(t, "out", 2);
    lad_test_operand *a = lad_matrices_new(t, "a", t->dtype, n, n, LAD_PLACE_PACKED),
                     *out = lad_matrices_new(t, "out", lad_dtype_complex(t->dtype), n, n, LAD_PLACE_PACKED),
                     *flags = lad_vector_new(t, "flags", LAD_I32, count), *info = lad_trial_info(t);
    t->fused = (lad_fused_args){.count = count,
                                .m = n,
                                .n = n,
                                .a = {a->device.data, n * n, a_by_rows},
                                .out = {out->device.data, n * n, out_by_rows},
                                .info = info->device.data,
                                .pivots = flags->device.data,
                                .alpha = 1};
    const lad_test_factor root = plain_new(t, n, n), square = plain_new(t, n, n);
    for (int64_t index = 0; index < count; index++) {
        const bool spoilt = index % 3 == 2;
        for (int64_t at = 0; at < n * n; at++) {
            lad_factor_set(&root, at, 0, lad_draw(t) / (double)n + (at % (n + 1) == 0 ? 3 : 0));
            lad_factor_set(&square, at, 0, spoilt && index % 2 && at == n - 1 ? NAN : 0);
        }
        add_product(square, !spoilt, root, root);
        for (int64_t at = 0; at < n * n; at++) {
            const int64_t turned = at / n + at % n * n;
            lad_give(a, index * n * n + (a_by_rows ? turned : at), lad_factor_get(&square, at, 0));
            lad_expect(out, index * n * n + (out_by_rows ? turned : at), lad_factor_get(&root, at, 0),
                       spoilt ? LAD_ANY_VALUE : lad_rounding(t, 4 * n));
        }
        lad_expect(flags, index, 0, spoilt ? LAD_ANY_VALUE : LAD_SAME_BYTES);
        lad_expect(info, index, spoilt ? LAD_INFO_RETRY : 0, LAD_SAME_BYTES);
    }
}
