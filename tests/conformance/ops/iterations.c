/* cg, eigsh and svds. From order 200 the last two iterate, unless many values are wanted. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

#define CG_TOLERANCE_IN_ROUNDINGS 4

enum { LARGEST, SMALLEST, HIGHEST, LOWEST, ENDS };
static const char *const choices[] = {"largest", "smallest", "highest", "lowest", "ends"};

/* k is how many values are wanted. The second batch is that of the vectors. */
static const extent iteration_extents[] = {
    {CROSSED, 5, 5, 3, DIMS(2), DIMS(2)},
    {CROSSED, 6, 3, 2, {0}, {0}},
    {CROSSED, 3, 6, 2, {0}, {0}},
    {LIGHT, 0, 0, 0, DIMS(3), DIMS(3)},
    {LIGHT, 3, 3, 0, DIMS(2), {0}},
    {LIGHT, 3, 3, 2, DIMS(0), {0}},
    {LIGHT, 1, 1, 1, DIMS(9), DIMS(9)},
    {LIGHT, 7, 7, 7, {0}, DIMS(9)},
    {LIGHT, 4, 4, 1, DIMS(3, 1), DIMS(4)},
    {MEDIUM, 33, 33, 4, DIMS(8), DIMS(8)},
    {HEAVY, 201, 201, 5, {0}, DIMS(2)},
    {HEAVY, 200, 230, 9, {0}, {0}},
    {LARGE, 260, 260, 12, DIMS(2), {0}},
    {LARGE, 500, 210, 1, DIMS(2), {0}},
    {0},
};

/* These ops read both triangles. */
static void add_whole_hermitian(trial *t, structure kind, conditioning hardest)
{
    add_hermitian(t, kind, false, hardest);
    for (int64_t i = 0; i < dims_count(t->inputs[0].batch); i++) {
        const matrix a = matrix_at(&t->inputs[0], i), whole = hermitian(a, false);
        for (int64_t j = 0; j < a.rows * a.cols; j++)
            a.at[j] = whole.at[j];
    }
}

static void add_vectors(trial *t, int64_t length)
{
    operand vectors = matrices_new(t->dtype, t->extent->second, (dims)DIMS(length));
    vectors.x = random_array(&t->random, t->dtype, vectors.x.shape);
    add_matrices(t, vectors);
}

static void prepare_cg(trial *t)
{
    const int64_t n = t->extent->n;
    const int more_inputs = cross(t, 3);
    add_whole_hermitian(t, POSITIVE, CLUSTERED);
    add_vectors(t, n);
    if (more_inputs > 0)
        add_vectors(t, n);
    if (more_inputs > 1) {
        const operand diagonal = matrices_new(t->dtype, (dims){0}, (dims)DIMS(n, n));
        for (int64_t i = 0; i < n; i++)
            AT(matrix_at(&diagonal, 0), i, i) = random_between(&t->random, 1, 2);
        add_matrices(t, diagonal);
    }
    set_option(t, (option){.key = "tolerance",
                           .kind = NUMBER,
                           .number = CG_TOLERANCE_IN_ROUNDINGS * epsilon(t->dtype)});
    expect_each(t, t->dtype, (dims)DIMS(n));
}

static matrix as_column(matrix row)
{
    return (matrix){row.rows * row.cols, 1, row.at};
}

static void judge_cg(trial *t, const item *one)
{
    const matrix a = one->in[0], b = as_column(one->in[1]), x = as_column(one->out[0]);
    const double start = t->input_count > 2 ? norm1(as_column(one->in[2])) : 0;
    require_small(t, "b - a x", norm1(difference(b, product(a, x))),
                  (norm1(a) * (norm1(x) + start) + norm1(b)) * epsilon(t->dtype));
}

/* The part of the spectrum that is wanted, ascending. */
static matrix wanted_values(const trial *t, matrix spectrum)
{
    const matrix all = transposed(spectrum, PLAIN), wanted = matrix_new(1, t->extent->k);
    for (int64_t i = 0; i < wanted.cols; i++) {
        const bool by_modulus =
            !word_is(t, "which", "highest") && !word_is(t, "which", "lowest") && !word_is(t, "which", "ends");
        const bool least = word_is(t, "which", "smallest") || word_is(t, "which", "lowest") ||
                           (word_is(t, "which", "ends") && i % 2);
        int64_t best = i;
        for (int64_t j = i + 1; j < spectrum.cols; j++) {
            const double lead =
                by_modulus ? modulus(all.at[j]) - modulus(all.at[best]) : creal(all.at[j] - all.at[best]);
            best = (least ? lead < 0 : lead > 0) ? j : best;
        }
        const value chosen = by_modulus ? modulus(all.at[best]) : all.at[best];
        all.at[best] = all.at[i];
        int64_t place = i;
        for (; place > 0 && creal(wanted.at[place - 1]) > creal(chosen); place--)
            wanted.at[place] = wanted.at[place - 1];
        wanted.at[place] = chosen;
    }
    return wanted;
}

/* A choice by modulus may take either sign where two values tie, so it is judged by moduli. */
static void require_values(trial *t, const item *one, matrix values, double direction)
{
    const double unit =
        (double)larger(one->in[0].rows, one->in[0].cols) * norm1(one->spectrum) * epsilon(t->dtype);
    require(t, all_finite(values), "a value is not finite");
    require_small(t, "the values",
                  norm1(difference(wanted_values(t, values), wanted_values(t, one->spectrum))), unit);
    for (int64_t i = 1; i < values.cols; i++)
        require(t, direction * creal(values.at[i] - values.at[i - 1]) >= 0, "the values are out of order");
}

/* a right = left diag(values), with orthonormal columns in `right`. */
static void require_vectors(trial *t, matrix a, matrix right, matrix left, matrix values)
{
    require_small(t, "the vectors' residual",
                  norm1(difference(product(a, right), scaled_columns(left, values))),
                  (double)larger(a.rows, a.cols) * norm1(a) * epsilon(t->dtype));
    require_orthonormal_columns(t, "I - v^H v", right);
}

static bool set_search(trial *t, int choice_count, int64_t order)
{
    const extent *e = t->extent;
    if (dims_count(e->first) != dims_count(t->batch) || e->second.rank > e->first.rank || one_in(t, 2))
        add_vectors(t, order);
    set_integer(t, "count", e->k);
    set_word(t, "which", choices, e->weight == HEAVY && one_in(t, 2) ? LARGEST : draw(t, choice_count));
    sometimes_ask(t, "verify");
    return set_flag(t, "vectors", cross(t, 2), true);
}

static void prepare_eigsh(trial *t)
{
    add_whole_hermitian(t, HERMITIAN, ALL_ZERO);
    const bool vectors = set_search(t, ENDS + 1, t->extent->n);
    expect_each(t, dtypes[t->dtype].real, (dims)DIMS(t->extent->k));
    if (vectors)
        expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->k));
}

static void judge_eigsh(trial *t, const item *one)
{
    require_values(t, one, one->out[0], 1);
    if (t->output_count == 2)
        require_vectors(t, one->in[0], one->out[1], one->out[1], one->out[0]);
    require_receipt(t, one, NAN);
}

static void prepare_svds(trial *t)
{
    const extent *e = t->extent;
    add_general(t, ALL_ZERO);
    const bool vectors = set_search(t, SMALLEST + 1, smaller(e->m, e->n));
    if (vectors)
        expect_each(t, t->dtype, (dims)DIMS(e->m, e->k));
    expect_each(t, dtypes[t->dtype].real, (dims)DIMS(e->k));
    if (vectors)
        expect_each(t, t->dtype, (dims)DIMS(e->k, e->n));
}

static void judge_svds(trial *t, const item *one)
{
    const bool vectors = t->output_count == 3;
    const matrix s = one->out[vectors];
    require_values(t, one, s, -1);
    require(t, s.cols == 0 || creal(s.at[s.cols - 1]) >= 0, "a singular value is negative");
    if (vectors) {
        require_vectors(t, one->in[0], adjoint(one->out[2]), one->out[0], s);
        require_vectors(t, adjoint(one->in[0]), one->out[0], adjoint(one->out[2]), s);
    }
    require_receipt(t, one, NAN);
}

const subject iteration_subjects[] = {
    {"cg", prepare_cg, judge_cg, iteration_extents, FLOAT_TYPES, STREAMS | SQUARE, 0},
    {"eigsh", prepare_eigsh, judge_eigsh, iteration_extents, FLOAT_TYPES, STREAMS | SQUARE, 0},
    {"svds", prepare_svds, judge_svds, iteration_extents, FLOAT_TYPES, STREAMS, 0},
    {0},
};
