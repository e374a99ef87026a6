/* Elementwise ops and reductions, against plain loops and the C library. */
#include "tests/conformance/ops/subjects.h"

#include <math.h>

typedef enum function {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    POWER,
    MAXIMUM,
    MINIMUM,
    NEGATIVE,
    CONJ,
    REAL,
    IMAG,
    ISFINITE,
    ABS,
    SQRT,
    EXP,
    LOG,
    SIN,
    COS
} function;

static const struct {
    double (*of_real)(double);
    value (*of_complex)(value);
} library[] = {[SQRT] = {sqrt, csqrt},
               [EXP] = {exp, cexp},
               [LOG] = {log, clog},
               [SIN] = {sin, csin},
               [COS] = {cos, ccos}};

static value apply(function f, bool complex_dtype, value x, value y)
{
    const double a = creal(x), b = creal(y);
    switch (f) {
    case ADD:
        return x + y;
    case SUBTRACT:
        return x - y;
    case MULTIPLY:
        return complex_dtype ? x * y : a * b;
    case DIVIDE:
        return complex_dtype ? x / y : a / b;
    case POWER:
        return complex_dtype ? cpow(x, y) : pow(a, b);
    case MAXIMUM:
        return worse(a, b);
    case MINIMUM:
        return -worse(-a, -b);
    case NEGATIVE:
        return -x;
    case CONJ:
        return conj(x);
    case REAL:
        return a;
    case IMAG:
        return cimag(x);
    case ISFINITE:
        return isfinite(a) && isfinite(cimag(x));
    case ABS:
        return cabs(x);
    default:
        return complex_dtype ? library[f].of_complex(x) : library[f].of_real(a);
    }
}

/* What IEEE 754 defines to the last bit. */
static bool is_exact(function f, bool complex_dtype)
{
    return f != POWER && f < EXP &&
           !(complex_dtype && (f == MULTIPLY || f == DIVIDE || f == ABS || f == SQRT));
}

/* How much larger than the result's own the rounding errors of a sound method can be. */
static double sensitivity(function f, bool complex_dtype, value x, value y, value z)
{
    const double size = modulus(z);
    if (complex_dtype && f == POWER)
        return size * (1 + modulus(y * clog(x)));
    return complex_dtype && f == LOG ? size + 1 : size / 3;
}

static operand *add_operand(trial *t, dims shape, bool may_be_bare)
{
    static const double specials[] = {0, -0.0, 1, INFINITY, -INFINITY, NAN},
                        round_numbers[] = {2, -1, 3, 0.5};
    const function f = t->subject->variant;
    const bool complex_dtype = is_complex(t->dtype);
    const bool has_specials = !t->plain && (!complex_dtype || is_exact(f, true)) && one_in(t, 2);
    const array x = random_array(&t->random, t->dtype, shape);
    for (int64_t i = 0; i < x.count; i++) {
        x.at[i] *= 8;
        if (has_specials && one_in(t, 4)) {
            const double special = specials[draw(t, 6)];
            x.at[i] = complex_dtype && one_in(t, 2) ? CMPLX(1, special) : special;
        }
    }
    if (shape.rank == 0 && one_in(t, 2))
        *x.at = round_numbers[draw(t, 4)];
    operand *input = add_input(t, x);
    input->sent = may_be_bare && shape.rank == 0 && one_in(t, 2) ? BARE_NUMBER : INLINE;
    return input;
}

static void prepare_function(trial *t)
{
    const function f = t->subject->variant;
    const bool complex_dtype = is_complex(t->dtype);
    const extent *e = t->extent;
    const array x = add_operand(t, e->first, e->second.rank > 0)->x;
    array y = x;
    if (f < NEGATIVE)
        y = (dims_equal(e->first, e->second) && one_in(t, 4) ? add_input(t, x)
                                                             : add_operand(t, e->second, true))
                ->x;
    const lad_dtype dtype = f == ISFINITE                        ? LAD_BOOL
                            : f == REAL || f == IMAG || f == ABS ? dtypes[t->dtype].real
                                                                 : t->dtype;
    result *z = expect(t, array_new(dtype, dims_broadcast(x.shape, y.shape)));
    const array wanted = z->expected.x;
    if (!is_exact(f, complex_dtype))
        z->unit = array_new(LAD_F64, wanted.shape);
    for (int64_t i = 0; i < wanted.count; i++) {
        const value a = x.at[dims_source(wanted.shape, i, x.shape)],
                    b = y.at[dims_source(wanted.shape, i, y.shape)];
        wanted.at[i] = rounded(dtype, apply(f, complex_dtype, a, b));
        if (z->unit.at)
            z->unit.at[i] = epsilon(dtype) * (sensitivity(f, complex_dtype, a, b, wanted.at[i]) +
                                              ldexp(1, dtypes[dtype].min_exponent));
    }
}

static void prepare_where(trial *t)
{
    const extent *e = t->extent;
    const dims shape = dims_broadcast(e->first, e->second), shapes[] = {e->first, e->second, shape};
    const array mask = add_input(t, random_array(&t->random, LAD_BOOL, shapes[draw(t, 3)]))->x;
    const array x = add_input(t, random_array(&t->random, t->dtype, e->first))->x;
    operand *y = add_input(t, random_array(&t->random, t->dtype, e->second));
    if (e->second.rank == 0 && t->dtype != LAD_U64 && one_in(t, 2))
        y->sent = BARE_NUMBER;
    const array z = expect(t, array_new(t->dtype, shape))->expected.x;
    for (int64_t i = 0; i < z.count; i++) {
        const array chosen = mask.at[dims_source(shape, i, mask.shape)] != 0 ? x : y->x;
        z.at[i] = chosen.at[dims_source(shape, i, chosen.shape)];
    }
}

/* Many of its elements are equal, or differ only in their last bit or their imaginary part. */
static array close_elements(trial *t, dims shape, const value few[2], bool has_nan)
{
    static const double specials[] = {0, -0.0, INFINITY, -INFINITY, NAN};
    const array x = random_array(&t->random, t->dtype, shape);
    for (int64_t i = 0; i < x.count; i++) {
        if (one_in(t, 2))
            x.at[i] = few[draw(t, 2)];
        if (is_floating(t->dtype) && !t->plain && one_in(t, 8)) {
            const double special = specials[draw(t, 4 + has_nan)];
            x.at[i] = is_complex(t->dtype) && one_in(t, 2) ? CMPLX(creal(x.at[i]), special) : special;
        }
    }
    return x;
}

static void draw_neighbours(trial *t, value few[2])
{
    _Alignas(value) unsigned char bytes[sizeof(value)];
    few[0] = random_value(&t->random, t->dtype);
    element_store(t->dtype, few[0], bytes);
    bytes[is_complex(t->dtype) ? dtypes[t->dtype].size / 2 : 0] ^= 1;
    few[1] = element_load(t->dtype, bytes);
}

enum { BELOW = 1, SAME = 2, ABOVE = 4, UNORDERED = 8 };

/* By the real parts and then the imaginary ones, which is also exact for a 64-bit integer's two parts. */
static int order_of(value x, value y)
{
    if (is_nan(x) || is_nan(y))
        return UNORDERED;
    if (creal(x) != creal(y))
        return creal(x) < creal(y) ? BELOW : ABOVE;
    return cimag(x) < cimag(y) ? BELOW : cimag(x) > cimag(y) ? ABOVE : SAME;
}

/* The variant is the set of orders for which it is true. */
static void prepare_comparison(trial *t)
{
    value few[2];
    draw_neighbours(t, few);
    const array x = add_input(t, close_elements(t, t->extent->first, few, true))->x;
    operand *second = add_input(t, close_elements(t, t->extent->second, few, true));
    const array y = second->x;
    if (y.shape.rank == 0 && t->dtype != LAD_U64 && one_in(t, 2))
        second->sent = BARE_NUMBER;
    const array z = expect(t, array_new(LAD_BOOL, dims_broadcast(x.shape, y.shape)))->expected.x;
    for (int64_t i = 0; i < z.count; i++)
        z.at[i] = (order_of(x.at[dims_source(z.shape, i, x.shape)], y.at[dims_source(z.shape, i, y.shape)]) &
                   t->subject->variant) != 0;
}

/* Gives the set of reduced axes, as bits. */
static unsigned set_axes(trial *t, int rank)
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
    return set_flag(t, "keepdims", cross(t, 2), false) ? *kept : dropped;
}

enum { SUM, NORM };

static void prepare_reduction(trial *t)
{
    const bool is_norm = t->subject->variant == NORM;
    const array x = add_input(t, random_array(&t->random, t->dtype, t->extent->first))->x;
    dims kept, reduced;
    const dims shape = set_reduction(t, x, &kept, &reduced);
    result *y = expect(t, array_new(is_norm ? dtypes[t->dtype].real : t->dtype, shape));
    y->unit = array_new(LAD_F64, shape);
    long double complex *sums = scratch(y->unit.count, sizeof *sums);
    for (int64_t i = 0; i < x.count; i++) {
        const int64_t place = dims_source(x.shape, i, kept);
        sums[place] += is_norm ? x.at[i] * conj(x.at[i]) : x.at[i];
        y->unit.at[place] += modulus(x.at[i]) * epsilon(t->dtype);
    }
    for (int64_t i = 0; i < y->unit.count; i++) {
        y->expected.x.at[i] = is_norm ? sqrt((double)creall(sums[i])) : (value)sums[i];
        if (is_norm)
            y->unit.at[i] = y->expected.x.at[i] * epsilon(t->dtype);
    }
}

enum { PLACE = 16 };

/* The variant is the order in which a later element replaces the one chosen, and PLACE for its index. */
static void prepare_extreme(trial *t)
{
    value few[2];
    draw_neighbours(t, few);
    const array x = add_input(t, close_elements(t, t->extent->first, few, one_in(t, 3)))->x;
    dims kept, reduced;
    const dims shape = set_reduction(t, x, &kept, &reduced);
    const array best = array_new(t->dtype, shape), places = array_new(LAD_I64, shape);
    for (int64_t i = 0; i < x.count; i++) {
        const int64_t at = dims_source(x.shape, i, kept), place = dims_source(x.shape, i, reduced);
        if (place == 0 ||
            (!is_nan(best.at[at]) && order_of(x.at[i], best.at[at]) & (t->subject->variant | UNORDERED))) {
            best.at[at] = x.at[i];
            places.at[at] = (double)place;
        }
    }
    expect(t, t->subject->variant & PLACE ? places : best);
    for (int axis = 0; axis < reduced.rank && t->refusal == LAD_OK; axis++)
        if (reduced.at[axis] == 0)
            expect_refusal(t, LAD_INVALID_ARGUMENT, "axis", axis);
}

#define ORDERED_TYPES (ALL_TYPES & ~(BIT(LAD_C64) | BIT(LAD_C128)))
#define BINARY(op, f, types)                                    \
    {                                                           \
        op, prepare_function, NULL, tensor_extents, types, 0, f \
    }
#define UNARY(op, f)                                                          \
    {                                                                         \
        op, prepare_function, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, f \
    }

const subject elementwise_subjects[] = {
    BINARY("add", ADD, FLOAT_TYPES),
    BINARY("subtract", SUBTRACT, FLOAT_TYPES),
    BINARY("multiply", MULTIPLY, FLOAT_TYPES),
    BINARY("divide", DIVIDE, FLOAT_TYPES),
    BINARY("power", POWER, FLOAT_TYPES),
    BINARY("maximum", MAXIMUM, REAL_TYPES),
    BINARY("minimum", MINIMUM, REAL_TYPES),
    UNARY("negative", NEGATIVE),
    UNARY("conj", CONJ),
    UNARY("real", REAL),
    UNARY("imag", IMAG),
    UNARY("isfinite", ISFINITE),
    UNARY("abs", ABS),
    UNARY("sqrt", SQRT),
    UNARY("exp", EXP),
    UNARY("log", LOG),
    UNARY("sin", SIN),
    UNARY("cos", COS),
    {"equal", prepare_comparison, NULL, tensor_extents, ALL_TYPES, 0, SAME},
    {"not_equal", prepare_comparison, NULL, tensor_extents, ALL_TYPES, 0, BELOW | ABOVE | UNORDERED},
    {"less", prepare_comparison, NULL, tensor_extents, ALL_TYPES, 0, BELOW},
    {"less_equal", prepare_comparison, NULL, tensor_extents, ALL_TYPES, 0, BELOW | SAME},
    {"greater", prepare_comparison, NULL, tensor_extents, ALL_TYPES, 0, ABOVE},
    {"greater_equal", prepare_comparison, NULL, tensor_extents, ALL_TYPES, 0, ABOVE | SAME},
    {"where", prepare_where, NULL, tensor_extents, ALL_TYPES, 0, 0},
    {"sum", prepare_reduction, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, SUM},
    {"norm", prepare_reduction, NULL, tensor_extents, FLOAT_TYPES, ONE_INPUT, NORM},
    {"max", prepare_extreme, NULL, tensor_extents, ORDERED_TYPES, ONE_INPUT, ABOVE},
    {"min", prepare_extreme, NULL, tensor_extents, ORDERED_TYPES, ONE_INPUT, BELOW},
    {"argmax", prepare_extreme, NULL, tensor_extents, ORDERED_TYPES, ONE_INPUT, ABOVE | PLACE},
    {"argmin", prepare_extreme, NULL, tensor_extents, ORDERED_TYPES, ONE_INPUT, BELOW | PLACE},
    {0},
};
