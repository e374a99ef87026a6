/* The elementwise functions, against their definitions. */
#include "tests/conformance/ops/subjects.h"
#include "tests/conformance/reference/function.h"

#include <float.h>
#include <math.h>

/* Of each sign. A square of this order has them in every pair: as x and y, or as the parts of a complex x. */
enum { EDGES = 19, GRID = 2 * EDGES };

#define SHAPES(weight, ...)          \
    {                                \
        weight, 0, 0, 1, __VA_ARGS__ \
    }
static const extent grid[] = {SHAPES(MEDIUM, DIMS(GRID, GRID), DIMS(GRID, GRID)), {0}};
/* The walk over the operands is the same for all functions, so most need only a few shapes. */
static const extent few_tensors[] = {
    SHAPES(CROSSED, DIMS(2, 3, 5), DIMS(2, 3, 5)),   SHAPES(MEDIUM, DIMS(GRID, GRID), DIMS(GRID, GRID)),
    SHAPES(MEDIUM, DIMS(17, 19), DIMS(17, 19)),      SHAPES(MEDIUM, DIMS(67), {0}),
    SHAPES(LARGE, DIMS(3, 100003), DIMS(3, 100003)), {0},
};

#define INPUT_COUNT(op, inputs, ...) inputs,
static const int input_counts[] = {FUNCTIONS(INPUT_COUNT)};

static value integer_edge(lad_dtype dtype, int which)
{
    const uint64_t top = UINT64_C(1) << (8 * dtypes[dtype].size - 1);
    const uint64_t edges[EDGES] = {0,  1,  2,  3,  7,  8,       9,       15,      16, 31,
                                   32, 33, 63, 64, 65, top / 3, top - 2, top - 1, top};
    const uint64_t bits = which < EDGES ? edges[which] : 0 - edges[which - EDGES];
    return dtype == LAD_BOOL ? which % 2 : element_load(dtype, &bits);
}

static value edge(lad_dtype dtype, int which)
{
    if (!is_floating(dtype))
        return integer_edge(dtype, which);
    const double eps = epsilon(dtype), tiny = ldexp(1, dtypes[dtype].min_exponent), most = largest(dtype);
    /* Just past where the exponential overflows, its product with a sine still fits. */
    const double edges[EDGES] = {
        0, tiny * eps,      tiny, sqrt(tiny) / 4, sqrt(eps), 0.1,      0.5, 1 - eps, 1, 1 + eps, 2, 2.5,
        3, log(most) + 0.2, 1000, 4 * sqrt(most), most,      INFINITY, NAN};
    const double size = edges[which % EDGES];
    return rounded(dtypes[dtype].real, which < EDGES || isnan(size) ? size : -size);
}

/* Complex products and quotients are defined only between finite numbers, and powers are too sensitive. */
static bool takes_edges(function f, lad_dtype dtype)
{
    return !is_complex(dtype) ||
           (f != FN_multiply && f != FN_square && f != FN_divide && f != FN_reciprocal && f != FN_power);
}

static value drawn_edge(trial *t)
{
    const value first = edge(t->dtype, draw(t, GRID));
    return is_complex(t->dtype) ? CMPLX(creal(first), creal(edge(t->dtype, draw(t, GRID)))) : first;
}

/* Two values that differ only in their last bit, or in that of their imaginary part. */
static void draw_neighbours(trial *t, value few[2])
{
    _Alignas(value) unsigned char bytes[sizeof(value)];
    few[0] = random_value(&t->random, t->dtype);
    element_store(t->dtype, few[0], bytes);
    bytes[is_complex(t->dtype) ? dtypes[t->dtype].size / 2 : 0] ^= 1;
    few[1] = element_load(t->dtype, bytes);
}

static void fill_grid(trial *t, array x, bool is_second)
{
    for (int i = 0; i < GRID * GRID; i++) {
        const value across = edge(t->dtype, i / GRID), along = edge(t->dtype, i % GRID);
        if (!takes_edges(t->subject->variant, t->dtype)) /* far apart, but with every result in range */
            x.at[i] *= t->subject->variant == FN_power
                           ? 1
                           : ldexp(1, (draw(t, 21) - 10) * dtypes[t->dtype].max_exponent / 22);
        else if (is_complex(t->dtype))
            x.at[i] = is_second ? drawn_edge(t) : CMPLX(creal(across), creal(along));
        else
            x.at[i] = is_second ? along : across;
    }
}

static array add_operand(trial *t, dims shape, const value few[2], bool may_be_bare)
{
    static const double round_numbers[] = {2, -1, 3, 0.5};
    const bool has_edges = !t->plain && takes_edges(t->subject->variant, t->dtype) && one_in(t, 2);
    const array x = random_array(&t->random, t->dtype, shape);
    for (int64_t i = 0; i < x.count; i++) {
        if (is_floating(t->dtype) && one_in(t, 2))
            x.at[i] *= 8;
        if (one_in(t, 4))
            x.at[i] = has_edges && one_in(t, 2) ? drawn_edge(t) : few[draw(t, 2)];
    }
    if (dims_equal(shape, grid->first))
        fill_grid(t, x, t->input_count > 0);
    if (shape.rank == 0 && t->dtype != LAD_BOOL && one_in(t, 2))
        *x.at = is_floating(t->dtype) ? round_numbers[draw(t, 4)] : 2 + draw(t, 2);
    operand *input = add_input(t, x);
    if (may_be_bare && shape.rank == 0 && t->dtype != LAD_U64 && one_in(t, 2))
        input->sent = BARE_NUMBER;
    return input->x;
}

/* What IEEE 754 defines to the last bit, and all of integers. */
static bool is_exact(function f, lad_dtype dtype)
{
    if (is_complex(dtype))
        return f < FN_square && takes_edges(f, dtype) && f != FN_abs && f != FN_sign;
    return f < FN_hypot || !is_floating(dtype);
}

static double finite_part(double x)
{
    return isfinite(x) ? fabs(x) : 0;
}

/* The error of an element that counts as 1. RESIDUAL_LIMIT makes that 10 ulp, or for a half just over one. */
static double unit_of(function f, lad_dtype dtype, value x, value y, value z)
{
    double size = fmax(finite_part(creal(z)), finite_part(cimag(z)));
    if (f == FN_floor_divide) /* exact while the quotient is short */
        return size * epsilon(dtype) > 0.125 ? size * epsilon(dtype) / 15 : 0;
    if (is_exact(f, dtype))
        return 0;
    if (f == FN_power && is_complex(dtype))
        size *= 3 * (1 + modulus(y * clog(x)));
    if (f == FN_logaddexp || (f == FN_gammaln && creal(x) < 0))
        size += size < 1;
    size = fmax(size, ldexp(1, dtypes[dtype].min_exponent));
    return fmax(size * epsilon(dtype) / (dtypes[dtype].size == 2 ? 25 : 3), DBL_TRUE_MIN);
}

/* Whether the standard says which sign a zero in the result has. */
static bool has_signs(function f, lad_dtype dtype, value x)
{
    if (f >= FN_maximum && f <= FN_fmin)
        return false;
    if (!is_complex(dtype))
        return is_floating(dtype) && f != FN_logaddexp;
    return is_exact(f, dtype) || (isfinite(creal(x)) && isfinite(cimag(x)) && takes_edges(f, dtype) &&
                                  f != FN_sign && f != FN_expm1 && f != FN_log1p);
}

static void prepare_function(trial *t)
{
    const function f = t->subject->variant;
    const extent *e = t->extent;
    value few[2];
    draw_neighbours(t, few);
    const array x = add_operand(t, e->first, few, e->second.rank > 0);
    array y = x;
    if (input_counts[f] == 2)
        y = e->weight != MEDIUM && dims_equal(e->first, e->second) && one_in(t, 4)
                ? add_input(t, x)->x
                : add_operand(t, e->second, few, true);
    result *z = expect(t, array_new(function_dtype(f, t->dtype), dims_broadcast(x.shape, y.shape)));
    const array wanted = z->expected.x;
    z->unit = array_new(LAD_F64, wanted.shape);
    z->has_signs = array_new(LAD_BOOL, wanted.shape);
    for (int64_t i = 0; i < wanted.count; i++) {
        const value a = x.at[dims_source(wanted.shape, i, x.shape)],
                    b = y.at[dims_source(wanted.shape, i, y.shape)];
        wanted.at[i] = function_value(f, t->dtype, a, b);
        z->unit.at[i] = unit_of(f, t->dtype, a, b, wanted.at[i]);
        z->has_signs.at[i] = has_signs(f, t->dtype, a);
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

#define TAKES_ANY ALL_TYPES
#define TAKES_BOOL BIT(LAD_BOOL)
#define TAKES_NUMBER (ALL_TYPES & ~TAKES_BOOL)
#define TAKES_FLOATING (FLOAT_TYPES | HALF_TYPES)
#define TAKES_REAL (REAL_TYPES | HALF_TYPES)
#define TAKES_PART REAL_TYPES
#define TAKES_EXACT (ALL_TYPES & ~TAKES_FLOATING)
#define TAKES_INTEGER (TAKES_EXACT & ~TAKES_BOOL)
#define TAKES_REAL_OR_INTEGER (TAKES_REAL | TAKES_INTEGER)
#define TAKES_ORDERED (TAKES_REAL | TAKES_EXACT)

#define ROW(extents, traits, name, f, inputs, types) \
    {name, prepare_function, NULL, extents, types, ((inputs) == 1 ? ONE_INPUT : 0) | (traits), f},
#define ROWS_FEW(name, f, inputs, types) ROW(few_tensors, 0, name, f, inputs, types)
#define ROWS_ALL(name, f, inputs, types) \
    ROW(tensor_extents, 0, name, f, inputs, types) ROW(grid, SPECIAL, name, f, inputs, types)
#define ROWS(op, inputs, types, shapes) ROWS_##shapes(#op, FN_##op, inputs, TAKES_##types)

const subject elementwise_subjects[] = {
    FUNCTIONS(ROWS){"where", prepare_where, NULL, tensor_extents, ALL_TYPES, 0, 0},
    {0},
};
