/* The Schur form, the matrix equations, and sqrtm and logm. Only the CPU has a Schur form. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

#define BATCH(...) DIMS(__VA_ARGS__), DIMS(__VA_ARGS__)

/* The triangular solvers halve what is over order 16, where sqrtm's kernel ends too. */
static const extent schur_extents[] = {
    {CROSSED, 5, 5, 3, BATCH(2)},
    {LIGHT, 0, 0, 2, BATCH(3)},
    {LIGHT, 3, 3, 0, BATCH(2)},
    {LIGHT, 3, 3, 2, BATCH(0)},
    {LIGHT, 1, 1, 1, BATCH(9)},
    {LIGHT, 2, 2, 2, {0}, {0}},
    {LIGHT, 4, 4, 2, DIMS(3, 1), DIMS(1, 4)},
    {LIGHT, 6, 6, 3, {0}, DIMS(5)},
    {MEDIUM, 16, 16, 7, DIMS(9), {0}},
    {MEDIUM, 17, 17, 35, BATCH(2)},
    {HEAVY, 45, 45, 18, {0}, {0}},
    {HEAVY, 2, 2, 1, BATCH(3, 1001)},
    {LARGE, 140, 140, 90, {0}, {0}},
    {0},
};

static const char *const regions[] = {"none", "left", "right", "inside", "outside", NULL};

static matrix sum(matrix a, matrix b)
{
    return difference(a, scaled(b, -1));
}

/* Adds matrices whose eigenvalues lie within `radius` of `centre`. */
static operand *add_around(trial *t, dims batch, int64_t n, double centre, double radius, bool is_hermitian)
{
    const operand all = matrices_new(t->dtype, batch, (dims)DIMS(n, n));
    for (int64_t index = 0; index < dims_count(batch); index++) {
        const matrix a = matrix_at(&all, index), spectrum = matrix_new(1, n);
        fill_spectrum(&t->random, t->dtype, WELL_CONDITIONED, radius / 2, spectrum);
        (is_hermitian ? fill_hermitian : fill_diagonalizable)(&t->random, t->dtype, spectrum, a);
        for (int64_t i = 0; i < n; i++)
            AT(a, i, i) += centre;
    }
    return add_matrices(t, all);
}

static void add_random(trial *t, dims batch, int64_t rows, int64_t cols)
{
    operand all = matrices_new(t->dtype, batch, (dims)DIMS(rows, cols));
    all.x = random_array(&t->random, t->dtype, all.x.shape);
    add_matrices(t, all);
}

static void begin(trial *t)
{
    t->device = "cpu";
    sometimes_ask(t, "verify");
}

static void prepare_schur(trial *t)
{
    const int64_t n = t->extent->n;
    begin(t);
    add_around(t, t->extent->first, n, 0, 2.7, false);
    expect_each(t, t->dtype, (dims)DIMS(n, n));
    expect_each(t, t->dtype, (dims)DIMS(n, n));
    if (set_word(t, "sort", regions, cross(t, 5)) > 0)
        expect_each(t, LAD_I32, (dims){0});
}

static void judge_schur(trial *t, const item *one)
{
    const matrix form = one->out[0], z = one->out[1];
    double own = require_product(t, "a - z t z^H", one->in[0], product(product(z, form), adjoint(z)));
    own = worse(own, require_orthonormal_columns(t, "I - z^H z", z));
    require_receipt(t, one, own);
    const double leading = t->output_count == 3 ? creal(*one->out[2].at) : 0;
    require(t, leading >= 0 && leading <= (double)form.rows, "the count is %g", leading);
    for (int64_t i = 0, order; i < form.rows; i += order) {
        order = 1 + (!is_complex(t->dtype) && i + 1 < form.rows && AT(form, i + 1, i) != 0);
        value w = AT(form, i, i);
        if (order == 2) {
            const double square = -creal(AT(form, i, i + 1) * AT(form, i + 1, i));
            require(t, square > 0 && AT(form, i + 1, i + 1) == w, "a block is not in standard form");
            w += I * sqrt(square);
        }
        for (int64_t row = i + order; row < form.rows; row++)
            require(t, AT(form, row, i) == 0 && AT(form, row, i + order - 1) == 0, "t is not triangular");
        const bool is_in = word_is(t, "sort", "left")     ? creal(w) < 0
                           : word_is(t, "sort", "right")  ? creal(w) >= 0
                           : word_is(t, "sort", "inside") ? modulus(w) <= 1
                                                          : word_is(t, "sort", "outside") && modulus(w) > 1;
        require(t, is_in == ((double)(i + order) <= leading), "eigenvalue %d is out of place", (int)i);
    }
}

static void prepare_linear(trial *t)
{
    const extent *e = t->extent;
    const bool has_b = t->subject->variant, discrete = !has_b && set_flag(t, "discrete", cross(t, 2), false);
    begin(t);
    add_around(t, e->first, e->n, discrete ? 0 : 2, 0.7, false);
    if (has_b)
        add_around(t, one_in(t, 2) ? e->first : e->second, e->k, 1, 1, false);
    add_random(t, e->second, e->n, has_b ? e->k : e->n);
    expect_each(t, t->dtype, (dims)DIMS(e->n, has_b ? e->k : e->n));
    expect_each(t, LAD_BOOL, (dims){0});
}

static void judge_linear(trial *t, const item *one)
{
    const matrix a = one->in[0], b = t->input_count == 3 ? one->in[1] : adjoint(a),
                 q = one->in[t->input_count - 1], x = one->out[0];
    const bool discrete = flag_is_on(t, "discrete");
    const matrix side =
        discrete ? difference(x, product(product(a, x), b)) : sum(product(a, x), product(x, b));
    const double gain = discrete ? norm1(a) * norm1(b) + 1 : norm1(a) + norm1(b);
    const double unit = (double)larger(x.rows, x.cols) * (gain * norm1(x) + norm1(q)) * epsilon(t->dtype);
    const double error = norm1(difference(side, q));
    require_small(t, "the equation's residual", error, unit);
    require(t, *one->out[1].at == 0, "a regular equation was perturbed");
    require_receipt(t, one, error == 0 ? 0 : error / unit);
}

/* a is stable, and s small, so the stabilizing solution is the one that is positive definite. */
static void prepare_riccati(trial *t)
{
    const extent *e = t->extent;
    const bool discrete = set_flag(t, "discrete", cross(t, 2), false);
    const int extras = t->subject->traits & SPECIAL ? 1 + draw(t, 2) : 0;
    begin(t);
    set_flag(t, "balanced", one_in(t, 2), true);
    add_around(t, e->first, e->n, discrete ? 0 : -2, 0.5, false);
    add_random(t, e->second, e->n, e->k);
    add_around(t, e->first, e->n, 2 * (double)e->n, 1, true);
    add_around(t, e->second, e->k, 2 * (double)e->k, 1, true);
    if (extras > 0)
        add_around(t, (dims){0}, e->n, 2, 0.25, false);
    if (extras > 1)
        add_random(t, e->first, e->n, e->k);
    expect_each(t, t->dtype, (dims)DIMS(e->n, e->n));
}

static void judge_riccati(trial *t, const item *one)
{
    const matrix a = one->in[0], b = one->in[1], q = one->in[2], x = one->out[0];
    const matrix e = t->input_count > 4 ? one->in[4] : identity(a.rows);
    const matrix s = t->input_count > 5 ? one->in[5] : matrix_new(b.rows, b.cols);
    const bool discrete = flag_is_on(t, "discrete");
    const matrix ax = product(adjoint(a), x), ex = product(adjoint(e), x);
    const matrix g = sum(product(discrete ? ax : ex, b), s);
    const matrix r = discrete ? sum(one->in[3], product(adjoint(b), product(x, b))) : one->in[3];
    const matrix linear =
        discrete ? difference(product(ax, a), product(ex, e)) : sum(product(ax, e), product(ex, a));
    const matrix quadratic = product(g, product(inverted(r).inverse, adjoint(g)));
    const double size = norm1(q) + norm1(quadratic) + pow(norm1(a) + norm1(e), 2) * norm1(x);
    require_small(t, "the equation's residual", norm1(difference(sum(linear, q), quadratic)),
                  (double)(a.rows + b.cols) * size * epsilon(t->dtype));
    require(t, norm1(difference(x, adjoint(x))) == 0, "x is not Hermitian");
    for (int64_t i = 0; i < x.rows; i++)
        require(t, creal(AT(x, i, i)) > 0, "x is not the stabilizing solution");
    require_receipt(t, one, NAN);
}

/* With the option complex, a Hermitian matrix may be negative definite. */
static void prepare_function(trial *t)
{
    const int64_t n = t->extent->n;
    const bool is_hermitian = set_flag(t, "hermitian", cross(t, 2), false),
               as_complex = set_flag(t, "complex", cross(t, 2), false);
    const bool is_negative = as_complex && (is_hermitian || !is_complex(t->dtype)) && cross(t, 2);
    if (!is_hermitian)
        t->device = "cpu";
    if (t->subject->variant)
        sometimes_ask(t, "verify");
    const operand *a =
        add_around(t, t->extent->first, n, is_negative ? -3 : 3, 2, is_hermitian || is_negative);
    for (int64_t index = 0; is_hermitian && index < dims_count(a->batch); index++)
        fill_unused_with_nan(matrix_at(a, index), false, false);
    t->structure = is_hermitian ? HERMITIAN : GENERAL;
    expect_each(t, as_complex ? dtypes[t->dtype].paired : t->dtype, (dims)DIMS(n, n));
    expect_each(t, LAD_I32, (dims){0});
}

static matrix exponential(matrix x)
{
    matrix power = identity(x.rows);
    for (int term = 16; term >= 1; term--)
        power = sum(identity(x.rows), scaled(product(x, power), 0.125 / term));
    for (int squaring = 0; squaring < 3; squaring++)
        power = product(power, power);
    return power;
}

/* The trace shows the branch. */
static void judge_function(trial *t, const item *one)
{
    const matrix a = input_matrix(t, one), x = one->out[0];
    const bool is_root = t->subject->variant;
    const double n = (double)a.rows;
    value a_trace = 0, trace = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        a_trace += AT(a, i, i);
        trace += AT(x, i, i);
    }
    const bool is_negative = creal(a_trace) < 0;
    require_small(t, "the function's residual",
                  norm1(difference(is_root ? product(x, x) : exponential(x), a)),
                  n * norm1(x) * (is_root ? norm1(x) : 4 * norm1(a)) * epsilon(t->dtype));
    require(t,
            is_negative ? cimag(trace) >= 0.99 * n && cimag(trace) <= 3.15 * n
                        : creal(trace) >= (is_root ? 0.99 : -0.01) * n && fabs(cimag(trace)) <= n,
            "the branch is not the principal one");
    require(t, *one->out[1].at == is_negative, "the spectrum's flags are %g", creal(*one->out[1].at));
    require_receipt(t, one, NAN);
}

#define OF_ONE (MATRIX_OP | SQUARE | FACTORIZES)
#define OF_SEVERAL (STREAMS | SQUARE | FACTORIZES)

const subject schur_subjects[] = {
    {"schur", prepare_schur, judge_schur, schur_extents, FLOAT_TYPES, OF_ONE, 0},
    {"sylvester", prepare_linear, judge_linear, schur_extents, FLOAT_TYPES, OF_SEVERAL, true},
    {"lyapunov", prepare_linear, judge_linear, schur_extents, FLOAT_TYPES, OF_SEVERAL, false},
    {"riccati", prepare_riccati, judge_riccati, schur_extents, FLOAT_TYPES, OF_SEVERAL, 0},
    /* With e and s, whose layouts would be too many to cross. */
    {"riccati", prepare_riccati, judge_riccati, schur_extents + 1, FLOAT_TYPES, OF_SEVERAL | SPECIAL, 0},
    {"sqrtm", prepare_function, judge_function, schur_extents, FLOAT_TYPES, OF_ONE, true},
    {"logm", prepare_function, judge_function, schur_extents, FLOAT_TYPES, OF_ONE, false},
    {0},
};
