/* Eigenproblems with a second matrix or a subset, pivoted QR, bases, and changes to a Cholesky factor. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

enum { WHOLE, BY_INDEX, BY_VALUE };
enum { UPDATE, DOWNDATE, APPEND };
enum { RANGE, NULL_SPACE };

static const extent pair_extents[] = {
    {CROSSED, 5, 5, 2, DIMS(2), DIMS(2)},
    {LIGHT, 0, 0, 2, DIMS(3), DIMS(3)},
    {LIGHT, 3, 3, 2, DIMS(0), {0}},
    {LIGHT, 3, 3, 0, {0}, {0}},
    {LIGHT, 1, 1, 1, DIMS(9), DIMS(9)},
    {LIGHT, 7, 7, VECTOR, DIMS(3), {0}},
    {LIGHT, 4, 4, 3, DIMS(3, 1), DIMS(1, 4)},
    {LIGHT, 6, 6, 1, {0}, DIMS(9)},
    {LIGHT, 7, 3, 1, DIMS(2), DIMS(2)},
    {LIGHT, 3, 7, 1, DIMS(2), DIMS(2)},
    {LIGHT, 0, 3, 1, DIMS(2), DIMS(2)},
    {LIGHT, 3, 0, 1, {0}, {0}},
    {MEDIUM, 33, 33, 3, DIMS(2), DIMS(2)},
    {HEAVY, 70, 70, 2, {0}, {0}},
    {END_OF_EXTENTS},
};

static matrix block(matrix a, int64_t row, int64_t column, int64_t rows, int64_t columns)
{
    const matrix part = matrix_new(rows, columns);
    for (int64_t i = 0; i < rows * columns; i++)
        part.at[i] = AT(a, row + i / columns, column + i % columns);
    return part;
}

static matrix columns_of(matrix a, int64_t first, int64_t end)
{
    return block(a, 0, first, a.rows, end - first);
}

static void require_zeros(trial *t, matrix a, int64_t first, int64_t end)
{
    require(t, norm1(columns_of(a, first, end)) == 0, "what does not count is not zero");
}

/* An integer output, or -1 after a complaint. */
static int64_t count_of(trial *t, matrix output, int64_t most)
{
    const double count = creal(*output.at);
    return require(t, count >= 0 && count <= (double)most, "a count is %g", count) ? (int64_t)count : -1;
}

/* Positive definite, with a condition of 8 at most. */
static void add_second(trial *t, bool has_one_triangle)
{
    const int64_t n = t->extent->n;
    const operand b = matrices_new(t->dtype, t->extent->second, (dims)DIMS(n, n));
    for (int64_t i = 0; i < dims_count(b.batch); i++) {
        const matrix spectrum = matrix_new(1, n);
        fill_spectrum(&t->random, t->dtype, WELL_CONDITIONED, 1, spectrum);
        fill_hermitian(&t->random, t->dtype, spectrum, matrix_at(&b, i));
        if (has_one_triangle)
            fill_unused_with_nan(matrix_at(&b, i), t->upper, false);
    }
    add_matrices(t, b);
}

static void set_number(trial *t, const char *key, double number)
{
    set_option(t, (option){.key = key, .kind = NUMBER, .number = number});
}

static void prepare_hermitian(trial *t)
{
    const int64_t n = t->extent->n;
    const int variant = t->subject->variant, type = variant == WHOLE ? 1 + cross(t, 3) : draw(t, 4);
    add_hermitian(t, HERMITIAN, set_flag(t, "upper", draw(t, 2), false), ALL_ZERO);
    if (type > 0) {
        add_second(t, true);
        set_integer(t, "type", type);
    }
    int64_t count = n;
    if (variant == BY_INDEX) {
        count = smaller(n, one_in(t, 2) ? 1 + draw(t, 2) : draw(t, (int)n + 1) + t->plain);
        set_integer(t, "count", count);
        set_integer(t, "first", draw(t, (int)(n - count) + 1));
    }
    if (variant == BY_VALUE && draw(t, 3))
        set_number(t, "above", one_in(t, 2) ? -0.3 : 0.8);
    if (variant == BY_VALUE && draw(t, 2))
        set_number(t, "up_to", 0.9);
    sometimes_ask(t, "verify");
    expect_each(t, dtypes[t->dtype].real, (dims)DIMS(count));
    if (set_flag(t, "vectors", cross(t, 2), true))
        expect_each(t, t->dtype, (dims)DIMS(n, count));
    if (variant == BY_VALUE)
        expect_each(t, LAD_I32, (dims){0});
}

/* The eigenvalues of a Hermitian matrix, by Jacobi's rotations, in a row that ascends. */
static matrix eigenvalues(matrix given)
{
    const matrix a = transposed(given, PLAIN), w = matrix_new(1, a.rows);
    const double negligible = 0x1p-60 * norm1(a);
    for (int64_t turn = 0; turn < 30 * a.rows * a.rows; turn++) {
        const int64_t p = turn / a.rows % a.rows, q = turn % a.rows;
        if (p >= q || !(modulus(AT(a, p, q)) > negligible))
            continue;
        const double size = modulus(AT(a, p, q)), gap = creal(AT(a, q, q) - AT(a, p, p)) / (2 * size),
                     tangent = copysign(1, gap) / (fabs(gap) + hypot(1, gap)), c = 1 / hypot(1, tangent);
        const value s = tangent * c * AT(a, p, q) / size;
        for (int64_t i = 0; i < a.rows; i++) {
            const value left = AT(a, i, p), right = AT(a, i, q);
            AT(a, i, p) = c * left - conj(s) * right;
            AT(a, i, q) = s * left + c * right;
        }
        for (int64_t j = 0; j < a.rows; j++) {
            const value top = AT(a, p, j), bottom = AT(a, q, j);
            AT(a, p, j) = c * top - s * bottom;
            AT(a, q, j) = conj(s) * top + c * bottom;
        }
        AT(a, p, q) = AT(a, q, p) = 0;
    }
    for (int64_t j = 0; j < a.rows; j++) {
        int64_t i = j;
        for (; i > 0 && creal(w.at[i - 1]) > creal(AT(a, j, j)); i--)
            w.at[i] = w.at[i - 1];
        w.at[i] = creal(AT(a, j, j));
    }
    return w;
}

static matrix lower_factor(matrix a)
{
    const matrix l = matrix_new(a.rows, a.rows);
    for (int64_t i = 0; i < a.rows; i++)
        for (int64_t j = 0; j <= i; j++) {
            value sum = AT(a, i, j);
            for (int64_t d = 0; d < j; d++)
                sum -= AT(l, i, d) * conj(AT(l, j, d));
            AT(l, i, j) = i == j ? sqrt(creal(sum)) : sum / AT(l, j, j);
        }
    return l;
}

static int64_t count_up_to(matrix w, double bound)
{
    int64_t count = 0;
    while (count < w.cols && creal(w.at[count]) <= bound)
        count++;
    return count;
}

static void judge_hermitian(trial *t, const item *one)
{
    const int64_t n = t->extent->n, type = (int64_t)creal(number_of(t, "type", 1));
    const bool by_value = t->subject->variant == BY_VALUE, vectors = t->output_count - by_value == 2;
    const matrix l = t->input_count == 2 ? lower_factor(hermitian(one->in[1], t->upper)) : identity(n),
                 inverse = inverted(l).inverse, turn = type == 1 ? adjoint(inverse) : l,
                 standard = product(adjoint(turn), product(input_matrix(t, one), turn)),
                 all = eigenvalues(standard);
    const double unit = (double)n * norm1(standard) * epsilon(t->dtype) * (t->input_count == 2 ? 4 : 1);
    int64_t first = (int64_t)creal(number_of(t, "first", 0)), count = one->out[0].cols;
    require_receipt(t, one, NAN);
    if (by_value) {
        const double above = creal(number_of(t, "above", -INFINITY)),
                     up_to = creal(number_of(t, "up_to", INFINITY)), doubt = RESIDUAL_LIMIT * unit;
        first = count_up_to(all, above);
        count = count_of(t, one->out[t->output_count - 1], n);
        if (count < 0 || count_up_to(all, above - doubt) != count_up_to(all, above + doubt) ||
            count_up_to(all, up_to - doubt) != count_up_to(all, up_to + doubt) ||
            !require(t, count == count_up_to(all, up_to) - first, "the count is wrong"))
            return;
        for (int o = 0; o <= vectors; o++)
            require_zeros(t, one->out[o], count, n);
    }
    const matrix w = columns_of(one->out[0], 0, count);
    require_small(t, "a value", norm1(difference(w, columns_of(all, first, first + count))), unit);
    if (!vectors)
        return;
    const matrix y = product(type == 3 ? inverse : adjoint(l), columns_of(one->out[1], 0, count));
    require_small(t, "a v - v w", norm1(difference(product(standard, y), scaled_columns(y, w))), unit);
    require_orthonormal_columns(t, "I - v^H v", y);
}

static const char *const sides[] = {"right", "left", "both", "none"};

static void prepare_general(trial *t)
{
    static const int outputs[] = {1, 1, 2, 0};
    const int64_t n = t->extent->n;
    const int chosen = set_word(t, "vectors", sides, cross(t, 4));
    t->device = "cpu"; /* a GPU declines it */
    add_general(t, ALL_ZERO);
    if (cross(t, 2))
        add_second(t, false);
    sometimes_ask(t, "verify");
    expect_each(t, dtypes[t->dtype].paired, (dims)DIMS(2, n));
    for (int i = 0; i < outputs[chosen]; i++)
        expect_each(t, dtypes[t->dtype].paired, (dims)DIMS(n, n));
}

static void judge_general(trial *t, const item *one)
{
    const int64_t n = t->extent->n;
    const matrix a = one->in[0], b = t->input_count == 2 ? one->in[1] : identity(n),
                 ratio = product(inverted(b).inverse, a);
    const double rounding = (double)n * epsilon(t->dtype);
    value excess = 0;
    for (int64_t j = 0; j < n; j++)
        excess += AT(one->out[0], 0, j) / AT(one->out[0], 1, j) - AT(ratio, j, j);
    require_small(t, "the sum of the values", modulus(excess), 8 * rounding * norm1(ratio));
    require_receipt(t, one, NAN);
    for (int o = 1; o < t->output_count; o++) {
        const transposition how = word_is(t, "vectors", "left") || o < t->output_count - 1 ? ADJOINT : PLAIN;
        const matrix v = one->out[o],
                     w = how == ADJOINT ? adjoint(transposed(one->out[0], TRANSPOSED)) : one->out[0],
                     numerators = block(w, 0, 0, 1, n), denominators = block(w, 1, 0, 1, n);
        require_small(t, "a v - w b v",
                      norm1(difference(scaled_columns(product(transposed(a, how), v), denominators),
                                       scaled_columns(product(transposed(b, how), v), numerators))),
                      rounding * norm1(v) * (norm1(a) * norm1(denominators) + norm1(b) * norm1(numerators)));
        for (int64_t j = 0; j < n; j++)
            require_small(t, "a vector's length",
                          modulus(*product(adjoint(columns_of(v, j, j + 1)), columns_of(v, j, j + 1)).at - 1),
                          rounding);
    }
}

static bool require_rank(trial *t, const item *one, int64_t *rank)
{
    *rank = 0;
    for (int64_t j = 0; j < one->spectrum.cols; j++)
        *rank += modulus(one->spectrum.at[j]) > creal(number_of(t, "rcond", 0)) * norm1(one->spectrum);
    return require(t, *one->out[1].at == (double)*rank, "the rank is %g, not %d", creal(*one->out[1].at),
                   (int)*rank);
}

static void prepare_pinvh(trial *t)
{
    add_hermitian(t, HERMITIAN, set_flag(t, "upper", cross(t, 2), false), ALL_ZERO);
    set_number(t, "rcond", 0.04);
    expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->n));
    expect_each(t, LAD_I32, (dims){0});
}

static void judge_pinvh(trial *t, const item *one)
{
    const matrix a = input_matrix(t, one), x = one->out[0], projector = product(a, x);
    const double unit = (double)a.rows * epsilon(t->dtype) * (1 + norm1(a) * norm1(x));
    int64_t rank;
    value trace = 0;
    require_rank(t, one, &rank);
    for (int64_t j = 0; j < a.rows; j++)
        trace += AT(projector, j, j);
    require_small(t, "the trace of a x", modulus(trace - (double)rank), unit);
    require_small(t, "x - x a x", norm1(difference(x, product(x, projector))), unit * norm1(x));
    require_small(t, "a x - (a x)^H", norm1(difference(projector, adjoint(projector))), unit);
}

static void prepare_basis(trial *t)
{
    const int64_t m = t->extent->m, n = t->extent->n;
    add_general(t, ALL_ZERO);
    set_number(t, "rcond", 0.04);
    expect_each(t, t->dtype, t->subject->variant == RANGE ? (dims)DIMS(m, smaller(m, n)) : (dims)DIMS(n, n));
    expect_each(t, LAD_I32, (dims){0});
}

static void judge_basis(trial *t, const item *one)
{
    const matrix a = one->in[0], all = one->out[0];
    const bool of_range = t->subject->variant == RANGE;
    int64_t rank;
    if (!require_rank(t, one, &rank))
        return;
    require_zeros(t, all, of_range ? rank : 0, of_range ? all.cols : rank);
    const matrix basis = columns_of(all, of_range ? 0 : rank, of_range ? rank : all.cols),
                 rest =
                     of_range ? difference(a, product(basis, product(adjoint(basis), a))) : product(a, basis);
    const double size = (double)larger(a.rows, a.cols),
                 dropped = rank < one->spectrum.cols ? creal(one->spectrum.at[rank]) : 0;
    require_orthonormal_columns(t, "I - q^H q", basis);
    require_small(t, "what the basis misses", worse(norm1(rest) - sqrt(size) * dropped, 0),
                  size * norm1(a) * epsilon(t->dtype));
}

static void prepare_reflections(trial *t)
{
    static const char *const modes[] = {"reduced", "complete", "r", "raw"};
    const bool pivots = t->subject->variant;
    const int64_t m = t->extent->m, n = t->extent->n;
    t->device = pivots ? "cpu" : t->device; /* a GPU declines it */
    set_word(t, "mode", modes, pivots ? cross(t, 4) : 3);
    const int64_t inner = word_is(t, "mode", "complete") ? m : smaller(m, n);
    add_general(t, ALL_ZERO);
    sometimes_ask(t, "verify");
    if (!word_is(t, "mode", "r"))
        expect_each(t, t->dtype, (dims)DIMS(m, word_is(t, "mode", "raw") ? n : inner));
    expect_each(t, t->dtype, word_is(t, "mode", "raw") ? (dims)DIMS(inner) : (dims)DIMS(inner, n));
    if (pivots)
        expect_each(t, LAD_I32, (dims)DIMS(n));
}

static matrix q_of_reflectors(matrix reflectors, matrix scalars)
{
    const matrix vectors = triangle(reflectors, reflectors.rows, scalars.cols, false, true);
    matrix q = identity(reflectors.rows);
    for (int64_t j = 0; j < scalars.cols; j++) {
        const matrix v = columns_of(vectors, j, j + 1);
        q = difference(q, product(product(q, scaled(v, scalars.at[j])), adjoint(v)));
    }
    return q;
}

static void judge_reflections(trial *t, const item *one)
{
    const bool pivots = t->subject->variant, is_raw = word_is(t, "mode", "raw"),
               has_q = !word_is(t, "mode", "r");
    const int64_t m = t->extent->m, n = t->extent->n;
    const matrix permutation = pivots ? matrix_new(n, n) : identity(n);
    for (int64_t j = 0; pivots && j < n; j++) {
        const int64_t from = count_of(t, columns_of(one->out[t->output_count - 1], j, j + 1), n - 1);
        if (from >= 0)
            AT(permutation, from, j) = 1;
    }
    require(t, n == 0 || norm1(adjoint(permutation)) == 1, "the order repeats a column");
    const matrix a = product(one->in[0], permutation),
                 r = is_raw ? triangle(one->out[0], m, n, true, false) : one->out[has_q];
    require_triangular(t, r, true);
    require_receipt(t, one, NAN);
    for (int64_t j = 1; pivots && j < smaller(m, n); j++)
        require_small(t, "a rise on r's diagonal",
                      worse(modulus(AT(r, j, j)) - 1.01 * modulus(AT(r, j - 1, j - 1)), 0),
                      norm1(a) * epsilon(t->dtype));
    if (!has_q) {
        require_small(t, "a^H a - r^H r", norm1(difference(product(adjoint(a), a), product(adjoint(r), r))),
                      (double)larger(m, n) * norm1(a) * norm1(adjoint(a)) * epsilon(t->dtype));
        return;
    }
    const matrix q = is_raw ? q_of_reflectors(one->out[0], one->out[1]) : one->out[0];
    require_product(t, "a - q r", a, product(q, r));
    require_orthonormal_columns(t, "I - q^H q", q);
}

/* The factor is well conditioned, and the vectors are too short to spoil that. */
static void prepare_change(trial *t)
{
    const int64_t n = t->extent->n, k = t->extent->k == VECTOR ? 1 : t->extent->k,
                  order = t->subject->variant == APPEND ? n + k : n;
    const operand factors = matrices_new(t->dtype, t->extent->first, (dims)DIMS(n, n));
    t->structure = TRIANGULAR;
    t->upper = set_flag(t, "upper", cross(t, 2), false);
    for (int64_t i = 0; i < dims_count(factors.batch); i++) {
        const matrix factor = matrix_at(&factors, i);
        fill_triangles(&t->random, t->dtype, factor);
        for (int64_t j = 0; j < n && (k == 0 || order > n); j++)
            AT(factor, j, j) = modulus(AT(factor, j, j));
        fill_unused_with_nan(factor, t->upper, false);
    }
    add_matrices(t, factors);
    add_right_hand_side(t, order, false);
    const operand *vectors = &t->inputs[1];
    for (int64_t i = 0; k > 0 && order > 0 && i < vectors->x.count; i++)
        vectors->x.at[i] =
            i / k % order == n + i % k ? 2 : vectors->x.at[i] / (8 * sqrt((double)(order * k)));
    array_round(vectors->x);
    sometimes_ask(t, "verify");
    expect_each(t, t->dtype, (dims)DIMS(order, order));
}

static matrix matrix_of(const trial *t, matrix factor)
{
    return t->upper ? product(adjoint(factor), factor) : product(factor, adjoint(factor));
}

static void judge_change(trial *t, const item *one)
{
    const matrix old = matrix_of(t, input_matrix(t, one)), v = one->in[1], factor = one->out[0];
    const int64_t n = old.rows;
    matrix wanted = matrix_new(v.rows, v.rows);
    if (t->subject->variant == APPEND) {
        const matrix corner = hermitian(block(v, n, 0, v.cols, v.cols), t->upper);
        for (int64_t i = 0; i < v.rows; i++)
            for (int64_t j = i; j < v.rows; j++)
                AT(wanted, i, j) = j < n ? AT(old, i, j) : i < n ? AT(v, i, j - n) : AT(corner, i - n, j - n);
        wanted = hermitian(wanted, true);
    } else {
        wanted = difference(old, scaled(product(v, adjoint(v)), t->subject->variant == UPDATE ? -1 : 1));
    }
    require_triangular(t, factor, t->upper);
    for (int64_t j = 0; j < factor.rows; j++)
        require(t, cimag(AT(factor, j, j)) == 0 && creal(AT(factor, j, j)) > 0,
                "the diagonal is not positive");
    require_product(t, "the matrix less its factors", wanted, matrix_of(t, factor));
    require_receipt(t, one, NAN);
}

#define SQUARES (STREAMS | SQUARE)

const subject pair_subjects[] = {
    {"eigh", prepare_hermitian, judge_hermitian, pair_extents, FLOAT_TYPES, SQUARES | SPECIAL, WHOLE},
    {"eigh_by_index", prepare_hermitian, judge_hermitian, pair_extents, FLOAT_TYPES, SQUARES | FACTORIZES,
     BY_INDEX},
    {"eigh_by_value", prepare_hermitian, judge_hermitian, pair_extents, FLOAT_TYPES, SQUARES | FACTORIZES,
     BY_VALUE},
    {"generalized_eig", prepare_general, judge_general, pair_extents, FLOAT_TYPES, SQUARES | FACTORIZES, 0},
    {"pinvh", prepare_pinvh, judge_pinvh, pair_extents, FLOAT_TYPES, MATRIX_OP | SQUARE | FACTORIZES, 0},
    {"orth", prepare_basis, judge_basis, pair_extents, FLOAT_TYPES, MATRIX_OP | FACTORIZES, RANGE},
    {"null_space", prepare_basis, judge_basis, pair_extents, FLOAT_TYPES, MATRIX_OP | FACTORIZES, NULL_SPACE},
    {"qr", prepare_reflections, judge_reflections, pair_extents, FLOAT_TYPES, MATRIX_OP | SPECIAL, false},
    {"pivoted_qr", prepare_reflections, judge_reflections, pair_extents, FLOAT_TYPES, MATRIX_OP | FACTORIZES,
     true},
    {"cholesky_update", prepare_change, judge_change, pair_extents, FLOAT_TYPES, SQUARES | FACTORIZES,
     UPDATE},
    {"cholesky_downdate", prepare_change, judge_change, pair_extents, FLOAT_TYPES, SQUARES | FACTORIZES,
     DOWNDATE},
    {"cholesky_append", prepare_change, judge_change, pair_extents, FLOAT_TYPES, SQUARES | FACTORIZES,
     APPEND},
    {0},
};
