/* expm, polar, and the sums of exponentials. */
#include "tests/conformance/ops/matrices.h"
#include "tests/conformance/ops/reductions.h"

#include <math.h>

#define TAYLOR_TERMS 19

/* Each matrix has its own norm, and some are triangular or diagonal. */
static void prepare_expm(trial *t)
{
    static const double norms[] = {1, 0, 1e-9, 0.03, 0.5, 4, 12};
    const int64_t n = t->extent->n;
    const operand all = matrices_new(t->dtype, t->extent->first, (dims)DIMS(n, n));
    for (int64_t index = 0; index < dims_count(all.batch); index++) {
        const matrix a = matrix_at(&all, index);
        const bool has_upper = t->plain || !one_in(t, 4), has_lower = t->plain || !one_in(t, 4);
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j < n; j++)
                if (i == j || (i < j ? has_upper : has_lower))
                    AT(a, i, j) = random_value(&t->random, t->dtype);
        const double factor = norms[draw(t, t->plain ? 1 : 7)] / fmax(norm1(a), 1e-3);
        for (int64_t at = 0; at < n * n; at++)
            a.at[at] *= factor;
    }
    add_matrices(t, all);
    expect_each(t, t->dtype, (dims)DIMS(n, n));
}

/* Follows v' = a v from a random start, in steps that are short enough for the series. */
static void judge_expm(trial *t, const item *one)
{
    const matrix a = one->in[0], start = matrix_new(a.rows, 1), term = matrix_new(a.rows, 2);
    for (int64_t i = 0; i < a.rows; i++)
        start.at[i] = random_value(&t->random, t->dtype);
    const matrix v = transposed(start, PLAIN);
    const int steps = (int)ceil(norm1(a));
    for (int step = 0; step < steps; step++) {
        for (int64_t i = 0; i < a.rows; i++)
            AT(term, i, 0) = v.at[i];
        for (int k = 1; k <= TAYLOR_TERMS; k++) {
            for (int64_t i = 0; i < a.rows; i++) {
                value sum = 0;
                for (int64_t j = 0; j < a.cols; j++)
                    sum += AT(a, i, j) * AT(term, j, 1 - k % 2);
                v.at[i] += AT(term, i, k % 2) = sum / (k * steps);
            }
        }
    }
    require_small(t, "exp(a) v", norm1(difference(product(one->out[0], start), v)),
                  (1 + steps) * norm1(one->out[0]) * norm1(start) * epsilon(t->dtype));
}

static void prepare_polar(trial *t)
{
    static const char *const sides[] = {"right", "left"};
    const int64_t order = set_word(t, "side", sides, cross(t, 2)) ? t->extent->m : t->extent->n;
    add_general(t, ALL_ZERO);
    sometimes_ask(t, "verify");
    expect_each(t, t->dtype, (dims)DIMS(t->extent->m, t->extent->n));
    expect_each(t, t->dtype, (dims)DIMS(order, order));
}

/* Of all Hermitian factors, only the positive one has the sum of the singular values for its trace. */
static void judge_polar(trial *t, const item *one)
{
    const matrix a = one->in[0], u = one->out[0], p = one->out[1];
    require_product(t, "a - its factors", a, word_is(t, "side", "left") ? product(p, u) : product(u, p));
    require_orthonormal_columns(t, "I - u^H u", u.rows < u.cols ? adjoint(u) : u);
    require(t, norm1(difference(p, adjoint(p))) == 0, "p is not Hermitian");
    double trace = 0, sum = 0;
    for (int64_t i = 0; i < p.rows; i++)
        trace += creal(AT(p, i, i));
    for (int64_t i = 0; i < smaller(a.rows, a.cols); i++)
        sum += modulus(one->spectrum.at[i]);
    require_small(t, "the trace of p", fabs(trace - sum),
                  (double)larger(a.rows, a.cols) * sum * epsilon(t->dtype));
    require_receipt(t, one, NAN);
}

/* Real parts that overflow if they are taken as they are. Small imaginary ones keep the
 * terms from cancelling. */
static array add_exponents(trial *t, double offset)
{
    const array x = array_new(t->dtype, t->extent->first);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = CMPLX(offset + random_between(&t->random, -8, 8),
                        is_complex(t->dtype) ? random_between(&t->random, -1, 1) : 0);
    return add_input(t, x)->x;
}

/* The sums of weights exp(x - offset), with extent 1 on the axes that it sets. */
static array sums_of(trial *t, array x, array weights, double offset, dims *dropped)
{
    const unsigned axes = set_axes(t, x.shape.rank);
    dims kept = x.shape;
    *dropped = (dims){0};
    for (int axis = 0; axis < kept.rank; axis++) {
        if (axes >> axis & 1)
            kept.at[axis] = 1;
        else
            *dropped = dims_append(*dropped, kept.at[axis]);
    }
    const array sums = array_new(LAD_C128, kept);
    for (int64_t i = 0; i < x.count; i++)
        sums.at[dims_source(x.shape, i, kept)] +=
            cexpl(x.at[i] - offset) * (weights.at ? weights.at[dims_source(x.shape, i, weights.shape)] : 1);
    return sums;
}

static result *expect_near(trial *t, lad_dtype dtype, dims shape)
{
    result *y = expect(t, array_new(dtype, shape));
    y->unit = array_new(LAD_F64, shape);
    return y;
}

/* One rounding of `size` counts as an error of 1. */
static void put(result *y, int64_t at, value wanted, double size)
{
    const lad_dtype dtype = y->expected.x.dtype;
    y->expected.x.at[at] = rounded(dtype, wanted);
    y->unit.at[at] = isfinite(size) ? size * epsilon(dtype) : 0;
}

static void prepare_logsumexp(trial *t)
{
    const double offset = 1000.0 * (draw(t, 3) - 1);
    const array x = add_exponents(t, offset);
    const bool gives_sign = set_flag(t, "return_sign", one_in(t, 2), false);
    array weights = {0};
    if (one_in(t, 2)) {
        const double sign = gives_sign && one_in(t, 2) ? -1 : 1;
        weights = array_new(
            t->dtype, x.shape.rank > 0 && one_in(t, 2) ? (dims)DIMS(x.shape.at[x.shape.rank - 1]) : x.shape);
        for (int64_t i = 0; i < weights.count; i++)
            weights.at[i] = one_in(t, 5) ? 0 : sign * random_between(&t->random, 0.1, 3);
        weights = add_input(t, weights)->x;
    }
    dims dropped;
    const array sums = sums_of(t, x, weights, offset, &dropped);
    const dims shape = set_flag(t, "keepdims", one_in(t, 2), false) ? sums.shape : dropped;
    result *y = expect_near(t, gives_sign ? dtypes[t->dtype].real : t->dtype, shape),
           *sign = gives_sign ? expect_near(t, t->dtype, shape) : NULL;
    for (int64_t i = 0; i < sums.count; i++) {
        const double size = modulus(sums.at[i]), logarithm = offset + log(size);
        put(y, i, CMPLX(logarithm, gives_sign ? 0 : carg(sums.at[i])), 1 + fabs(logarithm));
        if (sign)
            put(sign, i, size == 0 ? 0 : sums.at[i] / size, 1);
    }
}

static void prepare_softmax(trial *t)
{
    const double offset = 1000.0 * (draw(t, 3) - 1);
    const array x = add_exponents(t, offset);
    dims dropped;
    const array sums = sums_of(t, x, (array){0}, offset, &dropped);
    result *y = expect_near(t, t->dtype, x.shape);
    for (int64_t i = 0; i < x.count; i++) {
        const value logarithm = x.at[i] - offset - clogl(sums.at[dims_source(x.shape, i, sums.shape)]);
        if (t->subject->variant)
            put(y, i, logarithm, 1 + modulus(logarithm));
        else
            put(y, i, cexpl(logarithm), 2 * exp(creal(logarithm)));
    }
}

const subject exponential_subjects[] = {
    {"expm", prepare_expm, judge_expm, matrix_extents, FLOAT_TYPES, MATRIX_OP | SQUARE | FACTORIZES, 0},
    {"polar", prepare_polar, judge_polar, matrix_extents, FLOAT_TYPES, MATRIX_OP | FACTORIZES | LOOPED, 0},
    {"logsumexp", prepare_logsumexp, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, 0},
    {"softmax", prepare_softmax, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, false},
    {"log_softmax", prepare_softmax, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, true},
    {0},
};
