/* The square solvers: solve, inv, triangular_solve, cholesky_solve and lu_solve. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

static const char *const assumptions[] = {"general", "positive", "detect"};

static void ask_for_receipts(trial *t)
{
    sometimes_ask(t, "verify");
    sometimes_ask(t, "condition");
}

static void finish_system(trial *t, bool on_right)
{
    add_right_hand_side(t, t->extent->n, on_right);
    ask_for_receipts(t);
    expect_solution(t, t->extent->n, on_right);
}

static void require_condition(trial *t, const item *one, matrix a)
{
    if (!flag_is_on(t, "condition"))
        return;
    const double exact = a.rows ? 1 / (norm1(a) * norm1(inverted(a).inverse)) : 1,
                 estimate = one->reports[RCOND];
    /* An estimate of a norm falls short, if anything. */
    require(t, estimate > exact / 2 && estimate < exact * 16, "rcond is %.3g, and the true one %.3g",
            estimate, exact);
}

static double scaled_residual(const trial *t, matrix a, matrix x, matrix residual)
{
    const double error = norm1(residual);
    return error == 0 ? 0 : error / ((double)a.rows * norm1(a) * norm1(x) * epsilon(t->dtype));
}

/* Judges each column of a x = b, or each row of x a = b, on its own. */
static void require_solution(trial *t, const item *one, matrix a, matrix b, bool on_right)
{
    const matrix x = one->out[0], residual = difference(b, on_right ? product(x, a) : product(a, x));
    const matrix errors = on_right ? adjoint(residual) : residual, solutions = on_right ? adjoint(x) : x;
    const double unit = (double)a.rows * norm1(on_right ? adjoint(a) : a) * epsilon(t->dtype);
    for (int64_t j = 0; j < errors.cols; j++)
        require_small(t, "b - a x", column_norm(errors, j), unit * column_norm(solutions, j));
    require_receipt(t, one, scaled_residual(t, a, x, residual));
    require_condition(t, one, a);
}

static void add_assumed(trial *t)
{
    if (set_word(t, "assume", assumptions, cross(t, 2)))
        add_hermitian(t, POSITIVE, false, ILL_CONDITIONED);
    else
        add_general(t, ILL_CONDITIONED);
}

/* The matrices are all of one kind, or each of its own. A dominant diagonal keeps each kind regular. */
static void add_detectable(trial *t)
{
    enum { LOWER, UPPER, DEFINITE, INDEFINITE, FULL, MIXED };
    const int64_t n = t->extent->n;
    const int chosen = cross(t, MIXED + 1);
    const operand all = matrices_new(t->dtype, t->extent->first, (dims)DIMS(n, n));
    for (int64_t index = 0; index < dims_count(all.batch); index++) {
        const matrix a = matrix_at(&all, index);
        const int kind = chosen == MIXED ? draw(t, MIXED) : chosen;
        for (int64_t i = 0; i < n; i++) {
            for (int64_t j = 0; j < i; j++) {
                const value entry = random_value(&t->random, t->dtype) / (double)n;
                AT(a, i, j) = kind == UPPER ? 0 : entry;
                AT(a, j, i) = kind == LOWER ? 0 : kind == FULL ? -entry : conj(entry);
            }
            AT(a, i, i) = kind == INDEFINITE && i == n / 2 ? -4 : 4;
        }
    }
    add_matrices(t, all);
    set_word(t, "assume", assumptions, 2);
}

static void prepare_detected_solve(trial *t)
{
    add_detectable(t);
    finish_system(t, false);
}

static void prepare_solve(trial *t)
{
    add_assumed(t);
    finish_system(t, false);
}

static void judge_solve(trial *t, const item *one)
{
    require_solution(t, one, input_matrix(t, one), one->in[1], false);
}

/* Wilkinson's matrix doubles its last column at each step of LU. */
static void prepare_growth(trial *t)
{
    const int64_t n = dtypes[t->dtype].digits + 4;
    const operand a = matrices_new(t->dtype, t->extent->first, (dims)DIMS(n, n));
    for (int64_t row = 0; row < a.x.count / n; row++) {
        value *entries = a.x.at + row * n;
        for (int64_t j = 0; j <= row % n; j++)
            entries[j] = j < row % n ? -1 : 1.0625;
        entries[n - 1] = random_between(&t->random, 0.5, 1);
    }
    add_matrices(t, a);
    add_right_hand_side(t, n, false);
    set_flag(t, "verify", true, false);
    expect_solution(t, n, false);
}

/* The solution is so far into the subnormal numbers that it keeps only a few bits, and the receipt must say
 * how bad it is. */
static void prepare_underflow(trial *t)
{
    const int64_t n = t->extent->n;
    const operand a = matrices_new(t->dtype, t->extent->first, (dims)DIMS(n, n));
    for (int64_t i = 0; i < a.x.count; i++)
        a.x.at[i] = 0x1p100 * (i / n == i % n ? 1 : random_between(&t->random, 0, 0.125));
    add_matrices(t, a);
    add_right_hand_side(t, n, false);
    const array b = t->inputs[1].x;
    for (int64_t i = 0; i < b.count; i++)
        b.at[i] *= 0x1p-43;
    set_flag(t, "verify", true, false);
    expect_solution(t, n, false);
}

static void judge_bad_solution(trial *t, const item *one)
{
    const matrix a = one->in[0], x = one->out[0];
    const double own = scaled_residual(t, a, x, difference(one->in[1], product(a, x)));
    require(t, own > RESIDUAL_LIMIT, "the residual %.3g is too small to try the receipt", own);
    require(t, fabs(one->reports[RESIDUAL] - own) < own / 10,
            "the receipt's residual is %.3g, and the suite's %.3g", one->reports[RESIDUAL], own);
}

static void prepare_inv(trial *t)
{
    add_assumed(t);
    ask_for_receipts(t);
    expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->n));
}

static void prepare_detected_inv(trial *t)
{
    add_detectable(t);
    ask_for_receipts(t);
    expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->n));
}

/* A stable inversion has a small residual on one side, which depends on the method. */
static void judge_inv(trial *t, const item *one)
{
    const matrix a = input_matrix(t, one), x = one->out[0], eye = identity(a.rows);
    const double right = scaled_residual(t, a, x, difference(eye, product(a, x)));
    require_small(t, "I - a x",
                  right < 1 ? right : fmin(right, scaled_residual(t, a, x, difference(eye, product(x, a)))),
                  1);
    require_receipt(t, one, right);
    require_condition(t, one, a);
}

/* Factors, of which one in three is graded by rows to be ill conditioned. */
static void add_factors(trial *t, structure kind, bool upper, bool unit_diagonal, double grading)
{
    const int64_t n = t->extent->n;
    const operand all = matrices_new(t->dtype, t->extent->first, (dims)DIMS(n, n));
    for (int64_t index = 0; index < dims_count(all.batch); index++) {
        const matrix a = matrix_at(&all, index);
        const double step = !t->plain && one_in(t, 3) ? pow(epsilon(t->dtype), grading / (double)n) : 1;
        double scale = 1;
        fill_triangles(&t->random, t->dtype, a);
        for (int64_t i = 0; i < n; i++) {
            for (int64_t j = upper ? i : 0; j < (upper ? n : i + 1); j++)
                AT(a, i, j) *= scale;
            scale *= step;
        }
        if (kind == TRIANGULAR)
            fill_unused_with_nan(a, upper, unit_diagonal);
        if (unit_diagonal && n > 0)
            AT(a, n - 1, n - 1) = 0;
    }
    t->structure = kind;
    t->upper = upper;
    add_matrices(t, all);
}

static void prepare_triangular_solve(trial *t)
{
    static const char *const sides[] = {"left", "right"};
    const bool on_right = set_word(t, "side", sides, cross(t, 2));
    const bool upper = set_flag(t, "upper", cross(t, 2), false);
    const bool unit_diagonal = set_flag(t, "unit_diagonal", !t->plain && cross(t, 2), false);
    set_word(t, "trans", transpositions, cross(t, 3));
    if (one_in(t, 2))
        set_scalar(t, "alpha");
    add_factors(t, TRIANGULAR, upper, unit_diagonal, 0.5);
    finish_system(t, on_right);
}

static void judge_triangular_solve(trial *t, const item *one)
{
    require_solution(t, one, transposed(input_matrix(t, one), transposition_of(t, "trans")),
                     scaled(one->in[1], number_of(t, "alpha", 1)), word_is(t, "side", "right"));
}

static void prepare_cholesky_solve(trial *t)
{
    add_factors(t, TRIANGULAR, set_flag(t, "upper", cross(t, 2), false), false, 0.25);
    const operand *factors = &t->inputs[0];
    for (int64_t row = 0; row < dims_count(factors->batch) * factors->rows; row++) {
        value *diagonal = &factors->x.at[row * factors->cols + row % factors->rows];
        *diagonal = rounded(t->dtype, modulus(*diagonal));
    }
    finish_system(t, false);
}

static void judge_cholesky_solve(trial *t, const item *one)
{
    const matrix factor = input_matrix(t, one), lower = t->upper ? adjoint(factor) : factor;
    require_solution(t, one, product(lower, adjoint(lower)), one->in[1], false);
}

static void prepare_lu_solve(trial *t)
{
    const int64_t n = t->extent->n;
    set_word(t, "trans", transpositions, cross(t, 3));
    add_factors(t, PACKED_LU, true, false, 0.5);
    const operand pivots = matrices_new(LAD_I32, one_in(t, 8) ? (dims){0} : t->extent->first, (dims)DIMS(n));
    /* LU never swaps with an earlier row, but such a pivot is in range. */
    const bool any_row = one_in(t, 4);
    const bool zero_based = one_in(t, 3);
    set_flag(t, "zero_based", zero_based, false);
    for (int64_t i = 0; i < pivots.x.count; i++)
        pivots.x.at[i] = (double)(n - random_below(&t->random, any_row ? n : n - i % n) - zero_based);
    add_matrices(t, pivots);
    finish_system(t, false);
}

static void judge_lu_solve(trial *t, const item *one)
{
    const matrix pivots = transposed(one->in[1], PLAIN);
    for (int64_t i = 0; i < pivots.rows * pivots.cols; i++)
        pivots.at[i] += flag_is_on(t, "zero_based");
    require_solution(t, one, transposed(lu_product(one->in[0], pivots.at), transposition_of(t, "trans")),
                     one->in[2], false);
}

static void prepare_bad_pivot(trial *t)
{
    prepare_lu_solve(t);
    const double base = !flag_is_on(t, "zero_based");
    const double out_of_range[] = {base - 1, -1, (double)t->extent->n + base, INT32_MAX, INT32_MIN};
    const array pivots = t->inputs[1].x;
    pivots.at[random_below(&t->random, pivots.count)] = out_of_range[draw(t, 5)];
    t->check = draw(t, 3);
    expect_refusal(t, LAD_INVALID_ARGUMENT, "pivot", -1);
}

static void prepare_lu_unpack(trial *t)
{
    const int64_t m = t->extent->m, n = t->extent->n, r = smaller(m, n);
    add_general(t, ILL_CONDITIONED);
    const operand pivots = matrices_new(LAD_I32, one_in(t, 8) ? (dims){0} : t->extent->first, (dims)DIMS(r));
    for (int64_t i = 0; i < pivots.x.count; i++)
        pivots.x.at[i] = (double)(m - random_below(&t->random, m));
    add_matrices(t, pivots);
    expect_each(t, LAD_I64, (dims)DIMS(m));
    expect_each(t, t->dtype, (dims)DIMS(m, r));
    expect_each(t, t->dtype, (dims)DIMS(r, n));
}

static void judge_lu_unpack(trial *t, const item *one)
{
    const matrix lu = one->in[0], pivots = one->in[1], l = one->out[1], u = one->out[2];
    require(t, norm1(difference(l, triangle(lu, l.rows, l.cols, false, true))) == 0,
            "l is not lu's lower part");
    require(t, norm1(difference(u, triangle(lu, u.rows, u.cols, true, false))) == 0,
            "u is not lu's upper part");
    for (int64_t row = 0; row < lu.rows; row++) {
        int64_t place = row;
        for (int64_t i = 0; i < pivots.cols; i++) {
            const int64_t other = (int64_t)creal(pivots.at[i]) - 1;
            place = place == i ? other : place == other ? i : place;
        }
        require(t, one->out[0].at[row] == (double)place, "row %d is not where the swaps take it", (int)row);
    }
}

static const extent growth_extents[] = {{LIGHT, 0, 0, 3, {0}, {0}}, {MEDIUM, 0, 0, 3, DIMS(9), DIMS(9)}, {0}};

static const extent underflow_extents[] = {{LIGHT, 6, 6, 3, {0}, {0}}, {0}};

#define SOLVER (STREAMS | SQUARE | SOLVES)

const subject solver_subjects[] = {
    {"solve", prepare_solve, judge_solve, matrix_extents, FLOAT_TYPES, SOLVER | FACTORIZES | IN_BULK, 0},
    {"solve", prepare_growth, judge_solve, growth_extents, FLOAT_TYPES, STREAMS | SPECIAL, 0},
    {"solve", prepare_underflow, judge_bad_solution, underflow_extents, BIT(LAD_F32) | BIT(LAD_C64), SPECIAL,
     0},
    {"inv", prepare_inv, judge_inv, matrix_extents, FLOAT_TYPES, MATRIX_OP | SQUARE | FACTORIZES, 0},
    {"solve", prepare_detected_solve, judge_solve, matrix_extents, FLOAT_TYPES, SOLVER | SPECIAL, 0},
    {"inv", prepare_detected_inv, judge_inv, matrix_extents, FLOAT_TYPES, MATRIX_OP | SQUARE | SPECIAL, 0},
    {"lu_unpack", prepare_lu_unpack, judge_lu_unpack, matrix_extents, FLOAT_TYPES, MATRIX_OP, 0},
    {"triangular_solve", prepare_triangular_solve, judge_triangular_solve, matrix_extents, FLOAT_TYPES,
     SOLVER, 0},
    {"cholesky_solve", prepare_cholesky_solve, judge_cholesky_solve, matrix_extents, FLOAT_TYPES, SOLVER, 0},
    {"solve", prepare_solve, judge_solve, small_orders, REAL_TYPES, SOLVER | SPECIAL | FUSED, 0},
    {"inv", prepare_inv, judge_inv, small_orders, REAL_TYPES, MATRIX_OP | SQUARE | SPECIAL | FUSED, 0},
    {"triangular_solve", prepare_triangular_solve, judge_triangular_solve, small_orders, REAL_TYPES,
     SOLVER | SPECIAL | FUSED, 0},
    {"cholesky_solve", prepare_cholesky_solve, judge_cholesky_solve, small_orders, REAL_TYPES,
     SOLVER | SPECIAL | FUSED, 0},
    {"lu_solve", prepare_lu_solve, judge_lu_solve, matrix_extents, FLOAT_TYPES, SOLVER, 0},
    {"lu_solve", prepare_bad_pivot, judge_lu_solve, few_matrices, FLOAT_TYPES, SOLVER | SPECIAL, 0},
    {0},
};
