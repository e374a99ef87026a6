/* matmul and the distances, judged element by element. */
#include "tests/conformance/ops/matrices.h"

#include <math.h>

static const char *const precisions[] = {"full", "fast"};

/* An operand that is rows x cols once transposed. One of the two may be VECTOR. */
static operand *add_factor(trial *t, const char *key, dims batch, int64_t rows, int64_t cols)
{
    const bool flipped = set_word(t, key, transpositions, cross(t, 3)) != PLAIN;
    const dims stored = flipped ? (dims)DIMS(cols, rows) : (dims)DIMS(rows, cols);
    const bool vector = rows == VECTOR || cols == VECTOR;
    operand factor = matrices_new(t->dtype, batch, vector ? (dims)DIMS(larger(rows, cols)) : stored);
    factor.x = random_array(&t->random, t->dtype, factor.x.shape);
    factor.rows = stored.at[0] == VECTOR ? 1 : stored.at[0];
    factor.cols = stored.at[1] == VECTOR ? 1 : stored.at[1];
    return add_matrices(t, factor);
}

static operand product_matrices(const trial *t, dims batch, int64_t m, int64_t k)
{
    dims core = {0};
    core = m == VECTOR ? core : dims_append(core, m);
    core = k == VECTOR ? core : dims_append(core, k);
    operand c = matrices_new(t->dtype, batch, core);
    c.rows = m == VECTOR ? 1 : m;
    c.cols = k == VECTOR ? 1 : k;
    return c;
}

static void add_addend(trial *t)
{
    const int64_t m = t->extent->m, k = t->extent->k;
    const bool whole = m == VECTOR || k == VECTOR || one_in(t, 2);
    operand c = whole ? product_matrices(t, t->batch, m, k)
                : one_in(t, 3)
                    ? product_matrices(t, (dims){0}, VECTOR, one_in(t, 2) ? VECTOR : k)
                    : product_matrices(t, t->extent->first, one_in(t, 2) ? 1 : m, one_in(t, 2) ? 1 : k);
    c.x = random_array(&t->random, t->dtype, c.x.shape);
    if (one_in(t, 2)) {
        set_scalar(t, "beta");
    } else if (one_in(t, 2)) {
        set_integer(t, "beta", 0);
        for (int64_t i = 0; i < c.x.count; i++)
            c.x.at[i] = NAN;
    }
    add_matrices(t, c);
}

static void prepare_matmul(trial *t)
{
    const extent *e = t->extent;
    const operand *a = add_factor(t, "trans_a", e->first, e->m, e->n);
    operand *b = add_factor(t, "trans_b", e->second, e->n, e->k);
    if (dims_equal(a->x.shape, b->x.shape) && one_in(t, 2))
        b->x = a->x;
    if (cross(t, 2))
        add_addend(t);
    if (one_in(t, 2))
        set_scalar(t, "alpha");
    set_word(t, "precision", precisions, !t->plain && one_in(t, 4));
    const operand c = product_matrices(t, t->batch, e->m, e->k);
    expect(t, c.x)->expected = c;
}

/* Every entry loses the same last bits to TF32, so the errors add up, in shapes that suit tensor cores. */
static void prepare_full_precision(trial *t)
{
    const extent *e = t->extent;
    add_factor(t, "trans_a", e->first, e->m, e->n);
    add_factor(t, "trans_b", e->second, e->n, e->k);
    for (const operand *factor = t->inputs; factor < t->inputs + 2; factor++)
        for (int64_t i = 0; i < factor->x.count; i++)
            factor->x.at[i] = 1 + draw(t, 8) * 0x1p-3 + 0x3p-13;
    set_word(t, "precision", precisions, 0);
    expect_each(t, t->dtype, (dims)DIMS(e->m, e->k));
}

/* As in the test of the reference BLAS, an error is measured against the sum of the terms' moduli. */
static void judge_matmul(trial *t, const item *one)
{
    const matrix a = transposed(one->in[0], transposition_of(t, "trans_a")), c = one->in[2],
                 got = one->out[0];
    const matrix b = transposed(one->in[1], transposition_of(t, "trans_b"));
    const matrix sums = product(a, b), sizes = product(moduli(a), moduli(b));
    const value alpha = number_of(t, "alpha", 1), beta = number_of(t, "beta", c.at ? 1 : 0);
    const bool half = BIT(t->dtype) & HALF_TYPES;
    const double of_terms =
        word_is(t, "precision", "fast") ? epsilon(LAD_BF16) / 8 : epsilon(half ? LAD_F32 : t->dtype);
    /* A 16-bit result is summed in f32 and rounded once, perhaps to a subnormal. */
    const double of_result = half ? epsilon(t->dtype) / 8 : 0,
                 least = ldexp(1, dtypes[t->dtype].min_exponent);
    /* The errors of a long sum, the reference's too, grow like a random walk. */
    const double gain = modulus(alpha) * fmax(1, sqrt((double)a.cols) / 8);
    for (int64_t i = 0; i < got.rows; i++)
        for (int64_t j = 0; j < got.cols; j++) {
            const value added = beta == 0 ? 0 : beta * AT(c, c.rows > 1 ? i : 0, c.cols > 1 ? j : 0);
            const value wanted = alpha * AT(sums, i, j) + added;
            require_small(t, "an element", modulus(AT(got, i, j) - wanted),
                          of_terms * (gain * creal(AT(sizes, i, j)) + modulus(added)) +
                              of_result * (modulus(wanted) + least));
        }
}

/* The points lie far from the origin, where |x|^2 + |y|^2 - 2 x y would cancel, and some are in both sets. */
static void prepare_sqdist(trial *t)
{
    const extent *e = t->extent;
    const int64_t count = e->k == VECTOR ? 1 : e->k;
    const operand points[] = {matrices_new(t->dtype, e->first, (dims)DIMS(e->m, e->n)),
                              matrices_new(t->dtype, e->second, (dims)DIMS(count, e->n))};
    const double offset = one_in(t, 2) ? 1000 : 0;
    for (int set = 0; set < 2; set++) {
        const array x = points[set].x;
        for (int64_t i = 0; i < x.count; i++)
            x.at[i] = set == 1 && i < e->n && e->m > 0 && points[0].x.count > 0
                          ? points[0].x.at[i]
                          : offset + random_value(&t->random, t->dtype);
        add_matrices(t, points[set]);
    }
    expect_each(t, t->dtype, (dims)DIMS(e->m, count));
}

static void prepare_cdist(trial *t)
{
    static const char *const metrics[] = {"euclidean", "sqeuclidean", "cityblock", "cosine"};
    const int64_t coordinates = t->extent->n;
    set_word(t, "metric", metrics, cross(t, coordinates > 0 ? 4 : 3));
    prepare_sqdist(t);
    if (one_in(t, 3)) {
        const operand weights =
            matrices_new(t->dtype, one_in(t, 2) ? t->extent->first : (dims){0}, (dims)DIMS(coordinates));
        for (int64_t i = 0; i < weights.x.count; i++)
            weights.x.at[i] = random_between(&t->random, 0.1, 4);
        add_matrices(t, weights);
    }
}

/* A subject's variant says that it has no metric but the squared distance. */
static void judge_distances(trial *t, const item *one)
{
    const matrix x = one->in[0], y = one->in[1];
    const bool absolute = word_is(t, "metric", "cityblock"), is_cosine = word_is(t, "metric", "cosine");
    const bool is_root = !t->subject->variant && !absolute && !word_is(t, "metric", "sqeuclidean");
    for (int64_t i = 0; i < x.rows; i++)
        for (int64_t j = 0; j < y.rows; j++) {
            double sum = 0, xy = 0, xx = 0, yy = 0;
            for (int64_t d = 0; d < x.cols; d++) {
                const double a = creal(AT(x, i, d)), b = creal(AT(y, j, d)),
                             w = t->input_count == 3 ? creal(one->in[2].at[d]) : 1;
                sum += w * (absolute ? fabs(a - b) : (a - b) * (a - b));
                xy += w * a * b, xx += w * a * a, yy += w * b * b;
            }
            const double wanted = is_cosine ? 1 - xy / sqrt(xx * yy) : is_root ? sqrt(sum) : sum;
            if (isnan(wanted))
                require(t, is_nan(AT(one->out[0], i, j)), "a point at the origin has a direction");
            else
                require_small(t, "a distance", modulus(AT(one->out[0], i, j) - wanted),
                              (is_cosine ? 1 : wanted) * epsilon(t->dtype));
        }
}

static const extent row_vector_extents[] = {
    {LIGHT, VECTOR, 5, 3, {0}, {0}},
    {LIGHT, VECTOR, 5, 3, {0}, DIMS(2, 4)},
    {LIGHT, VECTOR, 33, VECTOR, {0}, {0}},
    {LIGHT, VECTOR, 0, VECTOR, {0}, {0}},
    {LIGHT, VECTOR, 1, 1, {0}, DIMS(9)},
    {MEDIUM, VECTOR, 5003, VECTOR, {0}, {0}},
    {0},
};

static const extent tensor_core_extents[] = {{MEDIUM, 128, 128, 128, {0}, {0}},
                                             {MEDIUM, 32, 32, 32, DIMS(12), DIMS(12)},
                                             {LARGE, 512, 256, 512, {0}, {0}},
                                             {0}};

const subject product_subjects[] = {
    {"matmul", prepare_matmul, judge_matmul, matrix_extents, FLOAT_TYPES | HALF_TYPES, STREAMS | IN_BULK, 0},
    {"matmul", prepare_matmul, judge_matmul, row_vector_extents, FLOAT_TYPES | HALF_TYPES, STREAMS | SPECIAL,
     0},
    {"matmul", prepare_full_precision, judge_matmul, tensor_core_extents, BIT(LAD_F32) | BIT(LAD_C64),
     SPECIAL, 0},
    {"matmul", prepare_matmul, judge_matmul, small_orders, REAL_TYPES, STREAMS | SPECIAL | FUSED, 0},
    {"sqdist", prepare_sqdist, judge_distances, matrix_extents, REAL_TYPES, STREAMS, true},
    {"cdist", prepare_cdist, judge_distances, matrix_extents, REAL_TYPES, STREAMS, false},
    {0},
};
