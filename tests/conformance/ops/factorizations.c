/* cholesky, lu, slogdet, det and qr. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

static void prepare_cholesky(trial *t)
{
    add_hermitian(t, POSITIVE, set_flag(t, "upper", cross(t, 2), false), ILL_CONDITIONED);
    sometimes_ask(t, "verify");
    expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->n));
}

static void judge_cholesky(trial *t, const item *one)
{
    const matrix a = input_matrix(t, one), lower = t->upper ? adjoint(one->out[0]) : one->out[0];
    require_triangular(t, lower, false);
    for (int64_t i = 0; i < a.rows; i++) {
        const value diagonal = AT(lower, i, i);
        require(t, creal(diagonal) > 0 && cimag(diagonal) == 0, "the diagonal is not real and positive");
        AT(a, i, i) += one->reports[JITTER];
    }
    require_receipt(t, one, require_product(t, "a - l l^H", a, product(lower, adjoint(lower))));
}

#define FIRST_JITTER 0x1p-9
#define DEFAULT_TRIES 6

/* Matrix i falls short by half of what try number i % 4 adds, so that try is the first to succeed. */
static double needed_jitter(int64_t index)
{
    return index % 4 ? FIRST_JITTER * pow(10, (double)(index % 4 - 1)) : 0;
}

static void prepare_jitter(trial *t)
{
    const operand a = matrices_with_spectra(t, WELL_CONDITIONED);
    const int tries = one_in(t, 2) ? DEFAULT_TRIES : 1 + draw(t, 3);
    t->structure = POSITIVE;
    t->upper = set_flag(t, "upper", cross(t, 2), false);
    for (int64_t i = 0; i < dims_count(a.batch); i++) {
        const matrix spectrum = matrix_at(&t->spectra, i);
        fill_spectrum(&t->random, t->dtype, WELL_CONDITIONED, 1, spectrum);
        if (needed_jitter(i) > 0)
            spectrum.at[spectrum.cols - 1] = -needed_jitter(i) / 2;
        fill_hermitian(&t->random, t->dtype, spectrum, matrix_at(&a, i));
        fill_unused_with_nan(matrix_at(&a, i), t->upper, false);
    }
    add_matrices(t, a);
    set_option(t, (option){.key = "jitter", .kind = NUMBER, .number = FIRST_JITTER});
    if (tries != DEFAULT_TRIES)
        set_integer(t, "jitter_tries", tries);
    if (tries < 3 && tries + 1 < dims_count(a.batch))
        expect_refusal(t, LAD_NOT_POSITIVE_DEFINITE, "batch index", tries + 1);
    sometimes_ask(t, "verify");
    expect_each(t, t->dtype, (dims)DIMS(a.rows, a.cols));
}

static void judge_jitter(trial *t, const item *one)
{
    const double needed = needed_jitter(t->judged_matrix);
    require(t, fabs(one->reports[JITTER] - needed) <= 1e-6 * needed, "the jitter is %g, not %g",
            one->reports[JITTER], needed);
    judge_cholesky(t, one);
}

static void prepare_lu(trial *t)
{
    const extent *e = t->extent;
    add_general(t, ILL_CONDITIONED);
    sometimes_ask(t, "verify");
    expect_each(t, t->dtype, (dims)DIMS(e->m, e->n));
    expect_each(t, LAD_I32, (dims)DIMS(smaller(e->m, e->n)));
    /* A wide matrix of full rank may still have a zero pivot, which a dense one makes unlikely. */
    for (int64_t i = 0; e->m < e->n && i < t->inputs[0].x.count; i++)
        t->inputs[0].x.at[i] = random_value(&t->random, t->dtype);
}

static void judge_lu(trial *t, const item *one)
{
    const matrix lu = one->out[0], pivots = one->out[1];
    /* Complex pivots are chosen by |re| + |im|. */
    const double largest_multiplier = (is_complex(t->dtype) ? sqrt(2) : 1) * (1 + 8 * epsilon(t->dtype));
    for (int64_t j = 0; j < pivots.cols; j++) {
        const double pivot = creal(pivots.at[j]);
        if (!require(t, pivot > (double)j && pivot <= (double)lu.rows, "a pivot is %g", pivot))
            return;
        for (int64_t i = j + 1; i < lu.rows; i++)
            require(t, modulus(AT(lu, i, j)) <= largest_multiplier, "a multiplier is %g",
                    modulus(AT(lu, i, j)));
    }
    const double own = require_product(t, "a - p l u", one->in[0], lu_product(lu, pivots.at));
    if (one->info == 0)
        require_receipt(t, one, own);
}

static void prepare_slogdet(trial *t)
{
    add_general(t, ILL_CONDITIONED);
    expect_each(t, t->dtype, (dims){0});
    expect_each(t, dtypes[t->dtype].real, (dims){0});
}

static void judge_slogdet(trial *t, const item *one)
{
    const matrix a = one->in[0];
    const inversion reference = inverted(a);
    const double condition = a.rows ? creal(one->spectrum.at[0] / one->spectrum.at[a.rows - 1]) : 0;
    const double unit = (double)a.rows * condition * epsilon(t->dtype);
    const value sign = *one->out[0].at;
    require_small(t, "the sign", modulus(sign - reference.sign), is_complex(t->dtype) ? unit : 0);
    require_small(t, "the sign's modulus", fabs(modulus(sign) - 1), (double)a.rows * epsilon(t->dtype));
    require_small(t, "logabsdet", modulus(*one->out[1].at - reference.log_determinant),
                  unit + reference.log_magnitudes * epsilon(t->dtype));
}

static void prepare_det(trial *t)
{
    add_general(t, ILL_CONDITIONED);
    expect_each(t, t->dtype, (dims){0});
}

static void judge_det(trial *t, const item *one)
{
    const matrix a = one->in[0];
    const inversion reference = inverted(a);
    const double condition = a.rows ? creal(one->spectrum.at[0] / one->spectrum.at[a.rows - 1]) : 0;
    const double unit = ((double)a.rows * condition + reference.log_magnitudes) * epsilon(t->dtype);
    const double size = exp(reference.log_determinant), least = ldexp(1, dtypes[t->dtype].min_exponent);
    if (size < largest(t->dtype) / 2)
        require_small(t, "det", modulus(*one->out[0].at - reference.sign * size), unit * fmax(size, least));
    else
        require(t, modulus(*one->out[0].at) >= largest(t->dtype) / 4, "det is too small");
}

static void prepare_qr(trial *t)
{
    enum { REDUCED, COMPLETE, R_ALONE };
    static const char *const modes[] = {"reduced", "complete", "r"};
    const int64_t m = t->extent->m, n = t->extent->n;
    const int mode = set_word(t, "mode", modes, cross(t, 3));
    const int64_t inner = mode == COMPLETE ? m : smaller(m, n);
    add_general(t, ALL_ZERO);
    sometimes_ask(t, "verify");
    if (mode != R_ALONE)
        expect_each(t, t->dtype, (dims)DIMS(m, inner));
    expect_each(t, t->dtype, (dims)DIMS(inner, n));
}

static void judge_qr(trial *t, const item *one)
{
    const matrix a = one->in[0], q = one->out[0], r = one->out[t->output_count - 1];
    require_triangular(t, r, true);
    if (t->output_count == 2) {
        const double own = require_product(t, "a - q r", a, product(q, r));
        require_receipt(t, one, worse(own, require_orthonormal_columns(t, "I - q^H q", q)));
        return;
    }
    require_small(t, "a^H a - r^H r", norm1(difference(product(adjoint(a), a), product(adjoint(r), r))),
                  (double)larger(a.rows, a.cols) * norm1(a) * norm1(adjoint(a)) * epsilon(t->dtype));
    require_receipt(t, one, NAN);
}

const subject factorization_subjects[] = {
    {"cholesky", prepare_cholesky, judge_cholesky, matrix_extents, FLOAT_TYPES,
     MATRIX_OP | SQUARE | FACTORIZES | IN_BULK, 0},
    {"cholesky", prepare_jitter, judge_jitter, few_matrices, FLOAT_TYPES, MATRIX_OP | SQUARE | SPECIAL, 0},
    {"lu", prepare_lu, judge_lu, small_orders, REAL_TYPES, MATRIX_OP | SQUARE | SPECIAL | FUSED, 0},
    {"cholesky", prepare_cholesky, judge_cholesky, small_orders, REAL_TYPES,
     MATRIX_OP | SQUARE | SPECIAL | FUSED, 0},
    {"lu", prepare_lu, judge_lu, matrix_extents, FLOAT_TYPES, MATRIX_OP | FACTORIZES, 0},
    {"det", prepare_det, judge_det, matrix_extents, FLOAT_TYPES, MATRIX_OP | SQUARE | FACTORIZES, 0},
    {"det", prepare_det, judge_det, small_orders, REAL_TYPES, MATRIX_OP | SPECIAL | FUSED, 0},
    {"slogdet", prepare_slogdet, judge_slogdet, matrix_extents, FLOAT_TYPES, MATRIX_OP | SQUARE | FACTORIZES,
     0},
    {"qr", prepare_qr, judge_qr, matrix_extents, FLOAT_TYPES, MATRIX_OP | FACTORIZES, 0},
    {0},
};
