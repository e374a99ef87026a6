/* The ops that go by indices or a mask, and those that count. */
#include "tests/conformance/ops/subjects.h"

#include <math.h>
#include <stdio.h>

/* A subject's variant. */
enum { SOUND, OUT_OF_RANGE };
#define MOST_INDICES 2
#define MESSAGE_BYTES 128

static dims part_of(dims shape, int first, int end)
{
    dims part = {0};
    for (int axis = first; axis < end; axis++)
        part = dims_append(part, shape.at[axis]);
    return part;
}

/* `shape` with `middle` in place of `count` axes from `axis` on. */
static dims replaced(dims shape, int axis, int count, dims middle)
{
    dims whole = part_of(shape, 0, axis);
    for (int i = 0; i < middle.rank; i++)
        whole = dims_append(whole, middle.at[i]);
    for (int i = axis + count; i < shape.rank; i++)
        whole = dims_append(whole, shape.at[i]);
    return whole;
}

static void set_axis(trial *t, int axis, int rank, int by_default)
{
    if (axis != by_default || one_in(t, 2))
        set_integer(t, "axis", axis < rank && one_in(t, 2) ? axis - rank : axis);
}

/* Half of them crowd into the first two places. */
static array some_indices(trial *t, dims shape, int64_t size)
{
    const array indices = array_new(one_in(t, 2) ? LAD_I32 : LAD_I64, shape);
    for (int64_t i = 0; i < indices.count && size > 0; i++)
        indices.at[i] = (double)(random_below(&t->random, one_in(t, 2) ? size : smaller(size, 2)) -
                                 (one_in(t, 3) ? size : 0));
    return indices;
}

static int64_t index_at(array indices, int64_t i, int64_t size)
{
    const int64_t index = (int64_t)creal(indices.at[i]);
    return index < 0 ? index + size : index;
}

/* The last two look sound once they are cut to 32 bits or multiplied by a stride. */
static void spoil_index(trial *t, array indices, int axis, int64_t size)
{
    const double outside[] = {(double)size, (double)(-1 - size), INT32_MIN, -0x1p63, 0x1p32, 0x1p62};
    const double bad = outside[draw(t, indices.dtype == LAD_I32 ? 3 : 6)];
    /* An axis without elements has no index in range, so the message could name any of them. */
    for (int64_t i = 0; size == 0 && i < indices.count; i++)
        indices.at[i] = bad;
    indices.at[random_below(&t->random, indices.count)] = bad;
    char *cause = scratch(MESSAGE_BYTES, 1);
    snprintf(cause, MESSAGE_BYTES, "index %.0f is out of bounds for axis %d with size %.0f", bad, axis,
             (double)size);
    expect_refusal(t, LAD_INVALID_ARGUMENT, cause, -1);
}

/* Indices for some axes of x, and for each element that they pick its place in x. */
typedef struct picks {
    array indices[MOST_INDICES];
    int count; /* of those that are used */
    dims shape;
    int64_t *places; /* NULL if the job is refused */
} picks;

static dims joint_shape(trial *t, int most_rank, bool is_empty)
{
    dims joint = {0};
    if (t->extent->second.rank > 0)
        return t->extent->second;
    for (int rank = is_empty ? 1 : (int)smaller(draw(t, 3), most_rank); joint.rank < rank;)
        joint = dims_append(joint, is_empty ? 0 : 1 + draw(t, 4));
    return joint;
}

static picks choose_picks(trial *t, dims x)
{
    const int axis = t->extent->second.rank > 0 ? (int)t->extent->m : draw(t, x.rank);
    picks p = {.count = t->extent->second.rank > 0 ? (int)t->extent->n
                                                   : 1 + draw(t, (int)smaller(MOST_INDICES, x.rank - axis))};
    const dims sizes = part_of(x, axis, axis + p.count);
    const bool spoils = t->subject->variant == OUT_OF_RANGE;
    const dims joint = joint_shape(t, LAD_MAX_RANK - x.rank + p.count,
                                   !spoils && (dims_count(sizes) == 0 || (!t->plain && one_in(t, 12))));
    set_axis(t, axis, x.rank, 0);
    p.shape = replaced(x, axis, p.count, joint);
    const int whole = draw(t, p.count);
    for (int i = 0; i < MOST_INDICES; i++) {
        dims own = part_of(joint, i == whole ? 0 : draw(t, joint.rank + 1), joint.rank);
        for (int d = 0; i != whole && d < own.rank; d++)
            own.at[d] = one_in(t, 3) ? 1 : own.at[d];
        p.indices[i] = some_indices(t, own, sizes.at[i]);
    }
    if (spoils) {
        int spoilt = draw(t, p.count);
        for (int i = p.count - 1; i >= 0; i--)
            spoilt = sizes.at[i] == 0 ? i : spoilt;
        spoil_index(t, p.indices[spoilt], axis + spoilt, sizes.at[spoilt]);
        return p;
    }
    const int64_t count = dims_count(p.shape);
    p.places = scratch(count, sizeof *p.places);
    for (int64_t at = 0; at < count; at++) {
        int64_t position[LAD_MAX_RANK], in_x[LAD_MAX_RANK];
        dims_unravel(p.shape, at, position);
        const int64_t in_joint = dims_ravel(joint, position + axis);
        for (int d = 0; d < x.rank; d++) {
            const int i = d - axis;
            in_x[d] = i < 0 ? position[d]
                      : i >= p.count
                          ? position[d - p.count + joint.rank]
                          : index_at(p.indices[i], dims_source(joint, in_joint, p.indices[i].shape), x.at[d]);
        }
        p.places[at] = dims_ravel(x, in_x);
    }
    return p;
}

static array add_x(trial *t)
{
    return add_input(t, random_array(&t->random, t->dtype, t->extent->first))->x;
}

static void prepare_gather(trial *t)
{
    const array x = add_x(t);
    const picks p = choose_picks(t, x.shape);
    for (int i = 0; i < p.count; i++)
        add_input(t, p.indices[i]);
    const array y = array_new(t->dtype, p.shape);
    for (int64_t i = 0; p.places && i < y.count; i++)
        y.at[i] = x.at[p.places[i]];
    expect(t, y);
}

static void prepare_take_along_axis(trial *t)
{
    const array x = add_x(t);
    const int axis = draw(t, x.shape.rank);
    const int64_t size = x.shape.at[axis];
    const bool spoils = t->subject->variant == OUT_OF_RANGE;
    dims own = x.shape, lines = x.shape;
    for (int d = 0; d < own.rank; d++)
        own.at[d] = d == axis || own.at[d] == 1 ? 1 + draw(t, 3) : one_in(t, 3) ? 1 : own.at[d];
    own.at[axis] = size == 0 && !spoils ? 0 : own.at[axis];
    lines.at[axis] = 1;
    const array indices = some_indices(t, own, size), y = array_new(t->dtype, dims_broadcast(lines, own));
    if (spoils && y.count > 0)
        spoil_index(t, indices, axis, size);
    for (int64_t i = 0; !spoils && i < y.count; i++) {
        int64_t position[LAD_MAX_RANK];
        dims_unravel(lines, dims_source(y.shape, i, lines), position);
        position[axis] = index_at(indices, dims_source(y.shape, i, own), size);
        y.at[i] = x.at[dims_ravel(x.shape, position)];
    }
    if (spoils && y.count == 0 && indices.count > 0) /* an index that broadcasts to nothing is not read */
        indices.at[0] = (double)size;
    set_axis(t, axis, x.shape.rank, x.shape.rank - 1);
    add_input(t, indices);
    expect(t, y);
}

enum { REPLACE, ADD, MAX, MIN };

static value combined(lad_dtype dtype, int combine, value held, value given)
{
    if (combine == REPLACE)
        return given;
    if (combine != ADD) {
        const long double lead = ((long double)creal(given) - creal(held)) + (cimag(given) - cimag(held));
        return is_nan(given) || (combine == MAX ? lead > 0 : lead < 0) ? given : held;
    }
    if (is_floating(dtype))
        return rounded(dtype, held + given);
    uint64_t x = 0, y = 0;
    element_store(dtype, held, &x);
    element_store(dtype, given, &y);
    return element_load(dtype, &(uint64_t){dtype == LAD_BOOL ? x | y : x + y});
}

static void prepare_scatter(trial *t)
{
    static const char *const combines[] = {"replace", "add", "max", "min"};
    const array x = array_copy(add_x(t));
    const int combine =
        set_word(t, "combine", combines,
                 cross(t, is_complex(t->dtype) && (t->plain || t->subject->variant == OUT_OF_RANGE) ? 2 : 4));
    const picks p = choose_picks(t, x.shape);
    dims shape = part_of(p.shape, draw(t, 2) * draw(t, p.shape.rank + 1), p.shape.rank);
    for (int d = 0; d < shape.rank; d++)
        shape.at[d] = one_in(t, 6) ? 1 : shape.at[d];
    operand *input = add_input(t, random_array(&t->random, t->dtype, shape));
    const array values = input->x;
    if (shape.rank == 0 && t->dtype != LAD_U64 && t->dtype != LAD_I64 && one_in(t, 2))
        input->sent = BARE_NUMBER;
    else if (combine >= MAX && is_floating(t->dtype) && values.count > 0 && !t->plain)
        values.at[random_below(&t->random, values.count)] = NAN;
    for (int i = 0; i < p.count; i++)
        add_input(t, p.indices[i]);
    for (int64_t i = 0, count = dims_count(p.shape); p.places && i < count; i++)
        x.at[p.places[i]] =
            combined(t->dtype, combine, x.at[p.places[i]], values.at[dims_source(p.shape, i, shape)]);
    expect(t, x);
    if (combine >= MAX && is_complex(t->dtype))
        expect_refusal(t, LAD_INVALID_ARGUMENT, "needs numbers that have an order", -1);
}

/* With none, a few, half or all of its elements not zero. Gives their places. */
static int64_t *fill_sparsely(trial *t, array x, int64_t *count)
{
    const int rarities[] = {2, 20, 1, INT32_MAX}, rarity = t->plain ? 1 : rarities[draw(t, 4)];
    int64_t *places = scratch(x.count, sizeof *places);
    *count = 0;
    for (int64_t i = 0; i < x.count; i++) {
        x.at[i] = is_floating(x.dtype) && i % 2 ? -0.0 : 0;
        if (!one_in(t, rarity))
            continue;
        while (x.at[i] == 0)
            x.at[i] = rounded(x.dtype, random_value(&t->random, x.dtype));
        if (is_floating(x.dtype) && one_in(t, 8))
            x.at[i] = is_complex(x.dtype) && one_in(t, 2) ? I : NAN;
        places[(*count)++] = i;
    }
    return places;
}

static void prepare_compress(trial *t)
{
    const array x = add_x(t);
    const bool adds_axis = x.shape.rank == 0 || (x.shape.rank < LAD_MAX_RANK && one_in(t, 10));
    const int axis = adds_axis ? draw(t, x.shape.rank + 1) : cross(t, x.shape.rank),
              end = adds_axis ? axis : axis + 1 + draw(t, x.shape.rank - axis);
    const array mask = array_new(LAD_BOOL, part_of(x.shape, axis, end));
    int64_t count;
    const int64_t *places = fill_sparsely(t, mask, &count),
                  row = dims_count(part_of(x.shape, end, x.shape.rank));
    const array y = array_new(t->dtype, replaced(x.shape, axis, end - axis, (dims)DIMS(count)));
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] = x.at[(i / row / count * mask.count + places[i / row % count]) * row + i % row];
    set_axis(t, axis, x.shape.rank, 0);
    add_input(t, mask);
    expect(t, y);
}

static void prepare_nonzero(trial *t)
{
    const array x = array_new(t->dtype, t->extent->first);
    int64_t count, position[LAD_MAX_RANK];
    const int64_t *places = fill_sparsely(t, x, &count);
    const array indices = array_new(LAD_I64, (dims)DIMS(x.shape.rank, count));
    for (int64_t i = 0; i < count; i++) {
        dims_unravel(x.shape, places[i], position);
        for (int axis = 0; axis < x.shape.rank; axis++)
            indices.at[axis * count + i] = (double)position[axis];
    }
    add_input(t, x);
    expect(t, indices);
}

static array expect_sequence(trial *t)
{
    set_integer(t, "count", t->extent->m);
    set_option(t, (option){.key = "dtype", .kind = WORD, .word = dtypes[t->dtype].name});
    return expect(t, array_new(t->dtype, (dims)DIMS(t->extent->m)))->expected.x;
}

static value set_number(trial *t, const char *key, value number)
{
    return set_option(t, (option){.key = key, .kind = NUMBER, .number = number})->number;
}

/* It runs up to the dtype's greatest number or down to its least, or is refused for passing that by one. */
static void prepare_integer_arange(trial *t)
{
    const array y = expect_sequence(t);
    const bool falls = cross(t, 2), passes = !t->plain && y.count > 1 && cross(t, 2);
    const bool is_signed = dtypes[t->dtype].family == SIGNED;
    const long double end = ldexpl(1, 8 * dtypes[t->dtype].size - is_signed), least = is_signed ? -end : 0;
    /* The harness gives an integer of at most 63 bits, so u64 rises by long steps. */
    const bool is_past = t->dtype == LAD_U64 && !falls;
    const long double step = is_past && y.count > 1 ? floorl(0x1.8p23L / (y.count - 1)) * 0x1p40L
                                                    : (falls ? -1 : 1) * (y.count > 40 ? 1 : 3);
    const long double last = falls                    ? least - passes
                             : is_past && y.count < 2 ? INT64_MAX
                                                      : end - 1 + passes,
                      start = last - step * (y.count > 0 ? y.count - 1 : 0);
    set_number(t, "step", (double)step);
    set_integer(t, "start", (int64_t)start);
    if (passes)
        expect_refusal(t, LAD_INVALID_ARGUMENT, "the last element", -1);
    for (int64_t i = 0; t->refusal == LAD_OK && i < y.count; i++) {
        const long double element = start + step * i;
        y.at[i] =
            element_load(t->dtype, &(uint64_t){element < 0 ? (uint64_t)(int64_t)element : (uint64_t)element});
    }
}

/* Each product is rounded, whatever the compiler may fuse. */
static value step_from(lad_dtype precision, value start, value step, int64_t i)
{
    const volatile double re = (double)i * creal(step), im = (double)i * cimag(step);
    return rounded(precision, start + rounded(precision, CMPLX(re, im)));
}

/* NumPy's: it goes on by the difference of its first two elements, in the dtype's precision or f32. */
static void prepare_arange(trial *t)
{
    const array y = expect_sequence(t);
    const lad_dtype drawn = is_complex(t->dtype) ? LAD_C128 : LAD_F64,
                    precision = dtypes[t->dtype].size == 2 ? LAD_F32 : t->dtype;
    const value start = cross(t, 2) ? set_number(t, "start", 9 * random_value(&t->random, drawn)) : 0,
                step = cross(t, 2) ? set_number(t, "step", random_value(&t->random, drawn)) : 1;
    const value first = rounded(t->dtype, start), second = rounded(t->dtype, start + step);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] = i == 1
                      ? second
                      : rounded(t->dtype, step_from(precision, first, rounded(precision, second - first), i));
}

static void prepare_linspace(trial *t)
{
    const array y = expect_sequence(t);
    const lad_dtype precision = is_complex(t->dtype) ? LAD_C128 : LAD_F64;
    /* The difference of the widest ends overflows. */
    const bool is_widest = t->dtype == LAD_F64 && !t->plain && one_in(t, 3);
    const double scale = is_widest ? 0x1p1023 : 1;
    const value start = is_widest ? -1.5 : random_value(&t->random, precision),
                stop = is_widest ? 1.75 : 9 * random_value(&t->random, precision);
    const bool ends = set_flag(t, "endpoint", cross(t, 2), true) && y.count > 1;
    const double steps = (double)(y.count - ends);
    set_number(t, "start", scale * start);
    set_number(t, "stop", scale * stop);
    const value step = CMPLX(creal(stop - start) / steps, cimag(stop - start) / steps);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] = rounded(t->dtype,
                          scale * (ends && i == y.count - 1 ? stop : step_from(precision, start, step, i)));
}

/* x is `first`. If there is a `second`, n indices of that shape index the axes from m on. */
#define ANY_AXES(weight, ...)               \
    {                                       \
        weight, 0, 0, 1, DIMS(__VA_ARGS__), \
        {                                   \
            0                               \
        }                                   \
    }

static const extent picking_extents[] = {
    ANY_AXES(CROSSED, 6, 4),
    ANY_AXES(LIGHT, 2, 3, 5),
    ANY_AXES(LIGHT, 0),
    ANY_AXES(LIGHT, 3, 0, 2),
    ANY_AXES(LIGHT, 1),
    ANY_AXES(LIGHT, 37),
    ANY_AXES(LIGHT, 7, 1),
    ANY_AXES(LIGHT, 2, 1, 2, 3, 1, 2, 3, 2),
    ANY_AXES(MEDIUM, 2, 33, 65),
    /* Rows that are short, long and cut into pieces; columns; single elements; many repeats. */
    {MEDIUM, 0, 1, 1, DIMS(700, 3), DIMS(1500)},
    {MEDIUM, 0, 1, 1, DIMS(40, 100), DIMS(9, 7)},
    {HEAVY, 0, 1, 1, DIMS(4, 8300), DIMS(6)},
    {HEAVY, 1, 1, 1, DIMS(4001, 9), DIMS(5)},
    {HEAVY, 1, 1, 1, DIMS(23, 300), DIMS(1100)},
    {HEAVY, 0, 2, 1, DIMS(301, 257), DIMS(150, 201)},
    {MEDIUM, 0, 1, 1, DIMS(10), DIMS(5003)},
    {0},
};

static const extent bad_index_extents[] = {
    ANY_AXES(CROSSED, 4, 3, 4),
    ANY_AXES(CROSSED, 5, 0),
    ANY_AXES(LIGHT, 0),
    {MEDIUM, 0, 2, 1, DIMS(30, 25), DIMS(150, 201)},
    {0},
};

static const extent lengths[] = {
    {CROSSED, .m = 11}, {LIGHT, .m = 0},     {LIGHT, .m = 1},      {LIGHT, .m = 2},
    {LIGHT, .m = 97},   {MEDIUM, .m = 2051}, {HEAVY, .m = 100003}, {0}};
static const extent short_lengths[] = {
    {CROSSED, .m = 11}, {LIGHT, .m = 0}, {LIGHT, .m = 1}, {LIGHT, .m = 97}, {0}};

#define FLOATING_TYPES (FLOAT_TYPES | HALF_TYPES)
#define TWO_TYPES (BIT(LAD_F64) | BIT(LAD_U8))

const subject indexing_subjects[] = {
    {"gather", prepare_gather, NULL, picking_extents, ALL_TYPES, 0, SOUND},
    {"gather", prepare_gather, NULL, bad_index_extents, TWO_TYPES, SPECIAL, OUT_OF_RANGE},
    {"take_along_axis", prepare_take_along_axis, NULL, picking_extents, ALL_TYPES, 0, SOUND},
    {"take_along_axis", prepare_take_along_axis, NULL, bad_index_extents, TWO_TYPES, SPECIAL, OUT_OF_RANGE},
    {"scatter", prepare_scatter, NULL, picking_extents, ALL_TYPES, UPDATES, SOUND},
    {"scatter", prepare_scatter, NULL, bad_index_extents, BIT(LAD_F64), UPDATES | SPECIAL, OUT_OF_RANGE},
    {"compress", prepare_compress, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"nonzero", prepare_nonzero, NULL, tensor_extents, ALL_TYPES, ONE_INPUT, 0},
    {"arange", prepare_arange, NULL, lengths, FLOATING_TYPES, 0, 0},
    {"arange", prepare_integer_arange, NULL, short_lengths, ALL_TYPES & ~FLOATING_TYPES & ~BIT(LAD_BOOL),
     SPECIAL, 0},
    {"linspace", prepare_linspace, NULL, lengths, FLOATING_TYPES, 0, 0},
    {0},
};
