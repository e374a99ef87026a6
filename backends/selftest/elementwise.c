/* The case of MAP. */
#include "backends/selftest/cases.h"

#include <string.h>

/* Forms of an input beyond lad_form. */
enum { FORM_CONSTANT = LAD_FORM_COUNT, FORM_IN_PLACE, INPUT_FORM_COUNT };

typedef union element {
    uint64_t words[2];
    double _Complex aligned;
} element;

static uint32_t dtypes_of(lad_function function)
{
    return function <= LAD_FN_WHERE      ? LAD_DTYPES_ALL
           : function <= LAD_FN_ISFINITE ? LAD_DTYPES_LAPACK
           : function <= LAD_FN_LESS     ? LAD_DTYPES_REAL
                                         : LAD_DTYPE_BIT(LAD_I32);
}

static int inputs_of(lad_function function)
{
    if (function == LAD_FN_WHERE)
        return 3;
    return (function >= LAD_FN_ADD && function <= LAD_FN_POWER) || function >= LAD_FN_MAXIMUM ? 2 : 1;
}

/* Extreme trials cast to every dtype. The others cast to the next, so that each is read and written. */
static void choose_function(lad_trial *t)
{
    lad_function functions[LAD_FN_COUNT];
    int count = 0;
    for (lad_function function = 0; function < LAD_FN_COUNT; function++)
        if (lad_dtype_in(t->dtype, dtypes_of(function)))
            functions[count++] = function;
    const int choice = lad_choose(t, "function", count + (t->extreme ? LAD_DTYPE_COUNT - 1 : 0));
    const lad_function function = t->map.function = choice < count ? functions[choice] : LAD_FN_CAST;
    t->map.input_count = inputs_of(function);
    t->map.out_dtype = t->dtype;
    if (function == LAD_FN_CAST)
        t->map.out_dtype = (t->dtype + (choice < count ? 1 : 2 + choice - count)) % LAD_DTYPE_COUNT;
    else if (function == LAD_FN_ISFINITE || function == LAD_FN_LESS)
        t->map.out_dtype = LAD_BOOL;
    else if (function >= LAD_FN_ABS && function <= LAD_FN_IMAG)
        t->map.out_dtype = lad_dtype_real(t->dtype);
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
    const double far = lad_dtype_real(t->dtype) == LAD_F32 ? 1e30 : 1e200;
    const double specials[] = {0, 1, 2, 3, 0.5, far, 1 / far, INFINITY, NAN};
    const bool tame = t->is_complex && t->map.function == LAD_FN_POWER;
    const double special = specials[lad_draw_below(t, tame ? 5 : LAD_COUNT_OF(specials))];
    return lad_draw_below(t, 2) ? -special : special;
}

static element draw_element(lad_trial *t, lad_dtype dtype)
{
    element x = {{0, 0}};
    const lad_function function = t->map.function;
    if (dtype == LAD_BOOL || function == LAD_FN_OR_ELSE) {
        const int64_t bound = function == LAD_FN_CAST || function == LAD_FN_OR_ELSE ? 256 : 2;
        x.words[0] = (uint64_t)(lad_draw_below(t, 2) * lad_draw_below(t, bound));
    } else if (t->extreme && lad_draw_below(t, 2)) {
        const long double real = function <= LAD_FN_WHERE ? draw_edge(t) : draw_special(t);
        lad_encode(dtype, &x, real, draw_special(t));
    } else {
        const lad_number drawn = (lad_is_floating(dtype) ? 3 : 100) * lad_draw(t);
        lad_encode(dtype, &x, creal(drawn), cimag(drawn));
    }
    return x;
}

static double real_result(lad_function function, double x, double y)
{
    static double (*const of_one[LAD_FN_COUNT])(double) = {
        [LAD_FN_SQRT] = sqrt, [LAD_FN_EXP] = exp, [LAD_FN_LOG] = log, [LAD_FN_SIN] = sin, [LAD_FN_COS] = cos};
    switch (function) {
    case LAD_FN_MULTIPLY:
        return x * y;
    case LAD_FN_DIVIDE:
        return x / y;
    case LAD_FN_POWER:
        return pow(x, y);
    case LAD_FN_MAXIMUM:
        return isnan(x) || isnan(y) ? NAN : fmax(x, y);
    case LAD_FN_MINIMUM:
        return isnan(x) || isnan(y) ? NAN : fmin(x, y);
    case LAD_FN_LESS:
        return x < y;
    case LAD_FN_OR_ELSE:
        return x != 0 ? x : y;
    default:
        return of_one[function](x);
    }
}

static lad_number complex_result(lad_function function, lad_number x, lad_number y)
{
    static lad_number (*const of_one[LAD_FN_COUNT])(lad_number) = {[LAD_FN_SQRT] = csqrt,
                                                                   [LAD_FN_EXP] = cexp,
                                                                   [LAD_FN_LOG] = clog,
                                                                   [LAD_FN_SIN] = csin,
                                                                   [LAD_FN_COS] = ccos};
    switch (function) {
    case LAD_FN_MULTIPLY:
        return x * y;
    case LAD_FN_DIVIDE:
        return x / y;
    case LAD_FN_POWER:
        return y == 0 ? 1 : x == 0 ? (creal(y) > 0 ? 0 : NAN) : cpow(x, y);
    default:
        return of_one[function](x);
    }
}

static lad_number result(const lad_trial *t, lad_number x, lad_number y)
{
    switch (t->map.function) {
    case LAD_FN_ADD:
        return x + y;
    case LAD_FN_SUBTRACT:
        return x - y;
    case LAD_FN_NEGATIVE:
        return -x;
    case LAD_FN_CONJ:
        return conj(x);
    case LAD_FN_PHASE:
        return x == 0 ? 1 : x / cabs(x);
    case LAD_FN_ABS:
        return cabs(x);
    case LAD_FN_REAL:
        return creal(x);
    case LAD_FN_IMAG:
        return cimag(x);
    case LAD_FN_ISFINITE:
        return lad_is_finite(x);
    default:
        return t->is_complex ? complex_result(t->map.function, x, y)
                             : real_result(t->map.function, creal(x), creal(y));
    }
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
    const lad_number z = result(t, x, y);
    double size = cabs(z);
    if (t->is_complex && function == LAD_FN_POWER && x != 0)
        size *= 1 + cabs(y) * (1 + cabs(clog(x)));
    else if (t->is_complex && function == LAD_FN_LOG)
        size += 1;
    const double least = lad_dtype_real(t->dtype) == LAD_F32 ? FLT_MIN : DBL_MIN;
    /* The quotient by an infinite complex number is 0 in C, and may be NaN in NumPy. */
    const bool undecided = t->is_complex && function == LAD_FN_DIVIDE && !lad_is_finite(y);
    lad_expect(out, at, z, undecided ? LAD_ANY_VALUE : 8 * lad_trial_epsilon(t->dtype) * size + least);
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
        in->data = x->device.data;
    }
    for (int64_t at = 0; at < x->length; at++)
        lad_give_bytes(x, at, draw_element(t, dtype).words);
    return x;
}

void lad_case_map(lad_trial *t)
{
    lad_map_args *args = &t->map;
    const lad_extents extents = lad_extents_of(t);
    choose_function(t);
    args->rank = extents.rank;
    memcpy(args->shape, extents.shape, sizeof args->shape);
    const lad_form form = !t->padded             ? LAD_FORM_PACKED
                          : lad_draw_below(t, 2) ? LAD_FORM_GAPS
                                                 : LAD_FORM_SPREAD;
    lad_test_operand *out =
        lad_vector_new(t, "out", args->out_dtype, lad_lay_out(&extents, form, args->out.stride));
    args->out.data = out->device.data;
    const lad_test_operand *in[3];
    for (int i = 0; i < 3; i++)
        in[i] = i < args->input_count ? give_input(t, &extents, i, out) : NULL;

    for (int64_t position = 0; position < extents.elements; position++) {
        const char *x[3];
        for (int i = 0; i < 3; i++)
            x[i] = in[i]
                       ? lad_bytes_at(in[i], in[i]->given, lad_locate(&extents, args->in[i].stride, position))
                       : (const char *)args->in[i].constant;
        const int64_t at = lad_locate(&extents, args->out.stride, position);
        if (args->function == LAD_FN_CAST)
            expect_cast(t, out, at, x[0]);
        else if (args->function <= LAD_FN_WHERE)
            lad_expect_bytes(out, at, args->function == LAD_FN_COPY ? x[0] : *x[0] ? x[1] : x[2]);
        else
            expect_arithmetic(t, out, at, lad_decode(t->dtype, x[0]), lad_decode(t->dtype, x[1]));
    }
    merge_dimensions(args, &extents);
}
