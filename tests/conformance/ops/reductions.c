/* The reductions, against plain loops in long double. */
#include "tests/conformance/ops/reductions.h"

#include "tests/conformance/reference/function.h"

#include <math.h>

enum { SUM, PROD, MEAN, VAR, STD, NORM, ANY, ALL, MAX, MIN, ARGMAX, ARGMIN };

unsigned set_axes(trial *t, int rank)
{
    const unsigned all = (1U << rank) - 1, axes = (unsigned)cross(t, 1 << rank);
    if (axes == all && one_in(t, 2))
        return all;
    dims list = {0};
    const int start = rank ? draw(t, rank) : 0;
    for (int i = 0; i < rank; i++)
        if (axes >> (start + i) % rank & 1)
            list = dims_append(list, (start + i) % rank - (one_in(t, 2) ? rank : 0));
    if (list.rank == 1 && one_in(t, 2))
        set_integer(t, "axis", list.at[0]);
    else
        set_dims(t, "axis", list);
    return axes;
}

/* Gives the result's shape. `kept` is the input's with 1 for each reduced axis, and `reduced` the opposite.
 */
static dims set_reduction(trial *t, array x, dims *kept, dims *reduced)
{
    const unsigned axes = set_axes(t, x.shape.rank);
    dims dropped = {0};
    *kept = *reduced = x.shape;
    for (int axis = 0; axis < x.shape.rank; axis++) {
        (axes >> axis & 1 ? kept : reduced)->at[axis] = 1;
        if (!(axes >> axis & 1))
            dropped = dims_append(dropped, x.shape.at[axis]);
    }
    return set_flag(t, "keepdims", one_in(t, 2), false) ? *kept : dropped;
}

/* The terms of one result, in C order. */
typedef struct terms {
    lad_dtype dtype;
    int64_t count;
    const value *at;
} terms;

static value exact_total(int kind, terms x)
{
    value total = kind == PROD || kind == ALL;
    for (int64_t i = 0; i < x.count; i++) {
        if (kind == ANY || kind == ALL)
            total = x.at[i] != 0 ? (kind == ANY ? 1 : total) : (kind == ALL ? 0 : total);
        else
            total = function_value(kind == SUM ? FN_add : FN_multiply, x.dtype, total, x.at[i]);
    }
    return total;
}

/* The first NaN, or else the first of the extremes. */
static int64_t place_of_extreme(int kind, terms x)
{
    const function beats = kind == MAX || kind == ARGMAX ? FN_greater : FN_less;
    int64_t best = 0;
    for (int64_t i = 1; i < x.count && !is_nan(x.at[best]); i++)
        if (is_nan(x.at[i]) || function_value(beats, x.dtype, x.at[i], x.at[best]) != 0)
            best = i;
    return best;
}

/* Sets the error that counts as 1. Sums are carried in doubles, and then rounded once. */
static value floating_total(int kind, terms x, double correction, double *unit)
{
    long double complex sum = 0, product = 1;
    long double moduli = 0, squares = 0;
    for (int64_t i = 0; i < x.count; i++) {
        sum += x.at[i];
        moduli += modulus(x.at[i]);
        if (kind == PROD)
            product *= x.at[i];
    }
    const long double count = (long double)x.count, divisor = fmaxl(count - correction, 0);
    const long double complex centre = kind == NORM || x.count == 0 ? 0 : sum / count;
    for (int64_t i = 0; kind >= VAR && i < x.count; i++) {
        const long double complex distance = x.at[i] - centre;
        squares += creall(distance) * creall(distance) + cimagl(distance) * cimagl(distance);
    }
    const long double complex totals[] = {[SUM] = sum,
                                          [PROD] = product,
                                          [MEAN] = CMPLXL(creall(sum) / count, cimagl(sum) / count),
                                          [VAR] = squares / divisor,
                                          [STD] = sqrtl(squares / divisor),
                                          [NORM] = sqrtl(squares)};
    const value total = is_complex(x.dtype) ? (value)totals[kind] : (double)creall(totals[kind]);
    const long double size = modulus(total), mean_size = x.count ? moduli / count : 0;
    const long double slip = mean_size * epsilon(LAD_F64) * count / fmaxl(divisor, 0.5); /* of the centre */
    const long double carried[] = {
        [SUM] = moduli,           [PROD] = size * count, [MEAN] = mean_size, [VAR] = size + slip * mean_size,
        [STD] = size + mean_size, [NORM] = size};
    *unit = (double)carried[kind] * epsilon(LAD_F64) +
            fmax((double)size, ldexp(1, dtypes[x.dtype].min_exponent)) * epsilon(x.dtype) / 20;
    return total;
}

static double set_correction(trial *t)
{
    static const double corrections[] = {0, 0, 1, 1, 0.5, -2, 30};
    const double correction = corrections[draw(t, t->plain ? 3 : 7)];
    if (correction != 0 || one_in(t, 4))
        set_option(t, (option){"correction", NUMBER, .number = correction});
    return correction;
}

void expect_reduction(trial *t, const subject *reduction, array x)
{
    const int kind = reduction->variant;
    dims kept, reduced;
    const dims shape = set_reduction(t, x, &kept, &reduced);
    const double correction = kind == VAR || kind == STD ? set_correction(t) : 0;
    const lad_dtype dtype = kind >= ARGMAX               ? LAD_I64
                            : kind == ANY || kind == ALL ? LAD_BOOL
                            : kind >= VAR                ? dtypes[x.dtype].real
                                                         : x.dtype;
    result *y = expect(t, array_new(dtype, shape));
    y->unit = array_new(LAD_F64, shape);
    for (int axis = 0; kind >= MAX && axis < reduced.rank; axis++) {
        if (reduced.at[axis] == 0) {
            expect_refusal(t, LAD_INVALID_ARGUMENT, "axis", axis);
            return;
        }
    }
    const int64_t count = dims_count(reduced);
    value *sorted = scratch(x.count, sizeof *sorted);
    for (int64_t i = 0; i < x.count; i++)
        sorted[dims_source(x.shape, i, kept) * count + dims_source(x.shape, i, reduced)] = x.at[i];
    for (int64_t i = 0; i < y->unit.count; i++) {
        const terms own = {x.dtype, count, sorted + i * count};
        value *wanted = &y->expected.x.at[i];
        double unit = 0;
        if (kind >= MAX)
            *wanted =
                kind >= ARGMAX ? (double)place_of_extreme(kind, own) : own.at[place_of_extreme(kind, own)];
        else if (kind >= ANY || !is_floating(x.dtype))
            *wanted = exact_total(kind, own);
        else
            *wanted = rounded(dtype, floating_total(kind, own, correction, &unit));
        y->unit.at[i] = unit;
    }
}

/* Many elements are equal, or differ only in their last bit. */
static void make_close(trial *t, array x)
{
    static const double specials[] = {0, -0.0, INFINITY, -INFINITY, NAN};
    _Alignas(value) unsigned char bytes[sizeof(value)];
    element_store(t->dtype, rounded(t->dtype, random_value(&t->random, t->dtype)), bytes);
    const value first = element_load(t->dtype, bytes);
    bytes[0] ^= 1;
    const value few[] = {first, element_load(t->dtype, bytes)};
    const int special_count = 4 + one_in(t, 3);
    for (int64_t i = 0; i < x.count; i++) {
        if (one_in(t, 2))
            x.at[i] = few[draw(t, 2)];
        if (is_floating(t->dtype) && !t->plain && one_in(t, 8))
            x.at[i] = specials[draw(t, special_count)];
    }
}

/* About one element in `rarity` decides the result. */
static void make_nearly_uniform(trial *t, array x, bool mostly_zero)
{
    const int rarity = one_in(t, 2) ? 6 : 1 + (int)x.count;
    for (int64_t i = 0; i < x.count; i++) {
        const value odd = is_complex(t->dtype) && one_in(t, 2)    ? I
                          : is_floating(t->dtype) && one_in(t, 4) ? NAN
                                                                  : 1;
        x.at[i] = one_in(t, rarity) != mostly_zero ? 0 : x.at[i] == 0 || one_in(t, 2) ? odd : x.at[i];
    }
}

/* A product of any of them is neither 0 nor out of range. */
static void make_factors(trial *t, array x)
{
    for (int64_t i = 0; i < x.count; i++) {
        if (is_floating(t->dtype))
            x.at[i] = (x.at[i] == 0 ? 1 : x.at[i] / modulus(x.at[i])) *
                      exp(random_between(&t->random, -1, 1) / sqrt((double)x.count));
        else
            x.at[i] = function_value(FN_bitwise_or, t->dtype, x.at[i], 1);
    }
}

static void prepare_reduction(trial *t)
{
    const int kind = t->subject->variant;
    const array x = random_array(&t->random, t->dtype, t->extent->first);
    if (kind >= MAX)
        make_close(t, x);
    else if (kind >= ANY)
        make_nearly_uniform(t, x, kind == ANY);
    else if (kind == PROD)
        make_factors(t, x);
    /* Far from 0, a spread is lost by the sum of squares. */
    const double offset =
        (kind == VAR || kind == STD) && !t->plain && one_in(t, 2) ? 0.1 / sqrt(epsilon(t->dtype)) : 0;
    for (int64_t i = 0; offset != 0 && i < x.count; i++)
        x.at[i] += offset;
    expect_reduction(t, t->subject, add_input(t, x)->x);
}

#define NUMBER_TYPES (ALL_TYPES & ~BIT(LAD_BOOL))
#define ORDERED_TYPES (ALL_TYPES & ~(BIT(LAD_C64) | BIT(LAD_C128)))
#define ROW(op, types, kind)                                                \
    {                                                                       \
        op, prepare_reduction, NULL, tensor_extents, types, ONE_INPUT, kind \
    }

const subject reduction_subjects[] = {
    ROW("sum", NUMBER_TYPES, SUM),
    ROW("prod", NUMBER_TYPES, PROD),
    ROW("mean", FLOAT_TYPES | HALF_TYPES, MEAN),
    ROW("var", FLOAT_TYPES | HALF_TYPES, VAR),
    ROW("std", FLOAT_TYPES | HALF_TYPES, STD),
    ROW("norm", FLOAT_TYPES | HALF_TYPES, NORM),
    ROW("any", ALL_TYPES, ANY),
    ROW("all", ALL_TYPES, ALL),
    ROW("max", ORDERED_TYPES, MAX),
    ROW("min", ORDERED_TYPES, MIN),
    ROW("argmax", ORDERED_TYPES, ARGMAX),
    ROW("argmin", ORDERED_TYPES, ARGMIN),
    {0},
};
