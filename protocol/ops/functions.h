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
 *       REAL(...), COMPLEX(...), INTEGER(...))
 *
 * The last three are its formulas in x and y, or NONE. They decide which dtypes it takes; INTEGER includes
 * bool. A formula is both C and C++, and each expansion defines these words for it:
 *
 *     MATH(f), CMATH(f)   f of <math.h>, and its complex form, in the precision of x
 *     RE(z), IM(z)        the parts of a complex number
 *     OWN(f)              a function that each expansion has its own code for */
/* clang-format off */
#define LAD_OP_FUNCTION_LIST(X)                                                                            \
    X(add, ADD, 2, DATA, CHEAP, "x + y, element by element", REAL(x + y), COMPLEX(x + y), NONE)            \
    X(subtract, SUBTRACT, 2, DATA, CHEAP, "x - y, element by element", REAL(x - y), COMPLEX(x - y), NONE)  \
    X(multiply, MULTIPLY, 2, DATA, CHEAP, "x times y, element by element",                                 \
      REAL(x * y), COMPLEX(OWN(product)(x, y)), NONE)                                                      \
    X(divide, DIVIDE, 2, DATA, DIVIDES, "x / y, element by element", REAL(x / y), COMPLEX(x / y), NONE)    \
    X(power, POWER, 2, DATA, CALLS, "x to the power y, element by element",                                \
      REAL(OWN(power)(x, y)), COMPLEX(OWN(power)(x, y)), NONE)                                             \
    X(maximum, MAXIMUM, 2, DATA, CHEAP, "the greater of x and y, element by element",                      \
      REAL((x >= y) | isnan(x) ? x : y), NONE, NONE)                                                       \
    X(minimum, MINIMUM, 2, DATA, CHEAP, "the lesser of x and y, element by element",                       \
      REAL((x <= y) | isnan(x) ? x : y), NONE, NONE)                                                       \
    X(negative, NEGATIVE, 1, DATA, CHEAP, "each element negated", REAL(-x), COMPLEX(-x), NONE)             \
    X(abs, ABS, 1, REAL, CHEAP, "the modulus of each element",                                             \
      REAL(MATH(fabs)(x)), COMPLEX(MATH(hypot)(RE(x), IM(x))), NONE)                                       \
    X(conj, CONJ, 1, DATA, CHEAP, "the complex conjugate of each element",                                 \
      REAL(x), COMPLEX(OWN(conjugate)(x)), NONE)                                                           \
    X(real, REAL, 1, REAL, CHEAP, "the real part of each element", REAL(x), COMPLEX(RE(x)), NONE)          \
    X(imag, IMAG, 1, REAL, CHEAP, "the imaginary part of each element", REAL(0), COMPLEX(IM(x)), NONE)     \
    X(sqrt, SQRT, 1, DATA, ROOTS, "the square root of each element",                                       \
      REAL(MATH(sqrt)(x)), COMPLEX(CMATH(sqrt)(x)), NONE)                                                  \
    X(exp, EXP, 1, DATA, CALLS, "the exponential of each element",                                         \
      REAL(MATH(exp)(x)), COMPLEX(CMATH(exp)(x)), NONE)                                                    \
    X(log, LOG, 1, DATA, CALLS, "the natural logarithm of each element",                                   \
      REAL(MATH(log)(x)), COMPLEX(CMATH(log)(x)), NONE)                                                    \
    X(sin, SIN, 1, DATA, CALLS, "the sine of each element",                                                \
      REAL(MATH(sin)(x)), COMPLEX(CMATH(sin)(x)), NONE)                                                    \
    X(cos, COS, 1, DATA, CALLS, "the cosine of each element",                                              \
      REAL(MATH(cos)(x)), COMPLEX(CMATH(cos)(x)), NONE)                                                    \
    X(equal, EQUAL, 2, BOOL, CHEAP, "x == y, element by element",                                          \
      REAL(x == y), COMPLEX((RE(x) == RE(y)) & (IM(x) == IM(y))), INTEGER(x == y))                         \
    X(not_equal, NOT_EQUAL, 2, BOOL, CHEAP, "x != y, element by element",                                  \
      REAL(x != y), COMPLEX((RE(x) != RE(y)) | (IM(x) != IM(y))), INTEGER(x != y))                         \
    X(less, LESS, 2, BOOL, CHEAP, "x < y, element by element",                                             \
      REAL(x < y), COMPLEX(LAD_ORDERED(x, <, <, y)), INTEGER(x < y))                                       \
    X(less_equal, LESS_EQUAL, 2, BOOL, CHEAP, "x <= y, element by element",                                \
      REAL(x <= y), COMPLEX(LAD_ORDERED(x, <, <=, y)), INTEGER(x <= y))                                    \
    X(greater, GREATER, 2, BOOL, CHEAP, "x > y, element by element",                                       \
      REAL(x > y), COMPLEX(LAD_ORDERED(x, >, >, y)), INTEGER(x > y))                                       \
    X(greater_equal, GREATER_EQUAL, 2, BOOL, CHEAP, "x >= y, element by element",                          \
      REAL(x >= y), COMPLEX(LAD_ORDERED(x, >, >=, y)), INTEGER(x >= y))                                    \
    X(isfinite, ISFINITE, 1, BOOL, CHEAP, "true for each element that is neither NaN nor Inf",             \
      REAL(MATH(fabs)(x) < INFINITY),                                                                      \
      COMPLEX((MATH(fabs)(RE(x)) < INFINITY) & (MATH(fabs)(IM(x)) < INFINITY)), NONE)

/* Those that only the composed ops use. */
#define LAD_INNER_FUNCTION_LIST(X)                                                                         \
    X(phase, PHASE, 1, DATA, ROOTS, "x / |x|, and 1 at 0",                                                 \
      REAL(x == 0 ? 1 : x / MATH(fabs)(x)), COMPLEX(OWN(phase)(x)), NONE)                                  \
    X(or_else, OR_ELSE, 2, DATA, CHEAP, "x unless that is 0, else y", NONE, NONE, INTEGER(x ? x : y))
/* clang-format on */

/* Complex numbers are ordered by their real parts, and then by their imaginary ones. A NaN orders nothing. */
#define LAD_ORDERED(x, strictly, finally, y) \
    (((RE(x) strictly RE(y)) & !isnan(IM(x)) & !isnan(IM(y))) | ((RE(x) == RE(y)) & (IM(x) finally IM(y))))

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

#define LAD_TAKES_REAL(formula) LAD_DTYPES_REAL
#define LAD_TAKES_COMPLEX(formula) LAD_DTYPES_COMPLEX
#define LAD_TAKES_INTEGER(formula) LAD_DTYPES_EXACT
#define LAD_TAKES_NONE 0U

typedef struct lad_function_facts {
    int inputs;
    uint32_t dtypes;
    lad_dtype_rule result;
    lad_effort effort;
} lad_function_facts;

static inline lad_function_facts lad_function_facts_of(lad_function function)
{
#define LAD_FACTS(name, id, inputs, result, effort, summary, real, cplx, integer) \
    {inputs, LAD_TAKES_##real + LAD_TAKES_##cplx + LAD_TAKES_##integer, LAD_AS_##result, LAD_EFFORT_##effort},
    static const lad_function_facts facts[] = {{1, LAD_DTYPES_ALL, LAD_AS_DATA, LAD_EFFORT_CHEAP},
                                               {1, LAD_DTYPES_ALL, LAD_AS_OPTION, LAD_EFFORT_CHEAP},
                                               {3, LAD_DTYPES_ALL, LAD_AS_DATA, LAD_EFFORT_CHEAP},
                                               LAD_FUNCTION_LIST(LAD_FACTS)};
#undef LAD_FACTS
    return facts[function];
}

#endif
