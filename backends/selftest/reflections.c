/* The cases that rest on Householder reflectors: QR, and the spectra, whose matrices are known ones
 * turned by a few reflectors. */
#include "backends/selftest/cases.h"

#define TURNING_REFLECTORS 3

/* The Q of the reflectors and scalars in those images of t->a and t->values. */
static lad_test_factor q_of(const lad_trial *t, char *a, char *values, int64_t index)
{
    return lad_factor_q(lad_factor_of(t->a, a, index), lad_factor_of(t->values, values, index));
}

static void judge_qr(lad_trial *t, int64_t index)
{
    const lad_test_operand *a = t->a;
    const lad_test_factor q = q_of(t, a->got, t->values->got, index),
                          r = lad_factor_triangle(LAD_PART_UPPER, false, lad_factor_of(a, a->got, index));
    for (int64_t j = 0; j < q.columns; j++) {
        const lad_number tau = lad_got(t->values, lad_at(t->values, index, j, 0));
        lad_require(t, "a reflector's unitarity", index,
                    fabs(lad_squared_modulus(tau) * lad_reflector_squares(&q, j) - 2 * creal(tau)),
                    lad_rounding(t, a->rows));
    }
    const int32_t *order = t->b ? (const int32_t *)t->b->got + index * a->columns : NULL;
    for (int64_t j = 0; j < a->columns; j++) {
        const int64_t source = order ? order[j] : j;
        lad_require(t, "the range of a pivot", index, source < 0 || source >= a->columns, 0);
        if (t->failure.status != LAD_OK)
            return;
        if (order && j > 0 && j < q.columns)
            lad_require(t, "the order of R's diagonal", index,
                        cabs(lad_factor_get(&r, j, j)) - cabs(lad_factor_get(&r, j - 1, j - 1)),
                        sqrt(lad_rounding(t, a->rows)));
        lad_product_column(LAD_PRODUCT(q), r, j, t->column);
        for (int64_t i = 0; i < a->rows; i++)
            lad_require(t, "a - Q R", index, cabs(t->column[i] - lad_given(a, lad_at(a, index, i, source))),
                        lad_rounding(t, a->rows));
    }
}

void lad_case_geqrf(lad_trial *t)
{
    const int64_t m = t->matrix.m, n = t->matrix.n;
    t->a = lad_matrices_drawn(t, "a", m, n, LAD_PLACE_PACKED);
    t->matrix.a = t->a->device;
    lad_expect_any(t->a);
    lad_expect_any(lad_values_new(t, t->dtype, lad_least(m, n)));
    t->judge = judge_qr;
}

void lad_case_geqp3(lad_trial *t)
{
    lad_case_geqrf(t);
    t->b = lad_pivots_new(t, t->matrix.n, false);
    lad_expect_any(t->b);
}

/* Sets up the reflectors, and expects Q or Q^H times `x` there; times the identity if x is a itself. */
static void expect_q_times(lad_trial *t, lad_test_operand *x)
{
    t->matrix.a = t->a->device;
    lad_test_operand *taus = lad_values_new(t, t->dtype, t->matrix.k);
    if (t->a->device.stride == 0)
        t->matrix.values_stride = taus->device.stride = 0;
    for (int64_t index = 0; index < t->a->count; index++) {
        const lad_test_factor q = q_of(t, t->a->given, taus->given, index);
        for (int64_t j = 0; j < q.columns; j++)
            lad_give(taus, lad_at(taus, index, j, 0), lad_unitary_scalar(&q, j, cimag(lad_draw(t))));
    }
    for (lad_test_place p = lad_places(x); lad_next_place(&p);) {
        if (p.row == 0)
            lad_product_column(
                LAD_PRODUCT(lad_factor_after(t->matrix.trans_a, q_of(t, t->a->given, taus->given, p.index))),
                x == t->a ? (lad_test_factor){0} : lad_factor_of(x, x->given, p.index), p.column, t->column);
        lad_expect(x, p.at, t->column[p.row], lad_rounding(t, x->rows));
    }
}

void lad_case_orgqr(lad_trial *t)
{
    lad_make_tall(t);
    t->matrix.k = lad_choose(t, "fewer", 2) ? lad_least(t->matrix.k, t->matrix.n) : t->matrix.n;
    t->a = lad_matrices_drawn(t, "a", t->matrix.m, t->matrix.n, LAD_PLACE_PACKED);
    expect_q_times(t, t->a);
}

void lad_case_ormqr(lad_trial *t)
{
    t->matrix.trans_a = (lad_trans)lad_choose(t, "trans", 3);
    t->matrix.k = lad_least(t->matrix.k, t->matrix.m);
    t->a =
        lad_matrices_drawn(t, "a", t->matrix.m, t->matrix.k, lad_shared_if(lad_choose(t, "shared", 3) == 2));
    t->b = lad_matrices_drawn(t, "b", t->matrix.m, t->matrix.n, LAD_PLACE_PART);
    t->matrix.b = t->b->device;
    expect_q_times(t, t->b);
}

/* Entry (row, column) of a matrix of order n whose spectrum is plain to see, and of size about 1. */
typedef lad_number plain_matrix(const lad_trial *t, int64_t index, int64_t row, int64_t column);

/* A few random reflectors of that order. */
static lad_test_factor draw_q(lad_trial *t, int64_t order, lad_number *room)
{
    lad_number *taus = room + TURNING_REFLECTORS * order;
    const lad_test_factor q = {room,  LAD_C128,   order, lad_least(order, TURNING_REFLECTORS),
                               order, .tau = taus};
    for (int64_t at = 0; at < order * q.columns; at++)
        room[at] = lad_draw(t);
    for (int64_t j = 0; j < q.columns; j++)
        taus[j] = lad_unitary_scalar(&q, j, cimag(lad_draw(t)));
    return q;
}

/* Gives a = U plain V^H, with U = V if `similar`. t->numbers keeps each matrix whole, and then its scale,
 * which may be so large or small that squares of entries leave the range. */
static void give_turned(lad_trial *t, plain_matrix *plain, bool similar)
{
    const int64_t m = t->matrix.m, n = t->matrix.n;
    const double far = lad_dtype_real(t->dtype) == LAD_F32 ? 0x1p80 : 0x1p600,
                 scales[] = {1, 1, far, 1 / far};
    const double scale = t->extreme ? scales[lad_choose(t, "scale", 4)] : 1;
    t->a = lad_matrices_new(t, "a", t->dtype, m, n, LAD_PLACE_PACKED);
    t->matrix.a = t->a->device;
    t->numbers = lad_trial_allocate(t, t->a->length + 1, sizeof *t->numbers);
    t->numbers[t->a->length] = scale;
    for (lad_test_place p = lad_places(t->a); lad_next_place(&p);)
        t->numbers[p.at] = plain(t, p.index, p.row, p.column);

    const int64_t each = TURNING_REFLECTORS * (m + 1);
    lad_number *room = lad_trial_allocate(t, 2 * each, sizeof *room);
    for (int64_t index = 0; index < t->plan.count; index++) {
        const lad_test_factor a = lad_factor_like(t->a, t->numbers, index), u = draw_q(t, m, room),
                              v = similar ? u : draw_q(t, n, room + each);
        for (int64_t i = 0; i < m; i++) { /* a V^H = (V a^H)^H */
            lad_product_column(LAD_PRODUCT(v), lad_factor_after(LAD_TRANS_C, a), i, t->column);
            for (int64_t j = 0; j < n; j++)
                lad_factor_set(&a, i, j, conj(t->column[j]));
        }
        for (int64_t j = 0; j < n; j++)
            memcpy(t->numbers + lad_at(t->a, index, 0, j),
                   lad_product_column(LAD_PRODUCT(u), a, j, t->column), (size_t)m * sizeof *room);
    }
    for (lad_test_place p = lad_places(t->a); lad_next_place(&p);)
        if (lad_is_in_part(t->matrix.part, p.row, p.column))
            lad_give(t->a, p.at, scale * t->numbers[p.at]);
    lad_trial_info(t);
}

static double scale_of(const lad_trial *t)
{
    return creal(t->numbers[t->a->length]);
}

static double spectral_tolerance(const lad_trial *t)
{
    return 4 * lad_rounding(t, t->matrix.m);
}

/* Expects the real values to be the plain matrix's diagonal. */
static void expect_diagonal(lad_trial *t, plain_matrix *plain)
{
    lad_test_operand *values = lad_values_new(t, lad_dtype_real(t->dtype), t->matrix.n);
    for (lad_test_place p = lad_places(values); lad_next_place(&p);)
        lad_expect(values, p.at, scale_of(t) * plain(t, p.index, p.row, p.row),
                   scale_of(t) * spectral_tolerance(t));
}

/* Columns have norm 1, and if `orthogonal` no part along one another. */
static void require_unit_columns(lad_trial *t, const lad_test_operand *x, int64_t index, bool orthogonal)
{
    const lad_test_factor vectors = lad_factor_of(x, x->got, index);
    for (int64_t j = 0; j < x->columns; j++) {
        lad_product_column(LAD_PRODUCT(lad_factor_after(LAD_TRANS_C, vectors)), vectors, j, t->column);
        for (int64_t i = orthogonal ? 0 : j; i <= j; i++)
            lad_require(t, "the product of two vectors", index, cabs(t->column[i] - (i == j)),
                        spectral_tolerance(t));
    }
}

/* a v = value u for each value, where u is a column of t->b. So is v, unless t->c holds V^H. */
static void require_pairs(lad_trial *t, int64_t index)
{
    const lad_test_factor u = lad_factor_of(t->b, t->b->got, index),
                          v = t->c ? lad_factor_after(LAD_TRANS_C, lad_factor_of(t->c, t->c->got, index)) : u;
    for (int64_t j = 0; j < t->values->rows; j++) {
        const lad_number value = lad_got(t->values, index * t->values->rows + j) / scale_of(t);
        lad_product_column(LAD_PRODUCT(lad_factor_like(t->a, t->numbers, index)), v, j, t->column);
        for (int64_t i = 0; i < u.rows; i++)
            lad_require(t, "a times a vector", index, cabs(t->column[i] - value * lad_factor_get(&u, i, j)),
                        spectral_tolerance(t));
    }
}

static void judge_orthogonal_pairs(lad_trial *t, int64_t index)
{
    require_pairs(t, index);
    require_unit_columns(t, t->b, index, true);
    if (t->c)
        require_unit_columns(t, t->c, index, true);
}

/* An output that is left to the judge. */
static lad_test_operand *vectors_new(lad_trial *t, const char *name, lad_dtype dtype, int64_t rows,
                                     int64_t columns, lad_matrices *argument)
{
    lad_test_operand *x = lad_matrices_new(t, name, dtype, rows, columns, LAD_PLACE_PACKED);
    lad_expect_any(x);
    *argument = x->device;
    return x;
}

static lad_number ascending(const lad_trial *t, int64_t index, int64_t row, int64_t column)
{
    return row == column ? (double)(2 * row + index % 3) / (double)t->matrix.n - 0.9 : 0;
}

static lad_number clustered(const lad_trial *t, int64_t index, int64_t row, int64_t column)
{
    return row != column ? 0 : 2 * row < t->matrix.n + index % 3 ? -0.7 : 0.9;
}

static void judge_eigenpairs(lad_trial *t, int64_t index)
{
    for (int64_t at = index * t->matrix.n + 1; at < (index + 1) * t->matrix.n; at++)
        lad_require(t, "the order of the values", index,
                    creal(lad_got(t->values, at - 1) - lad_got(t->values, at)), 0);
    if (t->matrix.vectors != LAD_VECTORS_NONE)
        judge_orthogonal_pairs(t, index);
}

void lad_case_syevd(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    t->matrix.vectors = lad_choose(t, "values only", 3) == 2 ? LAD_VECTORS_NONE : LAD_VECTORS_THIN;
    t->matrix.part = lad_choose(t, "upper", 2) ? LAD_PART_UPPER : LAD_PART_LOWER;
    plain_matrix *plain = lad_choose(t, "clustered", 2) ? clustered : ascending;
    give_turned(t, plain, true);
    for (int64_t i = 0; i < t->plan.count * n; i++) {
        const int64_t at = lad_at(t->a, i / n, i % n, i % n);
        lad_give(t->a, at, LAD_NUMBER(creal(lad_given(t->a, at)), scale_of(t)));
    }
    lad_expect_any(t->a);
    expect_diagonal(t, plain);
    t->b = t->a;
    t->judge = judge_eigenpairs;
}

/* By value it asks for all, since the judge takes every column for a vector. */
void lad_case_syevx(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    const int64_t n = lad_make_square(t);
    args->by_value = lad_choose(t, "by value", 2);
    args->vectors = lad_choose(t, "values only", 3) == 2 ? LAD_VECTORS_NONE : LAD_VECTORS_THIN;
    args->part = LAD_PART_LOWER;
    args->k = args->by_value ? n : lad_least(args->k, n);
    args->first = (n - args->k + 1) / 2;
    give_turned(t, ascending, true);
    args->alpha[0] = -scale_of(t);
    args->alpha[1] = INFINITY;
    for (int64_t i = 0; i < t->plan.count * n; i++) {
        const int64_t at = lad_at(t->a, i / n, i % n, i % n);
        lad_give(t->a, at, creal(lad_given(t->a, at)));
    }
    lad_expect_any(t->a);
    lad_test_operand *values = lad_values_new(t, lad_dtype_real(t->dtype), args->k),
                     *found = lad_pivots_new(t, 1, false);
    for (lad_test_place p = lad_places(values); lad_next_place(&p);) {
        lad_expect(values, p.at,
                   scale_of(t) * ascending(t, p.index, args->first + p.row, args->first + p.row),
                   scale_of(t) * spectral_tolerance(t));
        lad_expect(found, p.index, (double)args->k, LAD_SAME_BYTES);
    }
    if (args->vectors == LAD_VECTORS_NONE)
        return;
    t->b = vectors_new(t, "b", t->dtype, n, args->k, &args->b);
    t->judge = judge_orthogonal_pairs;
}

/* Every third matrix lacks a rank. */
static lad_number descending(const lad_trial *t, int64_t index, int64_t row, int64_t column)
{
    return row == column ? (double)(t->matrix.n - row - (index % 3 == 1)) / (double)t->matrix.n : 0;
}

void lad_case_gesvd(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    lad_make_tall(t);
    args->vectors = (lad_vectors)lad_choose(t, "vectors", 3);
    give_turned(t, descending, false);
    lad_expect_any(t->a);
    expect_diagonal(t, descending);
    if (args->vectors == LAD_VECTORS_NONE)
        return;
    t->b = vectors_new(t, "b", t->dtype, args->m, args->vectors == LAD_VECTORS_FULL ? args->m : args->n,
                       &args->b);
    t->c = vectors_new(t, "c", t->dtype, args->n, args->n, &args->c);
    t->judge = judge_orthogonal_pairs;
}

/* Of each three eigenvalues, the first two are a conjugate pair. */
static lad_number eigenvalue(const lad_trial *t, int64_t index, int64_t i)
{
    const bool paired = i % 3 == 1 || (i % 3 == 0 && i + 1 < t->matrix.n);
    const int64_t first = paired ? i - i % 3 : i;
    return LAD_NUMBER(creal(ascending(t, index, first, first)), !paired ? 0 : i == first ? 0.5 : -0.5);
}

/* Triangular, but for a block of two for each pair. */
static lad_number schur_form(const lad_trial *t, int64_t index, int64_t row, int64_t column)
{
    if (row == column)
        return creal(eigenvalue(t, index, row));
    if (row / 3 == column / 3 && row % 3 + column % 3 == 1)
        return cimag(eigenvalue(t, index, row));
    return row < column ? 0.25 / (double)t->matrix.n / (double)(column - row) : 0;
}

static void judge_eigenvalues(lad_trial *t, int64_t index)
{
    const int64_t n = t->matrix.n;
    for (int64_t i = 0; i < n; i++) {
        double nearest = INFINITY;
        for (int64_t j = 0; j < n; j++)
            nearest = fmin(nearest,
                           cabs(lad_got(t->values, index * n + j) / scale_of(t) - eigenvalue(t, index, i)));
        lad_require(t, "an eigenvalue", index, nearest, spectral_tolerance(t));
    }
    if (t->b) {
        require_pairs(t, index);
        require_unit_columns(t, t->b, index, false);
    }
}

void lad_case_geev(lad_trial *t)
{
    const int64_t n = lad_make_square(t);
    t->matrix.vectors = lad_choose(t, "values only", 2) ? LAD_VECTORS_NONE : LAD_VECTORS_THIN;
    give_turned(t, schur_form, true);
    lad_expect_any(t->a);
    lad_expect_any(lad_values_new(t, lad_dtype_complex(t->dtype), n));
    if (t->matrix.vectors != LAD_VECTORS_NONE)
        t->b = vectors_new(t, "b", lad_dtype_complex(t->dtype), n, n, &t->matrix.b);
    t->judge = judge_eigenvalues;
}

/* b is twice the identity, or left out. The left vectors are right ones of a^H. */
static void judge_ratios(lad_trial *t, int64_t index)
{
    const int64_t n = t->matrix.n;
    const lad_test_factor a = lad_factor_like(t->a, t->numbers, index),
                          v = lad_factor_of(t->c, t->c->got, index);
    for (int64_t j = 0; j < v.columns; j++) {
        const bool is_left = t->matrix.left && j < n;
        const int64_t at = 2 * n * index + j % n;
        const lad_number value =
            lad_got(t->values, at) / scale_of(t) / lad_got(t->values, at + n) * (t->b ? 2 : 1);
        double largest = 0;
        lad_product_column(LAD_PRODUCT(lad_factor_after(is_left ? LAD_TRANS_C : LAD_TRANS_N, a)), v, j,
                           t->column);
        for (int64_t i = 0; i < n; i++) {
            const lad_number entry = lad_factor_get(&v, i, j);
            largest = fmax(largest, cabs(entry));
            lad_require(t, "a times a vector", index,
                        cabs(t->column[i] - (is_left ? conj(value) : value) * entry),
                        4 * spectral_tolerance(t));
        }
        lad_require(t, "the length of a vector", index, largest * (double)n < 0.5, 0);
    }
}

void lad_case_ggev(lad_trial *t)
{
    lad_matrix_args *args = &t->matrix;
    const int64_t n = lad_make_square(t);
    const int sides = lad_choose(t, "sides", 3);
    args->left = sides > 0;
    args->right = sides != 1;
    give_turned(t, schur_form, true);
    lad_expect_any(t->a);
    if (lad_choose(t, "b", 2)) {
        t->b = lad_matrices_new(t, "b", t->dtype, n, n, LAD_PLACE_PACKED);
        for (lad_test_place p = lad_places(t->b); lad_next_place(&p);)
            lad_give(t->b, p.at, p.row == p.column ? 2 : 0);
        lad_expect_any(t->b);
        args->b = t->b->device;
    }
    lad_expect_any(lad_values_new(t, lad_dtype_complex(t->dtype), 2 * n));
    t->c = vectors_new(t, "c", lad_dtype_complex(t->dtype), n, (args->left + args->right) * n, &args->c);
    t->judge = judge_ratios;
}
