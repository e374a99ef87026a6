/* The elementwise functions, with NumPy's meaning, and the dtypes of results. */
#ifndef LAD_PROTOCOL_OPS_FUNCTIONS_H
#define LAD_PROTOCOL_OPS_FUNCTIONS_H

#include "protocol/tensor.h"

/* How an operand's dtype follows from the one dtype that an op's data share. */
typedef enum lad_dtype_rule {
    LAD_AS_DATA,
    LAD_AS_REAL,    /* the dtype of its parts */
    LAD_AS_COMPLEX, /* of the same precision */
    LAD_AS_BOOL,
    LAD_AS_I32,
    LAD_AS_INDEX, /* i64; an input may also be i32 */
    LAD_AS_OWN,   /* any, whatever the others have; the op's rule gives an output its dtype */
    LAD_AS_OPTION /* what the option `dtype` says, which the caller passes as `data` */
} lad_dtype_rule;

static inline lad_dtype lad_dtype_by_rule(lad_dtype_rule rule, lad_dtype data)
{
    if (rule == LAD_AS_DATA || rule == LAD_AS_OWN || rule == LAD_AS_OPTION)
        return data;
    if (rule == LAD_AS_REAL || rule == LAD_AS_COMPLEX)
        return rule == LAD_AS_REAL ? lad_dtype_real(data) : lad_dtype_complex(data);
    return rule == LAD_AS_BOOL ? LAD_BOOL : rule == LAD_AS_I32 ? LAD_I32 : LAD_I64;
}

/* One row makes a function an op, and is expanded into its code on the CPU, on CUDA and in the self-test:
 *
 *     X(name, ID, inputs, result's lad_dtype_rule, lad_effort, summary,
 *       REAL(...), COMPLEX(...), INTEGER(...), BOOL(...))
 *
 * The last four are its formulas in x and y, of type T. They decide which dtypes it takes. In the place of
 * one, NONE refuses those dtypes, and SAME gives x. Halves are computed as f32. An integer may be computed in
 * a wider type, and its result wraps. BITS(...) is an INTEGER(...) whose result has the same bits with or
 * without a sign; its x and y are unsigned, and at least as wide as an int.
 *
 * A formula is both C and C++, and each expansion defines these words for it:
 *
 *     MATH(f), CMATH(f)          f of <math.h>, and its complex form, in the precision of x
 *     FMOD(x, y), HYPOT(x, y)    two more of those, for which the CPU has faster ways
 *     RE(z), IM(z), PAIR(a, b)   the parts of a complex number, and the number that has those parts
 *     OWN(f)                     a function of backends/formulas/, or one that each expansion has code for */
/* clang-format off */
#define LAD_OP_FUNCTION_LIST(X)                                                                             \
    X(add, ADD, 2, DATA, CHEAP, "x + y, element by element",                                                \
      REAL(x + y), COMPLEX(x + y), BITS(x + y), BOOL(x | y))                                                \
    X(subtract, SUBTRACT, 2, DATA, CHEAP, "x - y, element by element",                                      \
      REAL(x - y), COMPLEX(x - y), BITS(x - y), NONE)                                                       \
    X(multiply, MULTIPLY, 2, DATA, CHEAP, "x times y, element by element",                                  \
      REAL(x * y), COMPLEX(OWN(product)(x, y)), BITS(x * y), BOOL(x & y))                                   \
    X(divide, DIVIDE, 2, DATA, DIVIDES, "x / y, element by element",                                        \
      REAL(x / y), COMPLEX(x / y), NONE, NONE)                                                              \
    X(floor_divide, FLOOR_DIVIDE, 2, DATA, CALLS, "x / y rounded down, element by element",                 \
      REAL(OWN(floor_quotient)(x, y, FMOD(x, y))), NONE, INTEGER(OWN(floor_quotient)(x, y)), NONE)          \
    X(remainder, REMAINDER, 2, DATA, CALLS, "the remainder of x / y, with the sign of y",                   \
      REAL(OWN(floor_rest)(FMOD(x, y), y)), NONE, INTEGER(OWN(floor_rest)(x, y)), NONE)                     \
    X(fmod, FMOD, 2, DATA, CALLS, "the remainder of x / y, with the sign of x",                             \
      REAL(FMOD(x, y)), NONE, INTEGER(OWN(rest)(x, y)), NONE)                                               \
    X(power, POWER, 2, DATA, CALLS, "x to the power y, element by element",                                 \
      REAL(OWN(power)(x, y)), COMPLEX(OWN(power)(x, y)), INTEGER(OWN(power)(x, y)), NONE)                   \
    X(maximum, MAXIMUM, 2, DATA, CHEAP, "the greater of x and y, element by element",                       \
      REAL(((x >= y) | isnan(x)) ? x : y), COMPLEX((LAD_ORDERED(x, >, >=, y) | LAD_HAS_NAN(x)) ? x : y),    \
      INTEGER(x > y ? x : y), BOOL(x | y))                                                                  \
    X(minimum, MINIMUM, 2, DATA, CHEAP, "the lesser of x and y, element by element",                        \
      REAL(((x <= y) | isnan(x)) ? x : y), COMPLEX((LAD_ORDERED(x, <, <=, y) | LAD_HAS_NAN(x)) ? x : y),    \
      INTEGER(x < y ? x : y), BOOL(x & y))                                                                  \
    X(fmax, FMAX, 2, DATA, CHEAP, "the greater of x and y, or the one that is not NaN",                     \
      REAL(((x >= y) | isnan(y)) ? x : y), NONE, NONE, NONE)                                                \
    X(fmin, FMIN, 2, DATA, CHEAP, "the lesser of x and y, or the one that is not NaN",                      \
      REAL(((x <= y) | isnan(y)) ? x : y), NONE, NONE, NONE)                                                \
    X(negative, NEGATIVE, 1, DATA, CHEAP, "each element negated", REAL(-x), COMPLEX(-x), BITS(0 - x), NONE) \
    X(positive, POSITIVE, 1, DATA, CHEAP, "each element as it is", SAME, SAME, SAME, NONE)                  \
    X(abs, ABS, 1, REAL, CHEAP, "the modulus of each element",                                              \
      REAL(MATH(fabs)(x)), COMPLEX(HYPOT(RE(x), IM(x))), INTEGER(OWN(magnitude)(x)), BOOL(x))               \
    X(sign, SIGN, 1, DATA, ROOTS, "each element over its modulus, and 0 at 0",                              \
      REAL(x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x), COMPLEX(OWN(sign)(x)),                                 \
      INTEGER((x > 0) - OWN(is_negative)(x)), NONE)                                                         \
    X(copysign, COPYSIGN, 2, DATA, CHEAP, "x with the sign of y, element by element",                       \
      REAL(MATH(copysign)(x, y)), NONE, NONE, NONE)                                                         \
    X(nextafter, NEXTAFTER, 2, DATA, CALLS, "the neighbour of x on the side of y, element by element",      \
      REAL(MATH(nextafter)(x, y)), NONE, NONE, NONE)                                                        \
    X(conj, CONJ, 1, DATA, CHEAP, "the complex conjugate of each element",                                  \
      SAME, COMPLEX(PAIR(RE(x), -IM(x))), SAME, NONE)                                                       \
    X(real, REAL, 1, REAL, CHEAP, "the real part of each element", SAME, COMPLEX(RE(x)), SAME, NONE)        \
    X(imag, IMAG, 1, REAL, CHEAP, "the imaginary part of each element",                                     \
      REAL(0), COMPLEX(IM(x)), BITS(0), NONE)                                                               \
    X(complex, COMPLEX, 2, COMPLEX, CHEAP, "x + iy, element by element",                                    \
      REAL(PAIR(x, y)), NONE, NONE, NONE)                                                                   \
    X(floor, FLOOR, 1, DATA, CHEAP, "each element rounded down", REAL(MATH(floor)(x)), NONE, SAME, BOOL(x)) \
    X(ceil, CEIL, 1, DATA, CHEAP, "each element rounded up", REAL(MATH(ceil)(x)), NONE, SAME, BOOL(x))      \
    X(trunc, TRUNC, 1, DATA, CHEAP, "each element rounded towards 0",                                       \
      REAL(MATH(trunc)(x)), NONE, SAME, BOOL(x))                                                            \
    X(round, ROUND, 1, DATA, CHEAP, "the whole number nearest to each element; of two, the even one",       \
      REAL(MATH(rint)(x)), COMPLEX(PAIR(MATH(rint)(RE(x)), MATH(rint)(IM(x)))), SAME, BOOL(x))              \
    X(square, SQUARE, 1, DATA, CHEAP, "the square of each element",                                         \
      REAL(x * x), COMPLEX(OWN(product)(x, x)), BITS(x * x), NONE)                                          \
    X(reciprocal, RECIPROCAL, 1, DATA, DIVIDES, "1 over each element",                                      \
      REAL(1 / x), COMPLEX(PAIR(1.0, 0.0) / x), NONE, NONE)                                                 \
    X(sqrt, SQRT, 1, DATA, ROOTS, "the square root of each element",                                        \
      REAL(MATH(sqrt)(x)), COMPLEX(CMATH(sqrt)(x)), NONE, NONE)                                             \
    X(cbrt, CBRT, 1, DATA, CALLS, "the cube root of each element", REAL(OWN(cbrt)(x)), NONE, NONE, NONE)    \
    X(hypot, HYPOT, 2, DATA, ROOTS, "the modulus of x + iy, element by element",                            \
      REAL(HYPOT(x, y)), NONE, NONE, NONE)                                                                  \
    X(exp, EXP, 1, DATA, CALLS, "the exponential of each element",                                          \
      REAL(OWN(exp)(x)), COMPLEX(CMATH(exp)(x)), NONE, NONE)                                                \
    X(exp2, EXP2, 1, DATA, CALLS, "2 to the power of each element", REAL(MATH(exp2)(x)), NONE, NONE, NONE)  \
    X(expm1, EXPM1, 1, DATA, CALLS, "exp(x) - 1 for each element, accurate near 0",                         \
      REAL(MATH(expm1)(x)), COMPLEX(OWN(expm1)(x)), NONE, NONE)                                             \
    X(log, LOG, 1, DATA, CALLS, "the natural logarithm of each element",                                    \
      REAL(OWN(log)(x)), COMPLEX(CMATH(log)(x)), NONE, NONE)                                                \
    X(log2, LOG2, 1, DATA, CALLS, "the binary logarithm of each element",                                   \
      REAL(MATH(log2)(x)), COMPLEX(OWN(log_over)(x, M_LN2)), NONE, NONE)                                    \
    X(log10, LOG10, 1, DATA, CALLS, "the decimal logarithm of each element",                                \
      REAL(OWN(log10)(x)), COMPLEX(OWN(log_over)(x, M_LN10)), NONE, NONE)                                   \
    X(log1p, LOG1P, 1, DATA, CALLS, "log(1 + x) for each element, accurate near 0",                         \
      REAL(MATH(log1p)(x)), COMPLEX(OWN(log1p)(x)), NONE, NONE)                                             \
    X(logaddexp, LOGADDEXP, 2, DATA, CALLS, "log(exp(x) + exp(y)), without overflow on the way",            \
      REAL(OWN(logaddexp)(x, y)), NONE, NONE, NONE)                                                         \
    X(sin, SIN, 1, DATA, CALLS, "the sine of each element",                                                 \
      REAL(MATH(sin)(x)), COMPLEX(CMATH(sin)(x)), NONE, NONE)                                               \
    X(cos, COS, 1, DATA, CALLS, "the cosine of each element",                                               \
      REAL(MATH(cos)(x)), COMPLEX(CMATH(cos)(x)), NONE, NONE)                                               \
    X(tan, TAN, 1, DATA, CALLS, "the tangent of each element",                                              \
      REAL(MATH(tan)(x)), COMPLEX(OWN(tan)(x)), NONE, NONE)                                                 \
    X(asin, ASIN, 1, DATA, CALLS, "the inverse sine of each element",                                       \
      REAL(MATH(asin)(x)), COMPLEX(CMATH(asin)(x)), NONE, NONE)                                             \
    X(acos, ACOS, 1, DATA, CALLS, "the inverse cosine of each element",                                     \
      REAL(MATH(acos)(x)), COMPLEX(CMATH(acos)(x)), NONE, NONE)                                             \
    X(atan, ATAN, 1, DATA, CALLS, "the inverse tangent of each element",                                    \
      REAL(MATH(atan)(x)), COMPLEX(CMATH(atan)(x)), NONE, NONE)                                             \
    X(atan2, ATAN2, 2, DATA, CALLS, "the angle of the point that is x up and y along",                      \
      REAL(MATH(atan2)(x, y)), NONE, NONE, NONE)                                                            \
    X(sinh, SINH, 1, DATA, CALLS, "the hyperbolic sine of each element",                                    \
      REAL(MATH(sinh)(x)), COMPLEX(CMATH(sinh)(x)), NONE, NONE)                                             \
    X(cosh, COSH, 1, DATA, CALLS, "the hyperbolic cosine of each element",                                  \
      REAL(MATH(cosh)(x)), COMPLEX(CMATH(cosh)(x)), NONE, NONE)                                             \
    X(tanh, TANH, 1, DATA, CALLS, "the hyperbolic tangent of each element",                                 \
      REAL(MATH(tanh)(x)), COMPLEX(OWN(tanh)(x)), NONE, NONE)                                               \
    X(asinh, ASINH, 1, DATA, CALLS, "the inverse hyperbolic sine of each element",                          \
      REAL(MATH(asinh)(x)), COMPLEX(CMATH(asinh)(x)), NONE, NONE)                                           \
    X(acosh, ACOSH, 1, DATA, CALLS, "the inverse hyperbolic cosine of each element",                        \
      REAL(MATH(acosh)(x)), COMPLEX(CMATH(acosh)(x)), NONE, NONE)                                           \
    X(atanh, ATANH, 1, DATA, CALLS, "the inverse hyperbolic tangent of each element",                       \
      REAL(MATH(atanh)(x)), COMPLEX(CMATH(atanh)(x)), NONE, NONE)                                           \
    X(expit, EXPIT, 1, DATA, CALLS, "the logistic function 1 / (1 + exp(-x)) of each element",              \
      REAL(OWN(expit)(x)), NONE, NONE, NONE)                                                                \
    X(logit, LOGIT, 1, DATA, CALLS, "log(x / (1 - x)) for each element",                                    \
      REAL(OWN(logit)(x)), NONE, NONE, NONE)                                                                \
    X(erf, ERF, 1, DATA, CALLS, "the error function of each element", REAL(MATH(erf)(x)), NONE, NONE, NONE) \
    X(erfc, ERFC, 1, DATA, CALLS, "1 - erf(x) for each element, accurate where that is small",              \
      REAL(MATH(erfc)(x)), NONE, NONE, NONE)                                                                \
    X(gammaln, GAMMALN, 1, DATA, CALLS, "the logarithm of the modulus of the gamma function",               \
      REAL(x == -INFINITY ? x : OWN(lgamma)(x)), NONE, NONE, NONE)                                          \
    X(equal, EQUAL, 2, BOOL, CHEAP, "x == y, element by element",                                           \
      REAL(x == y), COMPLEX((RE(x) == RE(y)) & (IM(x) == IM(y))), BITS(x == y), BOOL(x == y))               \
    X(not_equal, NOT_EQUAL, 2, BOOL, CHEAP, "x != y, element by element",                                   \
      REAL(x != y), COMPLEX((RE(x) != RE(y)) | (IM(x) != IM(y))), BITS(x != y), BOOL(x != y))               \
    X(less, LESS, 2, BOOL, CHEAP, "x < y, element by element",                                              \
      REAL(x < y), COMPLEX(LAD_ORDERED(x, <, <, y)), INTEGER(x < y), BOOL(x < y))                           \
    X(less_equal, LESS_EQUAL, 2, BOOL, CHEAP, "x <= y, element by element",                                 \
      REAL(x <= y), COMPLEX(LAD_ORDERED(x, <, <=, y)), INTEGER(x <= y), BOOL(x <= y))                       \
    X(greater, GREATER, 2, BOOL, CHEAP, "x > y, element by element",                                        \
      REAL(x > y), COMPLEX(LAD_ORDERED(x, >, >, y)), INTEGER(x > y), BOOL(x > y))                           \
    X(greater_equal, GREATER_EQUAL, 2, BOOL, CHEAP, "x >= y, element by element",                           \
      REAL(x >= y), COMPLEX(LAD_ORDERED(x, >, >=, y)), INTEGER(x >= y), BOOL(x >= y))                       \
    X(isfinite, ISFINITE, 1, BOOL, CHEAP, "true for each element that is neither NaN nor Inf",              \
      REAL(MATH(fabs)(x) < INFINITY),                                                                       \
      COMPLEX((MATH(fabs)(RE(x)) < INFINITY) & (MATH(fabs)(IM(x)) < INFINITY)), BITS(1), BOOL(1))           \
    X(isinf, ISINF, 1, BOOL, CHEAP, "true for each element that has an infinite part",                      \
      REAL(MATH(fabs)(x) == INFINITY),                                                                      \
      COMPLEX((MATH(fabs)(RE(x)) == INFINITY) | (MATH(fabs)(IM(x)) == INFINITY)), BITS(0), BOOL(0))         \
    X(isnan, ISNAN, 1, BOOL, CHEAP, "true for each element that has a NaN part",                            \
      REAL(isnan(x) != 0), COMPLEX(LAD_HAS_NAN(x)), BITS(0), BOOL(0))                                       \
    X(signbit, SIGNBIT, 1, BOOL, CHEAP, "true for each element whose sign bit is set",                      \
      REAL(MATH(copysign)((T)1, x) < 0), NONE, NONE, NONE)                                                  \
    X(bitwise_and, BITWISE_AND, 2, DATA, CHEAP, "x and y, bit by bit",                                      \
      NONE, NONE, BITS(x & y), BOOL(x & y))                                                                 \
    X(bitwise_or, BITWISE_OR, 2, DATA, CHEAP, "x or y, bit by bit", NONE, NONE, BITS(x | y), BOOL(x | y))   \
    X(bitwise_xor, BITWISE_XOR, 2, DATA, CHEAP, "x xor y, bit by bit",                                      \
      NONE, NONE, BITS(x ^ y), BOOL(x ^ y))                                                                 \
    X(bitwise_invert, BITWISE_INVERT, 1, DATA, CHEAP, "each bit inverted", NONE, NONE, BITS(~x), BOOL(!x))  \
    X(bitwise_left_shift, BITWISE_LEFT_SHIFT, 2, DATA, CHEAP, "x shifted left by y bits",                   \
      NONE, NONE, BITS(y < 8 * sizeof x ? x << y : 0), NONE)                                                \
    X(bitwise_right_shift, BITWISE_RIGHT_SHIFT, 2, DATA, CHEAP, "x shifted right by y bits, with its sign", \
      NONE, NONE, INTEGER(OWN(shifted_right)(x, y)), NONE)                                                  \
    X(logical_and, LOGICAL_AND, 2, DATA, CHEAP, "x and y, element by element",                              \
      NONE, NONE, NONE, BOOL(x & y))                                                                        \
    X(logical_or, LOGICAL_OR, 2, DATA, CHEAP, "x or y, element by element", NONE, NONE, NONE, BOOL(x | y))  \
    X(logical_xor, LOGICAL_XOR, 2, DATA, CHEAP, "x xor y, element by element",                              \
      NONE, NONE, NONE, BOOL(x ^ y))                                                                        \
    X(logical_not, LOGICAL_NOT, 1, DATA, CHEAP, "true for each element that is false",                      \
      NONE, NONE, NONE, BOOL(!x))

/* Those that only the composed ops use. */
#define LAD_INNER_FUNCTION_LIST(X)                                                                          \
    X(phase, PHASE, 1, DATA, ROOTS, "x / |x|, and 1 at 0",                                                  \
      REAL(x == 0 ? 1 : x / MATH(fabs)(x)), COMPLEX(OWN(phase)(x)), NONE, NONE)                             \
    X(or_else, OR_ELSE, 2, DATA, CHEAP, "x unless that is 0, else y",                                       \
      NONE, NONE, BITS(x ? x : y), BOOL(x | y))
/* clang-format on */

/* Complex numbers are ordered by their real parts, and then by their imaginary ones. A NaN orders nothing. */
#define LAD_ORDERED(x, strictly, finally, y) \
    (((RE(x) strictly RE(y)) & !isnan(IM(x)) & !isnan(IM(y))) | ((RE(x) == RE(y)) & (IM(x) finally IM(y))))
#define LAD_HAS_NAN(z) ((isnan(RE(z)) != 0) | (isnan(IM(z)) != 0))

#define LAD_FUNCTION_LIST(X) LAD_OP_FUNCTION_LIST(X) LAD_INNER_FUNCTION_LIST(X)

#define LAD_FUNCTION_ENUMERATOR(name, id, ...) LAD_FN_##id,
typedef enum lad_function {
    /* These three take any dtype, and have no formula. */
    LAD_FN_COPY,
    /* Complex to real keeps the real part; floating to integer truncates and saturates, NaN giving 0;
     * integer to integer wraps; to bool is "not zero"; any byte but 0 is true. */
    LAD_FN_CAST,
    LAD_FN_WHERE, /* its first input is bool */
    LAD_FUNCTION_LIST(LAD_FUNCTION_ENUMERATOR) LAD_FN_COUNT
} lad_function;
/* For a switch that expands the list, and so needs no default. */
#define LAD_CASES_WITHOUT_FORMULA \
    case LAD_FN_COPY:             \
    case LAD_FN_CAST:             \
    case LAD_FN_WHERE:            \
    case LAD_FN_COUNT

/* What an element takes: a few instructions, a division, a square root, or a call to the mathematical library
 * even if it is real. */
typedef enum lad_effort {
    LAD_EFFORT_CHEAP,
    LAD_EFFORT_DIVIDES,
    LAD_EFFORT_ROOTS,
    LAD_EFFORT_CALLS
} lad_effort;

/* The kernels keep such work apart from the rest, which needs few registers and no wide vectors. */
#define LAD_IS_COSTLY(effort, is_complex) \
    ((effort) == LAD_EFFORT_CALLS || ((is_complex) && (effort) != LAD_EFFORT_CHEAP))

#define LAD_GIVEN_REAL(formula) 1U
#define LAD_GIVEN_COMPLEX(formula) 1U
#define LAD_GIVEN_INTEGER(formula) 1U
#define LAD_GIVEN_BITS(formula) 1U
#define LAD_GIVEN_BOOL(formula) 1U
#define LAD_GIVEN_SAME 1U
#define LAD_GIVEN_NONE 0U
/* The dtypes that a row takes. No complex dtype has halves for its parts. */
#define LAD_FUNCTION_DTYPES(rule, real, cplx, integer, boolean)                                              \
    (LAD_GIVEN_##real * (LAD_DTYPES_REAL + ((rule) != LAD_AS_COMPLEX) * LAD_DTYPES_HALF) +                   \
     LAD_GIVEN_##cplx * LAD_DTYPES_COMPLEX + LAD_GIVEN_##integer * (LAD_DTYPES_EXACT & LAD_DTYPES_NUMBERS) + \
     LAD_GIVEN_##boolean * LAD_DTYPE_BIT(LAD_BOOL))

typedef struct lad_function_facts {
    int inputs;
    uint32_t dtypes;
    lad_dtype_rule result;
    lad_effort effort;
} lad_function_facts;

static inline lad_function_facts lad_function_facts_of(lad_function function)
{
#define LAD_FACTS(name, id, inputs, result, effort, summary, ...) \
    {inputs, LAD_FUNCTION_DTYPES(LAD_AS_##result, __VA_ARGS__), LAD_AS_##result, LAD_EFFORT_##effort},
    static const lad_function_facts facts[] = {{1, LAD_DTYPES_ALL, LAD_AS_DATA, LAD_EFFORT_CHEAP},
                                               {1, LAD_DTYPES_ALL, LAD_AS_OPTION, LAD_EFFORT_CHEAP},
                                               {3, LAD_DTYPES_ALL, LAD_AS_DATA, LAD_EFFORT_CHEAP},
                                               LAD_FUNCTION_LIST(LAD_FACTS)};
#undef LAD_FACTS
    return facts[function];
}

#endif
