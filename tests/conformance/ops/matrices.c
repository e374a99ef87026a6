#include "tests/conformance/ops/matrices.h"

#include <math.h>

const char *const transpositions[] = {[PLAIN] = "n", [TRANSPOSED] = "t", [ADJOINT] = "c"};

operand matrices_with_spectra(trial *t, conditioning hardest)
{
    static const double scales[] = {1, 1, 0x1p-14, 0x1p14};
    const extent *e = t->extent;
    t->spectra = matrices_new(LAD_C128, e->first, (dims)DIMS(smaller(e->m, e->n)));
    for (int64_t i = 0; i < dims_count(e->first); i++) {
        const conditioning kind = t->plain ? WELL_CONDITIONED : draw(t, (int)hardest + 1);
        fill_spectrum(&t->random, t->dtype, kind, t->plain ? 1 : scales[draw(t, 4)],
                      matrix_at(&t->spectra, i));
    }
    return matrices_new(t->dtype, e->first, (dims)DIMS(e->m, e->n));
}

operand *add_general(trial *t, conditioning hardest)
{
    const operand a = matrices_with_spectra(t, hardest);
    for (int64_t i = 0; i < dims_count(a.batch); i++)
        fill_with_singular_values(&t->random, t->dtype, matrix_at(&t->spectra, i), matrix_at(&a, i));
    return add_matrices(t, a);
}

void add_hermitian(trial *t, structure kind, bool upper, conditioning hardest)
{
    const operand all = matrices_with_spectra(t, hardest);
    const bool imaginary_diagonal = one_in(t, 4);
    for (int64_t i = 0; i < dims_count(all.batch); i++) {
        const matrix spectrum = matrix_at(&t->spectra, i), a = matrix_at(&all, i);
        for (int64_t j = 0; j < spectrum.cols; j++)
            spectrum.at[j] *= kind == HERMITIAN && one_in(t, 2) ? -1 : 1;
        fill_hermitian(&t->random, t->dtype, spectrum, a);
        fill_unused_with_nan(a, upper, false);
        for (int64_t j = 0; j < a.rows && imaginary_diagonal; j++)
            AT(a, j, j) += I * creal(AT(a, j, j));
    }
    t->structure = kind;
    t->upper = upper;
    add_matrices(t, all);
}

static operand sides_like(const trial *t, dims batch, int64_t length, bool on_right)
{
    const int64_t k = t->extent->k;
    const dims core = k == VECTOR ? (dims)DIMS(length)
                      : on_right  ? (dims)DIMS(k, length)
                                  : (dims)DIMS(length, k);
    operand sides = matrices_new(t->dtype, batch, core);
    if (k == VECTOR && !on_right) {
        sides.rows = length;
        sides.cols = 1;
    }
    return sides;
}

void add_right_hand_side(trial *t, int64_t length, bool on_right)
{
    operand b = sides_like(t, t->extent->second, length, on_right);
    b.x = random_array(&t->random, t->dtype, b.x.shape);
    add_matrices(t, b);
}

void expect_solution(trial *t, int64_t length, bool on_right)
{
    const operand x = sides_like(t, t->batch, length, on_right);
    expect(t, x.x)->expected = x;
}

matrix input_matrix(const trial *t, const item *one)
{
    const matrix a = one->in[0];
    if (t->structure == TRIANGULAR)
        return triangle(a, a.rows, a.cols, t->upper, flag_is_on(t, "unit_diagonal"));
    return t->structure == HERMITIAN || t->structure == POSITIVE ? hermitian(a, t->upper) : a;
}

transposition transposition_of(const trial *t, const char *key)
{
    return word_is(t, key, "t") ? TRANSPOSED : word_is(t, key, "c") ? ADJOINT : PLAIN;
}

void sometimes_ask(trial *t, const char *receipt)
{
    /* Not often, since a receipt keeps the daemon from working in place. */
    if (t->extent->weight != BULKY && !(t->subject->traits & FUSED) && one_in(t, 4))
        set_flag(t, receipt, true, false);
}

value set_scalar(trial *t, const char *key)
{
    return set_option(t,
                      (option){.key = key, .kind = NUMBER, .number = 2 * random_value(&t->random, t->dtype)})
        ->number;
}

static double judged(trial *t, const char *what, double error, double unit)
{
    require_small(t, what, error, unit);
    return error == 0 ? 0 : error / unit;
}

double require_product(trial *t, const char *what, matrix a, matrix product_of_factors)
{
    return judged(t, what, norm1(difference(a, product_of_factors)),
                  (double)larger(a.rows, a.cols) * norm1(a) * epsilon(t->dtype));
}

double require_orthonormal_columns(trial *t, const char *what, matrix q)
{
    return judged(t, what, norm1(difference(identity(q.cols), product(adjoint(q), q))),
                  (double)q.rows * epsilon(t->dtype));
}

void require_triangular(trial *t, matrix a, bool upper)
{
    require(t, norm1(difference(a, triangle(a, a.rows, a.cols, upper, false))) == 0,
            "the unused triangle is not zero, or the factor is not finite");
}

void require_receipt(trial *t, const item *one, double own)
{
    if (!flag_is_on(t, "verify"))
        return;
    /* Both figures are sums of rounding errors, and those of a small matrix may happen to cancel. */
    const double reported = one->reports[RESIDUAL],
                 noise = smaller(one->in[0].rows, one->in[0].cols) < 16 ? 3 : 2e-3;
    if (isnan(own))
        require(t, reported >= 0 && reported < RESIDUAL_LIMIT, "the receipt's residual is %.3g", reported);
    else
        require(t, reported >= 0 && reported <= 16 * own + noise && own <= 16 * reported + noise,
                "the receipt's residual is %.3g, and the suite's %.3g", reported, own);
}

bool all_finite(matrix a)
{
    for (int64_t i = 0; i < a.rows * a.cols; i++)
        if (!isfinite(creal(a.at[i])) || !isfinite(cimag(a.at[i])))
            return false;
    return true;
}
