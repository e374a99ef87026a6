/* The case of MAP. */
#include "backends/selftest/answers.h"
#include "backends/selftest/cases.h"

#include <string.h>

/* Forms of an input beyond lad_form. */
enum { FORM_CONSTANT = LAD_FORM_COUNT, FORM_IN_PLACE, INPUT_FORM_COUNT };

typedef union element {
    uint64_t words[2];
    double _Complex aligned;
} element;

/* Large trials test the walk over the operands, for which one function of each kind is enough. */
static bool is_tried(lad_function function, int64_t elements)
{
    return elements < 2000 || function <= LAD_FN_SUBTRACT || function == LAD_FN_REMAINDER ||
           function == LAD_FN_ABS || function == LAD_FN_CONJ || function == LAD_FN_EXP ||
           function == LAD_FN_LESS;
}

/* Extreme trials cast to every dtype. The others cast to the next, so that each is read and written. */
static void choose_function(lad_trial *t, int64_t elements)
{
    lad_function functions[LAD_FN_COUNT];
    int count = 0;
    for (lad_function function = 0; function < LAD_FN_COUNT; function++)
        if (lad_dtype_in(t->dtype, lad_function_facts_of(function).dtypes) && is_tried(function, elements))
            functions[count++] = function;
    const int choice = lad_choose(t, "function", count + (t->extreme ? LAD_DTYPE_COUNT - 1 : 0));
    const lad_function function = t->map.function = choice < count ? functions[choice] : LAD_FN_CAST;
    const lad_function_facts facts = lad_function_facts_of(function);
    t->map.input_count = facts.inputs;
    t->map.out_dtype = lad_dtype_by_rule(facts.result, t->dtype);
    if (function == LAD_FN_CAST)
        t->map.out_dtype = (t->dtype + (choice < count ? 1 : 2 + choice - count)) % LAD_DTYPE_COUNT;
}

/* The edges of every dtype, ties of the floating ones, and numbers that two roundings would get wrong. */
static long double draw_edge(lad_trial *t)
{
    static const long double edges[] = {0,
                                        0.99L,
                                        1,
                                        2.5L,
                                        127,
                                        128,
                                        129,
                                        255,
                                        256,
                                        257,
                                        2049,
                                        2051,
                                        32767,
                                        32768,
                                        65504,
                                        65519,
                                        65520,
                                        65535,
                                        65536,
                                        0x1p24L + 1,
                                        0x1p31L - 1,
                                        0x1p31L,
                                        0x1p32L - 1,
                                        0x1p32L,
                                        0x1p53L + 1,
                                        0x1p60L + 0x1p36L + 1,
                                        0x1p63L - 1,
                                        0x1p63L,
                                        0x1p63L + 0x1p39L + 1,
                                        0x1p64L - 1,
                                        0x1p64L,
                                        1 + 0x1p-11L + 0x1p-40L,
                                        1 + 0x1p-8L + 0x1p-40L,
                                        0x1p-25L,
                                        0x1.8p-24L,
                                        0x1p-133L,
                                        FLT_TRUE_MIN,
                                        DBL_TRUE_MIN,
                                        FLT_MAX,
                                        DBL_MAX,
                                        INFINITY,
                                        NAN};
    const long double edge = edges[lad_draw_below(t, LAD_COUNT_OF(edges))];
    return lad_draw_below(t, 2) ? -edge : edge;
}

/* The squares of the large and small ones leave the range. A complex power of those has no good digit. */
static double draw_special(lad_trial *t)
{
    const double far = lad_dtype_real(t->dtype) == LAD_F64 ? 1e200 : t->dtype == LAD_F16 ? 1e4 : 1e30;
    const double specials[] = {0, 1, 2, 3, 0.5, far, 1 / far, INFINITY, NAN};
    const bool tame = t->is_complex && t->map.function == LAD_FN_POWER;
    const double special = specials[lad_draw_below(t, tame ? 5 : LAD_COUNT_OF(specials))];
    return lad_draw_below(t, 2) ? -special : special;
}

/* So few that two are often equal, or differ only in a bit that a double lacks. */
static long double draw_neighbour(lad_trial *t)
{
    static const long double few[] = {0, 1, -1, 0x1p63L - 1, 0x1p63L - 2, 0x1p64L - 1};
    return few[lad_draw_below(t, LAD_COUNT_OF(few))];
}

static element draw_element(lad_trial *t, lad_dtype dtype)
{
    element x = {{0, 0}};
    const lad_function function = t->map.function;
    const bool has_formula = function > LAD_FN_WHERE;
    if (dtype == LAD_BOOL) {
        const int64_t bound = function == LAD_FN_CAST || has_formula ? 256 : 2;
        x.words[0] = (uint64_t)(lad_draw_below(t, 2) * lad_draw_below(t, bound));
    } else if (t->extreme && lad_draw_below(t, 2)) {
        const long double real = has_formula ? draw_special(t) : draw_edge(t);
        lad_encode(dtype, &x, real, draw_special(t));
    } else if (has_formula && (!lad_is_floating(dtype) || t->map.out_dtype == LAD_BOOL) &&
               lad_draw_below(t, 4)) {
        const long double real = draw_neighbour(t);
        lad_encode(dtype, &x, real, (double)lad_draw_below(t, 2));
    } else {
        const lad_number drawn = (lad_is_floating(dtype) ? 3 : 100) * lad_draw(t);
        lad_encode(dtype, &x, creal(drawn), cimag(drawn));
    }
    return x;
}

static void expect_integer(const lad_trial *t, lad_test_operand *out, int64_t at, const char *const x[])
{
    uint64_t in[2];
    for (int i = 0; i < 2; i++) {
        const long double value = lad_trial_real(t->dtype, x[i]);
        in[i] = t->dtype == LAD_BOOL ? *x[i] != 0 : value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
    lad_expect_bytes(out, at, &(element){{lad_exact_answer(t->map.function, t->dtype, in[0], in[1]), 0}});
}

static void expect_cast(const lad_trial *t, lad_test_operand *out, int64_t at, const void *x)
{
    const long double real = lad_trial_real(t->dtype, x);
    element cast = {{0, 0}};
    if (lad_is_floating(t->dtype) || lad_is_floating(out->dtype) || out->dtype == LAD_BOOL)
        lad_encode(out->dtype, &cast, real, cimag(lad_decode(t->dtype, x)));
    else
        cast.words[0] = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    lad_expect_bytes(out, at, &cast);
    out->tolerance[at] = LAD_SAME_VALUE;
}

static void expect_arithmetic(const lad_trial *t, lad_test_operand *out, int64_t at, lad_number x,
                              lad_number y)
{
    const lad_function function = t->map.function;
    const lad_number z = lad_floating_answer(function, t->dtype, x, y);
    double size = cabs(z);
    if (t->is_complex && function == LAD_FN_POWER && x != 0)
        size *= 1 + cabs(y) * (1 + cabs(clog(x)));
    else if (function == LAD_FN_LOGADDEXP || function == LAD_FN_GAMMALN ||
             (t->is_complex && function >= LAD_FN_EXPM1 && function <= LAD_FN_LOG1P))
        size += 1;
    const double least = t->dtype == LAD_F16                   ? 0x1p-24
                         : lad_dtype_real(t->dtype) == LAD_F64 ? DBL_MIN
                                                               : FLT_MIN;
    /* The quotient by an infinite complex number is 0 in C, and may be NaN in NumPy. */
    const bool undecided = t->is_complex && function == LAD_FN_DIVIDE && !lad_is_finite(y);
    const double ulps = lad_dtype_in(t->dtype, LAD_DTYPES_HALF) ? 1.5 : 8;
    lad_expect(out, at, z,
               undecided                      ? LAD_ANY_VALUE
               : function == LAD_FN_NEXTAFTER ? LAD_SAME_VALUE
                                              : ulps * lad_epsilon(t->dtype) * size + least);
}

/* Where every operand is packed, the dimensions are one. */
static void merge_dimensions(lad_map_args *args, const lad_extents *extents)
{
    int64_t packed[LAD_MAX_RANK];
    lad_lay_out(extents, LAD_FORM_PACKED, packed);
    lad_strided *operands[] = {&args->out, &args->in[0], &args->in[1], &args->in[2]};
    for (size_t i = 0; i < LAD_COUNT_OF(operands); i++)
        if (operands[i]->data &&
            memcmp(operands[i]->stride, packed, (size_t)args->rank * sizeof *packed) != 0)
            return;
    args->rank = 1;
    args->shape[0] = extents->elements;
    for (size_t i = 0; i < LAD_COUNT_OF(operands); i++)
        operands[i]->stride[0] = operands[i]->data != NULL;
}

/* Points at the elements of x, with one dimension running backwards now and then. */
static void point_at(lad_trial *t, const lad_extents *extents, const lad_test_operand *x,
                     lad_strided *operand)
{
    int64_t origin = 0;
    if (t->padded && lad_draw_below(t, 2)) {
        const int64_t d = lad_draw_below(t, extents->rank);
        origin = (extents->shape[d] - 1) * operand->stride[d];
        operand->stride[d] *= -1;
    }
    operand->data = lad_bytes_at(x, x->device.data, origin);
}

/* The index in x of the operand's element at that position. */
static int64_t index_in(const lad_test_operand *x, const lad_strided *operand, const lad_extents *extents,
                        int64_t position)
{
    return ((char *)operand->data - (char *)x->device.data) / (int64_t)lad_dtype_bytes(x->dtype) +
           lad_locate(extents, operand->stride, position);
}

/* Gives NULL for a constant. */
static lad_test_operand *give_input(lad_trial *t, const lad_extents *extents, int i, lad_test_operand *out)
{
    static const char *const names[] = {"in0", "in1", "in2"};
    lad_strided *in = &t->map.in[i];
    const lad_dtype dtype = t->map.function == LAD_FN_WHERE && i == 0 ? LAD_BOOL : t->dtype;
    /* Packed operands are the usual ones, so they come up as often as all the others. */
    const int form = t->extreme ? lad_choose(t, "packed", 2) ? 0 : (int)lad_draw_below(t, INPUT_FORM_COUNT)
                                : (t->turn + (int)t->dtype + i) % FORM_CONSTANT;
    if (form == FORM_CONSTANT) {
        memcpy(in->constant, draw_element(t, dtype).words, sizeof in->constant);
        return NULL;
    }
    lad_test_operand *x = out;
    if (form == FORM_IN_PLACE && dtype == out->dtype) {
        *in = t->map.out;
    } else {
        x = lad_vector_new(t, names[i], dtype,
                           lad_lay_out(extents, (lad_form)(form % LAD_FORM_COUNT), in->stride));
        point_at(t, extents, x, in);
    }
    for (int64_t at = 0; at < x->length; at++)
        lad_give_bytes(x, at, draw_element(t, dtype).words);
    return x;
}

void lad_case_map(lad_trial *t)
{
    lad_map_args *args = &t->map;
    const lad_extents extents = lad_extents_of(t);
    choose_function(t, extents.elements);
    args->rank = extents.rank;
    memcpy(args->shape, extents.shape, sizeof args->shape);
    const lad_form form = !t->padded             ? LAD_FORM_PACKED
                          : lad_draw_below(t, 2) ? LAD_FORM_GAPS
                                                 : LAD_FORM_SPREAD;
    lad_test_operand *out =
        lad_vector_new(t, "out", args->out_dtype, lad_lay_out(&extents, form, args->out.stride));
    point_at(t, &extents, out, &args->out);
    const lad_test_operand *in[3];
    for (int i = 0; i < 3; i++)
        in[i] = i < args->input_count ? give_input(t, &extents, i, out) : NULL;

    for (int64_t position = 0; position < extents.elements; position++) {
        const char *x[3];
        for (int i = 0; i < 3; i++)
            x[i] = in[i]
                       ? lad_bytes_at(in[i], in[i]->given, index_in(in[i], &args->in[i], &extents, position))
                       : (const char *)args->in[i].constant;
        const int64_t at = index_in(out, &args->out, &extents, position);
        if (args->function == LAD_FN_CAST)
            expect_cast(t, out, at, x[0]);
        else if (args->function <= LAD_FN_WHERE)
            lad_expect_bytes(out, at, args->function == LAD_FN_COPY ? x[0] : *x[0] ? x[1] : x[2]);
        else if (!lad_is_floating(t->dtype))
            expect_integer(t, out, at, x);
        else
            expect_arithmetic(t, out, at, lad_decode(t->dtype, x[0]), lad_decode(t->dtype, x[1]));
    }
    merge_dimensions(args, &extents);
}
