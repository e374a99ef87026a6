/* lstsq and pinv: the residual is orthogonal to a's columns, and x lies in the span of its rows. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

#define CUT_OFF 0x1p-7

enum { AUTO, BY_QR, BY_SVD, WITH_RCOND };

/* The ideal matrices are rank-deficient, and the inputs have small values in place of their zeros. */
static void add_nearly_deficient(trial *t)
{
    const operand a = matrices_with_spectra(t, CLUSTERED);
    t->ideal = matrices_new(t->dtype, a.batch, (dims)DIMS(a.rows, a.cols));
    for (int64_t i = 0; i < dims_count(a.batch); i++) {
        const matrix kept = matrix_at(&t->spectra, i), whole = transposed(kept, PLAIN);
        for (int64_t j = 1 + draw(t, (int)kept.cols + 1); j < kept.cols; j++) {
            whole.at[j] *= CUT_OFF / 2;
            kept.at[j] = 0;
        }
        source same_rotations = t->random;
        fill_with_singular_values(&same_rotations, t->dtype, kept, matrix_at(&t->ideal, i));
        fill_with_singular_values(&t->random, t->dtype, whole, matrix_at(&a, i));
    }
    add_matrices(t, a);
    set_option(t, (option){.key = "rcond", .kind = NUMBER, .number = CUT_OFF});
}

static void add_matrix_and_driver(trial *t, bool has_receipts)
{
    static const char *const drivers[] = {"auto", "qr", "svd"};
    const extent *e = t->extent;
    const int driver = cross(t, t->plain ? WITH_RCOND : WITH_RCOND + 1);
    if (driver == WITH_RCOND) {
        add_nearly_deficient(t);
        set_word(t, "driver", drivers, one_in(t, 2) ? AUTO : BY_SVD);
    } else {
        /* At a small order, rounding alone can lift a zero above the cut-off of the SVD driver. */
        const bool finds_rank = driver == AUTO || (driver == BY_SVD && larger(e->m, e->n) >= 13);
        add_general(t, finds_rank ? ALL_ZERO : ILL_CONDITIONED);
        set_word(t, "driver", drivers, driver);
        if (has_receipts) {
            sometimes_ask(t, "verify");
            sometimes_ask(t, "condition");
        }
    }
}

static void prepare_pinv(trial *t)
{
    add_matrix_and_driver(t, false);
    expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->m));
    expect_each(t, LAD_I32, (dims){0});
}

static void prepare_lstsq(trial *t)
{
    const extent *e = t->extent;
    add_matrix_and_driver(t, true);
    add_right_hand_side(t, e->m, false);
    expect_solution(t, e->n, false);
    expect_each(t, LAD_I32, (dims){0});
}

/* The condition of R in the 1-norm is within its order of that in the 2-norm. */
static void require_condition(trial *t, const item *one)
{
    const int64_t order = one->spectrum.cols;
    if (!flag_is_on(t, "condition") || order == 0)
        return;
    const double last = creal(one->spectrum.at[order - 1]), estimate = one->reports[RCOND];
    const double exact = last > 0 ? last / creal(one->spectrum.at[0]) : 0, margin = 4 * (double)order;
    require(t, estimate >= exact / margin && estimate <= (exact + 8 * epsilon(t->dtype)) * margin,
            "rcond is %.3g, and that in the 2-norm %.3g", estimate, exact);
}

static void require_least_squares(trial *t, const item *one, matrix a, matrix x)
{
    const matrix b = one->in[1], residual = difference(b, product(a, x));
    int64_t rank = 0;
    while (rank < one->spectrum.cols && one->spectrum.at[rank] != 0)
        rank++;
    require(t, *one->out[1].at == (double)rank, "the rank is %g, not %d", creal(*one->out[1].at), (int)rank);

    const matrix gradient = product(adjoint(a), residual), basis = row_basis(a, rank);
    const matrix outside = difference(x, product(adjoint(basis), product(basis, x)));
    const double unit = (double)larger(a.rows, a.cols) * epsilon(t->dtype);
    const double norm = norm1(a), adjoint_norm = norm1(adjoint(a));
    const double condition = rank ? creal(one->spectrum.at[0] / one->spectrum.at[rank - 1]) : 0;
    for (int64_t j = 0; j < b.cols; j++) {
        const double length = column_norm(x, j), size = norm * length + column_norm(b, j);
        require_small(t, "a^H (b - a x)", column_norm(gradient, j), unit * adjoint_norm * size);
        if (rank == a.rows)
            require_small(t, "b - a x", column_norm(residual, j), unit * size);
        if (rank < a.cols)
            require_small(t, "x in the null space", column_norm(outside, j), unit * condition * length);
    }
}

static void judge_lstsq(trial *t, const item *one)
{
    require_least_squares(t, one, one->ideal.at ? one->ideal : one->in[0], one->out[0]);
    require_receipt(t, one, NAN);
    require_condition(t, one);
}

/* A tall matrix's is made row by row, so it is the rows that solve least-squares problems to rounding. */
static void judge_pinv(trial *t, const item *one)
{
    const matrix a = one->ideal.at ? one->ideal : one->in[0];
    const bool by_rows = a.rows >= a.cols;
    item system = *one;
    system.in[1] = identity(by_rows ? a.cols : a.rows);
    require_least_squares(t, &system, by_rows ? adjoint(a) : a, by_rows ? adjoint(one->out[0]) : one->out[0]);
}

/* Columns in very different units, which only a driver that scales them takes for independent. */
static double column_unit(const trial *t, int64_t column)
{
    return column % 2 ? epsilon(t->dtype) / 16 : 1;
}

static void prepare_units(trial *t)
{
    const operand *a = add_general(t, CLUSTERED);
    t->ideal = *a;
    t->ideal.x = array_copy(a->x);
    for (int64_t i = 0; i < a->x.count; i++)
        a->x.at[i] *= column_unit(t, i % a->cols);
    add_right_hand_side(t, a->rows, false);
    expect_solution(t, a->cols, false);
    expect_each(t, LAD_I32, (dims){0});
}

static void judge_units(trial *t, const item *one)
{
    const matrix x = transposed(one->out[0], PLAIN);
    for (int64_t i = 0; i < x.rows * x.cols; i++)
        x.at[i] *= column_unit(t, i / x.cols);
    require_least_squares(t, one, one->ideal, x);
}

static const extent tall_extents[] = {
    {LIGHT, 9, 4, 2, DIMS(3), DIMS(3)}, {MEDIUM, 70, 35, VECTOR, {0}, {0}}, {0}};

const subject lstsq_subjects[] = {
    {"lstsq", prepare_lstsq, judge_lstsq, matrix_extents, FLOAT_TYPES, STREAMS | SOLVES | FACTORIZES, 0},
    {"lstsq", prepare_units, judge_units, tall_extents, FLOAT_TYPES, STREAMS | SPECIAL, 0},
    {"pinv", prepare_pinv, judge_pinv, matrix_extents, FLOAT_TYPES, STREAMS | ONE_INPUT | FACTORIZES, 0},
    {0},
};
