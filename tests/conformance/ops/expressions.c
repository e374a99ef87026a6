/* `evaluate`: random expressions of the functions that are defined to the last bit, against those functions
 * applied one at a time. */
#include "tests/conformance/ops/reductions.h"
#include "tests/conformance/reference/function.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MOST_CALLS 12
#define TEXT_BYTES 2048

#define BOOL_TYPES BIT(LAD_BOOL)
#define REAL_FLOAT_TYPES (REAL_TYPES | HALF_TYPES)
#define EXACT_TYPES (ALL_TYPES & ~(FLOAT_TYPES | HALF_TYPES))
#define ORDERED_TYPES (EXACT_TYPES | REAL_FLOAT_TYPES)
#define NUMBER_TYPES (ALL_TYPES & ~BOOL_TYPES)

#define CALL(op, inputs, types)     \
    {                               \
#op, FN_##op, inputs, types \
    }
static const struct call {
    const char *name;
    function f;
    int inputs;
    unsigned dtypes;
} calls[] = {
    CALL(add, 2, ALL_TYPES),
    CALL(subtract, 2, NUMBER_TYPES),
    CALL(multiply, 2, ORDERED_TYPES),
    CALL(divide, 2, REAL_FLOAT_TYPES),
    CALL(square, 1, ORDERED_TYPES &NUMBER_TYPES),
    CALL(negative, 1, NUMBER_TYPES),
    CALL(abs, 1, ORDERED_TYPES),
#define ARITHMETIC_CALLS 7
    CALL(sqrt, 1, REAL_FLOAT_TYPES),
    CALL(floor, 1, ORDERED_TYPES),
    CALL(maximum, 2, EXACT_TYPES),
    CALL(remainder, 2, EXACT_TYPES &NUMBER_TYPES),
    CALL(bitwise_xor, 2, EXACT_TYPES),
    CALL(logical_not, 1, BOOL_TYPES),
    CALL(conj, 1, NUMBER_TYPES),
    CALL(imag, 1, NUMBER_TYPES),
    CALL(complex, 2, REAL_TYPES),
    CALL(less, 2, ALL_TYPES),
    CALL(equal, 2, ALL_TYPES),
    CALL(isnan, 1, ALL_TYPES),
};

/* A part of the expression, with its value over the whole shape. */
typedef struct term {
    const char *text;
    array x;
    bool is_bare; /* a number, which has no dtype of its own */
} term;

typedef struct builder {
    trial *t;
    dims shape;
    term terms[MAX_INPUTS + 3 * MOST_CALLS];
    int count;
    char *definitions;
} builder;

/* Names most results, and nests the others where they are used. */
static const term *add_term(builder *b, array x, const char *name, int count, const term *const *operands)
{
    char *text = scratch(TEXT_BYTES, 1);
    size_t used = (size_t)snprintf(text, TEXT_BYTES, "%s(", name);
    for (int i = 0; i < count; i++)
        used += (size_t)snprintf(text + used, TEXT_BYTES - used, "%s%s", operands[i]->text,
                                 i == count - 1    ? ")"
                                 : one_in(b->t, 2) ? ", "
                                                   : ",");
    /* A nested text is repeated at each use, so it has just one call. */
    if (strchr(text, '(') != strrchr(text, '(') || one_in(b->t, 2)) {
        const size_t so_far = strlen(b->definitions);
        snprintf(b->definitions + so_far, TEXT_BYTES - so_far, "t%d = %s; ", b->count, text);
        snprintf(text, TEXT_BYTES, "t%d", b->count);
    }
    b->terms[b->count] = (term){text, x, false};
    return &b->terms[b->count++];
}

/* Mostly the latest that suits, so that the result depends on most of the others. NULL if none does. */
static const term *some_term(builder *b, unsigned dtype_set, bool may_be_bare)
{
    const int start = one_in(b->t, 2) ? b->count - 1 : draw(b->t, b->count);
    for (int i = 0; i < b->count; i++) {
        const term *one = &b->terms[(start - i + b->count) % b->count];
        if (one->is_bare ? may_be_bare : dtype_set & BIT(one->x.dtype))
            return one;
    }
    return NULL;
}

static void add_call(builder *b, const struct call *call)
{
    const term *first = some_term(b, call->dtypes, false);
    if (!first)
        return;
    const lad_dtype dtype = first->x.dtype;
    const term *second = call->inputs == 2 ? some_term(b, BIT(dtype), dtype != LAD_BOOL) : first;
    const bool swapped = one_in(b->t, 2);
    const term *const operands[] = {swapped ? second : first, swapped ? first : second};
    const array z = array_new(function_dtype(call->f, dtype), b->shape);
    for (int64_t i = 0; i < z.count; i++)
        z.at[i] = function_value(call->f, dtype, operands[0]->x.at[i], operands[1]->x.at[i]);
    add_term(b, z, call->name, call->inputs == 2 ? 2 : 1, operands);
}

static void add_where(builder *b)
{
    const term *mask = some_term(b, BOOL_TYPES, false), *yes = some_term(b, ALL_TYPES, false);
    if (!mask)
        return;
    const term *no = some_term(b, BIT(yes->x.dtype), yes->x.dtype != LAD_BOOL);
    const array z = array_new(yes->x.dtype, b->shape);
    for (int64_t i = 0; i < z.count; i++)
        z.at[i] = (mask->x.at[i] != 0 ? yes : no)->x.at[i];
    add_term(b, z, "where", 3, (const term *[]){mask, yes, no});
}

/* To bool, from it, or between floating dtypes. The cases of `cast` have the rest. */
static void add_cast(builder *b)
{
    const term *from = some_term(b, ALL_TYPES, false);
    const lad_dtype own = from->x.dtype, drawn = (lad_dtype)draw(b->t, DTYPE_COUNT);
    const lad_dtype dtype = own == LAD_BOOL || (is_floating(own) && is_floating(drawn)) ? drawn : LAD_BOOL;
    const array z = array_new(dtype, b->shape);
    for (int64_t i = 0; i < z.count; i++) {
        const value x = from->x.at[i];
        z.at[i] = dtype == LAD_BOOL ? x != 0 : rounded(dtype, is_complex(dtype) ? x : creal(x));
    }
    add_term(b, z, dtypes[dtype].name, 1, &from);
}

static void add_leaf(builder *b, lad_dtype dtype, dims shape, bool is_bare)
{
    trial *t = b->t;
    static const char *const letters[] = {"a", "b", "c", "d"};
    const array given = random_array(&t->random, dtype, shape);
    if (is_bare)
        *given.at = 1 + draw(t, 3);
    operand *input = add_input(t, given);
    input->sent = is_bare ? BARE_NUMBER : input->sent;
    const array x = array_new(dtype, b->shape);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = input->x.at[dims_source(b->shape, i, shape)];
    b->terms[b->count] = (term){letters[b->count], x, is_bare};
    b->count++;
}

/* Beyond this the reference's sums and products have no digit to judge by, or overflow where the op's do not.
 */
static bool is_moderate(array x)
{
    for (int64_t i = 0; is_floating(x.dtype) && i < x.count; i++)
        if (!(modulus(x.at[i]) < 100))
            return false;
    return true;
}

static const subject *some_reduction(trial *t, array x)
{
    const subject *reduction = &reduction_subjects[draw(t, 12)];
    const bool picks = strstr(reduction->op, "max") || strstr(reduction->op, "min");
    const bool is_long_product = strcmp(reduction->op, "prod") == 0 && is_floating(x.dtype) && x.count > 30;
    return reduction->dtypes & BIT(x.dtype) && (picks || is_moderate(x)) && !is_long_product ? reduction
                                                                                             : NULL;
}

static void prepare_expression(trial *t)
{
    const extent *e = t->extent;
    builder b = {t, dims_broadcast(e->first, e->second), .definitions = scratch(TEXT_BYTES, 1)};
    add_leaf(&b, t->dtype, e->first, false);
    add_leaf(&b, t->dtype, e->second, false);
    add_leaf(&b, t->dtype, (dims){0}, t->dtype != LAD_BOOL);
    add_leaf(&b, (lad_dtype)draw(t, DTYPE_COUNT), one_in(t, 2) ? b.shape : e->second, false);
    const bool is_arithmetic = one_in(t, 2);
    for (int i = 0, count = t->plain ? 2 : draw(t, MOST_CALLS + 1); i < count; i++) {
        if (is_arithmetic || t->plain)
            add_call(&b, &calls[draw(t, t->plain ? 2 : ARITHMETIC_CALLS)]);
        else if (one_in(t, 3))
            (one_in(t, 2) ? add_where : add_cast)(&b);
        else
            add_call(&b, &calls[draw(t, sizeof calls / sizeof *calls)]);
    }
    const term *last = one_in(t, 8) && !t->plain ? some_term(&b, ALL_TYPES, false) : &b.terms[b.count - 1];
    const size_t used = strlen(b.definitions);
    snprintf(b.definitions + used, TEXT_BYTES - used, "%s", last->text);
    set_option(t, (option){"expression", WORD, .word = b.definitions});
    const subject *reduction = !t->plain && one_in(t, 2) ? some_reduction(t, last->x) : NULL;
    if (!reduction) {
        expect(t, last->x);
        return;
    }
    set_option(t, (option){"reduce", WORD, .word = reduction->op});
    expect_reduction(t, reduction, last->x);
}

#define SHAPES(weight, ...)          \
    {                                \
        weight, 0, 0, 1, __VA_ARGS__ \
    }
/* Long enough for whole vectors and several tiles, with parts that are worth computing beforehand. */
static const extent long_shapes[] = {
    SHAPES(LIGHT, DIMS(331), DIMS(331)),
    SHAPES(LIGHT, DIMS(173, 3), DIMS(3)),
    SHAPES(MEDIUM, DIMS(19, 1, 7), DIMS(17, 7)),
    SHAPES(MEDIUM, DIMS(129, 1), DIMS(131)),
    {0},
};

const subject expression_subjects[] = {
    {"evaluate", prepare_expression, NULL, tensor_extents, ALL_TYPES, 0, 0},
    {"evaluate", prepare_expression, NULL, long_shapes, ALL_TYPES, SPECIAL, 0},
    {0},
};
