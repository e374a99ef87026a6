/* Ops that move or convert elements. All are exact. */
#include "tests/conformance/ops/subjects.h"

#include <linalgd.h>
#include <math.h>

static operand *add_random_matrices(trial *t, dims batch, dims core)
{
    operand all = matrices_new(t->dtype, batch, core);
    all.x = random_array(&t->random, t->dtype, all.x.shape);
    return add_matrices(t, all);
}

static void add_first_matrices(trial *t)
{
    add_random_matrices(t, t->extent->first, (dims)DIMS(t->extent->m, t->extent->n));
}

static void require_equal(trial *t, matrix got, matrix wanted)
{
    for (int64_t i = 0; i < got.rows * got.cols; i++)
        require(t, same_value(got.at[i], wanted.at[i]), "element %d is %g, not %g", (int)i, creal(got.at[i]),
                creal(wanted.at[i]));
}

static void prepare_transpose(trial *t)
{
    add_first_matrices(t);
    set_flag(t, "conjugate", cross(t, 2), false);
    expect_each(t, t->dtype, (dims)DIMS(t->extent->n, t->extent->m));
}

static void judge_transpose(trial *t, const item *one)
{
    const bool conjugate = is_complex(t->dtype) && flag_is_on(t, "conjugate");
    require_equal(t, one->out[0], transposed(one->in[0], conjugate ? ADJOINT : TRANSPOSED));
}

static void prepare_diagonal(trial *t)
{
    add_first_matrices(t);
    expect_each(t, t->dtype, (dims)DIMS(smaller(t->extent->m, t->extent->n)));
}

static void judge_diagonal(trial *t, const item *one)
{
    const matrix wanted = matrix_new(1, one->out[0].cols);
    for (int64_t i = 0; i < wanted.cols; i++)
        wanted.at[i] = AT(one->in[0], i, i);
    require_equal(t, one->out[0], wanted);
}

static void prepare_add_diagonal(trial *t)
{
    const extent *e = t->extent;
    add_first_matrices(t);
    if (cross(t, 2) || e->weight >= HEAVY)
        add_random_matrices(t, e->second, (dims)DIMS(smaller(e->m, e->n)));
    else
        add_random_matrices(t, (dims){0}, (dims){0})->sent = cross(t, 2) ? BARE_NUMBER : INLINE;
    expect_each(t, t->dtype, (dims)DIMS(e->m, e->n));
}

static void judge_add_diagonal(trial *t, const item *one)
{
    const matrix wanted = transposed(one->in[0], PLAIN), d = one->in[1];
    for (int64_t i = 0; i < smaller(wanted.rows, wanted.cols); i++)
        AT(wanted, i, i) = rounded(t->dtype, AT(wanted, i, i) + d.at[d.cols > 1 ? i : 0]);
    require_equal(t, one->out[0], wanted);
}

static void prepare_toeplitz(trial *t)
{
    const extent *e = t->extent;
    add_random_matrices(t, e->first, (dims)DIMS(e->m));
    add_random_matrices(t, e->second, (dims)DIMS(e->n));
    expect_each(t, t->dtype, (dims)DIMS(e->m, e->n));
}

static void judge_toeplitz(trial *t, const item *one)
{
    const matrix wanted = matrix_new(one->out[0].rows, one->out[0].cols);
    for (int64_t i = 0; i < wanted.rows; i++)
        for (int64_t j = 0; j < wanted.cols; j++)
            AT(wanted, i, j) = i >= j ? one->in[0].at[i - j] : one->in[1].at[j - i];
    require_equal(t, one->out[0], wanted);
}

static array add_first_tensor(trial *t)
{
    return add_input(t, random_array(&t->random, t->dtype, t->extent->first))->x;
}

static void prepare_reshape(trial *t)
{
    array x = add_first_tensor(t);
    dims shape = {.rank = x.count == 1 ? cross(t, 4) : 1 + cross(t, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] = 1;
    for (int64_t rest = x.count, factor = 2; rest > 1; factor++)
        for (; rest % factor == 0; rest /= factor)
            shape.at[draw(t, shape.rank)] *= factor;
    if (x.count == 0)
        shape.at[draw(t, shape.rank)] = 0;
    x.shape = shape;
    if (x.count > 0 && shape.rank > 0 && one_in(t, 2))
        shape.at[draw(t, shape.rank)] = -1;
    set_dims(t, "shape", shape);
    expect(t, x);
}

/* Copies between a block and the place in a larger array where it starts. */
static void copy_block(array block, array whole, const int64_t *start, bool into_whole)
{
    int64_t position[LAD_MAX_RANK];
    for (int64_t i = 0; i < block.count; i++) {
        dims_unravel(block.shape, i, position);
        for (int axis = 0; axis < block.shape.rank; axis++)
            position[axis] += start[axis];
        value *there = &whole.at[dims_ravel(whole.shape, position)];
        *(into_whole ? there : &block.at[i]) = into_whole ? block.at[i] : *there;
    }
}

static int64_t clipped(int64_t bound, int64_t size)
{
    return larger(0, smaller(bound < 0 ? bound + size : bound, size));
}

static void prepare_slice(trial *t)
{
    const array x = add_first_tensor(t);
    const int axes = one_in(t, 4) ? draw(t, x.shape.rank + 1) : x.shape.rank;
    option *ranges = set_option(t, (option){.key = "ranges", .kind = RANGES, .count = 2 * axes});
    int64_t start[LAD_MAX_RANK] = {0}, *bounds = ranges->integers;
    dims shape = x.shape;
    for (int axis = 0; axis < axes; axis++, bounds += 2) {
        const int64_t size = x.shape.at[axis];
        bounds[1] = LAD_END;
        if (!t->plain && one_in(t, 8)) {
            bounds[0] = random_below(&t->random, 2 * size + 5) - size - 2;
            bounds[1] = random_below(&t->random, 2 * size + 5) - size - 2;
        } else if (size > 0 && !one_in(t, 3)) {
            bounds[0] = random_below(&t->random, size);
            bounds[1] = size - random_below(&t->random, size - bounds[0]);
        }
        start[axis] = clipped(bounds[0], size);
        shape.at[axis] = larger(0, clipped(bounds[1], size) - start[axis]);
    }
    copy_block(expect(t, array_new(t->dtype, shape))->expected.x, x, start, false);
}

static void prepare_concatenate(trial *t)
{
    dims shape = t->extent->first.rank ? t->extent->first : (dims)DIMS(2);
    const int axis = cross(t, shape.rank), count = 1 + draw(t, t->crossing ? 2 : MAX_INPUTS);
    const int64_t size = shape.at[axis];
    int64_t total = 0, start[LAD_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        total += shape.at[axis] = i ? random_below(&t->random, size + 2) : size;
        add_input(t, random_array(&t->random, t->dtype, shape));
    }
    if (axis != 0 || one_in(t, 2))
        set_integer(t, "axis", one_in(t, 2) ? axis : axis - shape.rank);
    shape.at[axis] = total;
    const array y = expect(t, array_new(t->dtype, shape))->expected.x;
    for (int i = 0; i < count; i++) {
        copy_block(t->inputs[i].x, y, start, true);
        start[axis] += t->inputs[i].x.shape.at[axis];
    }
}

static void prepare_block_diagonal(trial *t)
{
    dims shape = t->extent->first;
    while (shape.rank < 2)
        shape = dims_append(shape, 2);
    const int count = 1 + draw(t, t->crossing ? 2 : MAX_INPUTS), down = shape.rank - 2;
    int64_t start[LAD_MAX_RANK] = {0};
    dims whole = shape;
    for (int i = 0; i < count; i++) {
        for (int axis = down; i > 0 && axis < shape.rank; axis++)
            whole.at[axis] += shape.at[axis] = draw(t, 4);
        add_input(t, random_array(&t->random, t->dtype, shape));
    }
    const array y = expect(t, array_new(t->dtype, whole))->expected.x;
    for (int i = 0; i < count; i++) {
        copy_block(t->inputs[i].x, y, start, true);
        for (int axis = down; axis < shape.rank; axis++)
            start[axis] += t->inputs[i].x.shape.at[axis];
    }
}

static value converted(lad_dtype from, lad_dtype to, value x)
{
    /* Wide enough for any 64-bit integer. */
    long double real = is_floating(from) ? creal(x) : (long double)creal(x) + cimag(x);
    if (is_complex(from) && is_complex(to))
        return rounded(to, x);
    if (is_floating(to))
        return rounded(to, dtypes[to].real == LAD_F32 ? (float)real : (double)real);
    if (to == LAD_BOOL)
        return real != 0;
    if (is_floating(from)) {
        const bool is_signed = dtypes[to].family == SIGNED;
        const long double limit = ldexpl(1, 8 * dtypes[to].size - is_signed);
        real = isnan(real) ? 0 : fminl(fmaxl(truncl(real), is_signed ? -limit : 0), limit - 1);
    }
    const uint64_t bits = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    return element_load(to, &bits);
}

static void prepare_cast(trial *t)
{
    /* Among them ties of f16, bf16 and f32, values just past a tie, and the limits of the integers. */
    static const double edges[] = {0,      NAN,     INFINITY, -INFINITY,   1 + 0x1p-11,           1 + 0x3p-11,
                                   65520,  0x1p-25, 255.5,    1 + 0x1p-8,  1 + 0x1p-11 + 0x1p-40, -128.5,
                                   0x1p31, 0x1p63,  0x1p64,   1 + 0x1p-24, 1 + 0x1p-8 + 0x1p-40,  -0x1p63};
    const array x = add_first_tensor(t);
    const lad_dtype to = cross(t, DTYPE_COUNT);
    const array y = expect(t, array_new(to, x.shape))->expected.x;
    set_option(t, (option){.key = "dtype", .kind = WORD, .word = dtypes[to].name});
    for (int64_t i = 0; i < x.count; i++) {
        if (is_floating(t->dtype) && !t->plain)
            x.at[i] = rounded(t->dtype, one_in(t, 3) ? edges[draw(t, sizeof edges / sizeof *edges)]
                                                     : x.at[i] * ldexp(1, draw(t, 40) - 5));
        y.at[i] = converted(t->dtype, to, x.at[i]);
    }
}

static void prepare_copy(trial *t)
{
    expect(t, array_copy(add_first_tensor(t)));
}

static void prepare_assign(trial *t)
{
    const array x = array_copy(add_first_tensor(t));
    dims shape = {0};
    for (int axis = draw(t, 2) * draw(t, x.shape.rank + 1); axis < x.shape.rank; axis++)
        shape = dims_append(shape, one_in(t, 4) ? 1 : x.shape.at[axis]);
    const array values = add_input(t, random_array(&t->random, t->dtype, shape))->x;
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = values.at[dims_source(x.shape, i, shape)];
    expect(t, x);
}

const subject shaping_subjects[] = {
    {"copy", prepare_copy, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"assign", prepare_assign, NULL, tensor_extents, ALL_TYPES, ONE_INPUT | UPDATES, 0},
    {"transpose", prepare_transpose, judge_transpose, matrix_extents, ALL_TYPES, STREAMS | ONE_INPUT, 0},
    {"diagonal", prepare_diagonal, judge_diagonal, matrix_extents, ALL_TYPES, STREAMS | ONE_INPUT, 0},
    {"add_diagonal", prepare_add_diagonal, judge_add_diagonal, matrix_extents, FLOAT_TYPES, STREAMS, 0},
    {"reshape", prepare_reshape, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"slice", prepare_slice, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"concatenate", prepare_concatenate, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"block_diagonal", prepare_block_diagonal, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"toeplitz", prepare_toeplitz, judge_toeplitz, matrix_extents, ALL_TYPES, STREAMS, 0},
    {"cast", prepare_cast, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {0},
};
