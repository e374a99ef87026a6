/* The cases that rest on Householder reflectors: QR, and the spectra, whose matrices are known ones
 * turned by a few reflectors. */
#include "backends/selftest/cases.h"

#define TURNING_REFLECTORS 3

/* x = (1 - tau v v^H) x, for `length` elements of x that lie `step` apart. */
static void reflect(lad_number *x, int64_t step, int64_t length, const lad_number *v, lad_number tau)
{
    lad_number along = 0;
    for (int64_t i = 0; i < length; i++)
        along += conj(v[i]) * x[i * step];
    along *= tau;
    for (int64_t i = 0; i < length; i++)
        x[i * step] -= along * v[i];
}

static double squared_norm(const lad_number *v, int64_t length)
{
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += creal(v[i] * conj(v[i]));
    return sum;
}

/* A scalar with which v's reflector is unitary. */
static lad_number draw_tau(lad_trial *t, const lad_number *v, int64_t length)
{
    return (1 + cexp(LAD_NUMBER(0, cimag(lad_draw(t))))) / squared_norm(v, length);
}

/* Reflector j of a matrix, from the diagonal down, in the image that `read` reads. */
typedef lad_number reader(const lad_test_operand *x, int64_t at);
static void read_reflector(lad_number *v, reader *read, const lad_test_operand *a, int64_t index, int64_t j)
{
    for (int64_t i = j; i < a->rows; i++)
        v[i - j] = i == j ? 1 : read(a, lad_at(a, index, i, j));
}

/* t->numbers holds m x n of x, then room for a reflector. x = Q x or Q^H x, from t->a and t->values. */
static void apply_q(lad_trial *t, reader *read, int64_t index, int64_t n, bool adjoint)
{
    const int64_t m = t->a->rows, k = t->values->rows;
    lad_number *v = t->numbers + m * n;
    for (int64_t turn = 0; turn < k; turn++) {
        const int64_t j = adjoint ? turn : k - 1 - turn;
        const lad_number tau = read(t->values, lad_at(t->values, index, j, 0));
        read_reflector(v, read, t->a, index, j);
        for (int64_t column = 0; column < n; column++)
            reflect(t->numbers + column * m + j, 1, m - j, v, adjoint ? conj(tau) : tau);
    }
}

static void judge_qr(lad_trial *t, int64_t index)
{
    const lad_test_operand *a = t->a;
    const int64_t m = a->rows, n = a->columns;
    for (int64_t j = 0; j < t->values->rows; j++) {
        const lad_number tau = lad_got(t->values, lad_at(t->values, index, j, 0));
        read_reflector(t->numbers, lad_got, a, index, j);
        lad_require(t, "a reflector's unitarity", index,
                    cabs(tau * conj(tau) * squared_norm(t->numbers, m - j) - 2 * creal(tau)),
                    lad_rounding(t, m));
    }
    for (int64_t i = 0; i < m * n; i++)
        t->numbers[i] = i % m <= i / m ? lad_got(a, index * m * n + i) : 0;
    apply_q(t, lad_got, index, n, false);
    for (int64_t i = 0; i < m * n; i++)
        lad_require(t, "a - Q R", index, cabs(t->numbers[i] - lad_given(a, index * m * n + i)),
                    lad_rounding(t, m));
}

void lad_case_geqrf(lad_trial *t)
{
    const int64_t m = t->matrix.m, n = t->matrix.n;
    t->a = lad_matrices_drawn(t, "a", m, n, LAD_PLACE_PACKED);
    t->matrix.a = t->a->device;
    lad_expect_any(t->a);
    lad_expect_any(lad_values_new(t, t->dtype, lad_least(m, n)));
    t->numbers = lad_trial_allocate(t, m * (n + 1), sizeof *t->numbers);
    t->judge = judge_qr;
}

/* Sets up the reflectors, and expects Q or Q^H times `x` there; times the identity if x is a itself. */
static void expect_q_times(lad_trial *t, lad_test_operand *x)
{
    const int64_t m = t->matrix.m, n = t->matrix.n;
    t->matrix.a = t->a->device;
    t->numbers = lad_trial_allocate(t, m * (n + 1), sizeof *t->numbers);
    lad_values_new(t, t->dtype, t->matrix.k);
    if (t->a->device.stride == 0)
        t->matrix.values_stride = t->values->device.stride = 0;
    for (int64_t index = 0; index < t->a->count; index++) {
        for (int64_t j = 0; j < t->matrix.k; j++) {
            read_reflector(t->numbers, lad_given, t->a, index, j);
            lad_give(t->values, lad_at(t->values, index, j, 0), draw_tau(t, t->numbers, m - j));
        }
    }
    for (int64_t index = 0; index < t->plan.count; index++) {
        for (int64_t i = 0; i < m * n; i++)
            t->numbers[i] = x == t->a ? i % m == i / m : lad_given(x, lad_at(x, index, i % m, i / m));
        apply_q(t, lad_given, index, n, t->matrix.trans_a != LAD_TRANS_N);
        for (int64_t i = 0; i < m * n; i++)
            lad_expect(x, lad_at(x, index, i % m, i / m), t->numbers[i], lad_rounding(t, m));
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

    lad_number *v = lad_trial_allocate(t, m, sizeof *v);
    for (int64_t turn = 0; turn < TURNING_REFLECTORS * t->plan.count; turn++) {
        lad_number *matrix = t->numbers + turn / TURNING_REFLECTORS * m * n;
        for (int64_t i = 0; i < m; i++)
            v[i] = lad_draw(t);
        lad_number tau = draw_tau(t, v, m);
        for (int64_t j = 0; j < n; j++)
            reflect(matrix + j * m, 1, m, v, tau);
        for (int64_t j = 0; j < n; j++)
            v[j] = similar ? conj(v[j]) : lad_draw(t);
        tau = similar ? conj(tau) : draw_tau(t, v, n);
        for (int64_t i = 0; i < m; i++)
            reflect(matrix + i, m, n, v, tau);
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
    for (int64_t j = 0; j < x->columns; j++) {
        for (int64_t other = orthogonal ? 0 : j; other <= j; other++) {
            lad_number sum = other == j ? -1 : 0;
            for (int64_t i = 0; i < x->rows; i++)
                sum += conj(lad_got(x, lad_at(x, index, i, other))) * lad_got(x, lad_at(x, index, i, j));
            lad_require(t, "the product of two vectors", index, cabs(sum), spectral_tolerance(t));
        }
    }
}

/* a v = value u for each value, where u is a column of t->b. So is v, unless t->c holds V^H. */
static void require_pairs(lad_trial *t, int64_t index)
{
    const int64_t m = t->matrix.m, n = t->matrix.n;
    for (int64_t j = 0; j < n; j++) {
        const lad_number value = lad_got(t->values, index * n + j) / scale_of(t);
        for (int64_t i = 0; i < m; i++) {
            lad_number sum = -value * lad_got(t->b, lad_at(t->b, index, i, j));
            for (int64_t k = 0; k < n; k++)
                sum += t->numbers[lad_at(t->a, index, i, k)] *
                       (t->c ? conj(lad_got(t->c, lad_at(t->c, index, j, k)))
                             : lad_got(t->b, lad_at(t->b, index, k, j)));
            lad_require(t, "a times a vector", index, cabs(sum), spectral_tolerance(t));
        }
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
