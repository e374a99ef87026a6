/* The elementwise functions, from their definitions: in long double, or exactly. */
#ifndef LAD_TESTS_CONFORMANCE_FUNCTION_H
#define LAD_TESTS_CONFORMANCE_FUNCTION_H

#include "tests/conformance/reference/element.h"

/* X(op, inputs, dtypes, shapes). Those before `add` give bool, and those from `hypot` on are not defined to
 * the last bit. */
/* clang-format off */
#define FUNCTIONS(X)                                                                                        \
    X(equal, 2, ANY, FEW) X(not_equal, 2, ANY, FEW) X(less, 2, ANY, ALL) X(less_equal, 2, ANY, FEW)         \
    X(greater, 2, ANY, FEW) X(greater_equal, 2, ANY, FEW) X(isfinite, 1, ANY, FEW) X(isinf, 1, ANY, FEW)    \
    X(isnan, 1, ANY, FEW) X(signbit, 1, REAL, FEW)                                                          \
    X(add, 2, ANY, ALL) X(subtract, 2, NUMBER, FEW) X(multiply, 2, ANY, FEW) X(divide, 2, FLOATING, ALL)    \
    X(floor_divide, 2, REAL_OR_INTEGER, FEW) X(remainder, 2, REAL_OR_INTEGER, FEW)                          \
    X(fmod, 2, REAL_OR_INTEGER, FEW) X(maximum, 2, ANY, FEW) X(minimum, 2, ANY, FEW) X(fmax, 2, REAL, FEW)  \
    X(fmin, 2, REAL, FEW) X(negative, 1, NUMBER, FEW) X(positive, 1, NUMBER, FEW) X(abs, 1, ANY, ALL)       \
    X(sign, 1, NUMBER, FEW) X(copysign, 2, REAL, FEW) X(nextafter, 2, REAL, FEW) X(conj, 1, NUMBER, ALL)    \
    X(real, 1, NUMBER, FEW) X(imag, 1, NUMBER, FEW) X(complex, 2, PART, ALL) X(floor, 1, ORDERED, FEW)      \
    X(ceil, 1, ORDERED, FEW) X(trunc, 1, ORDERED, FEW) X(round, 1, ANY, FEW) X(bitwise_and, 2, EXACT, FEW)  \
    X(bitwise_or, 2, EXACT, FEW) X(bitwise_xor, 2, EXACT, FEW) X(bitwise_invert, 1, EXACT, FEW)             \
    X(bitwise_left_shift, 2, INTEGER, FEW) X(bitwise_right_shift, 2, INTEGER, FEW)                          \
    X(logical_and, 2, BOOL, FEW) X(logical_or, 2, BOOL, FEW) X(logical_xor, 2, BOOL, FEW)                   \
    X(logical_not, 1, BOOL, FEW)                                                                            \
    X(square, 1, NUMBER, FEW) X(reciprocal, 1, FLOATING, FEW) X(sqrt, 1, FLOATING, FEW)                     \
    X(hypot, 2, REAL, FEW) X(power, 2, NUMBER, ALL) X(cbrt, 1, REAL, FEW) X(exp, 1, FLOATING, ALL)          \
    X(exp2, 1, REAL, FEW) X(expm1, 1, FLOATING, FEW) X(logaddexp, 2, REAL, FEW) X(log, 1, FLOATING, FEW)    \
    X(log2, 1, FLOATING, FEW) X(log10, 1, FLOATING, FEW) X(log1p, 1, FLOATING, FEW)                         \
    X(sin, 1, FLOATING, FEW) X(cos, 1, FLOATING, FEW) X(tan, 1, FLOATING, FEW) X(atan2, 2, REAL, FEW)       \
    X(asin, 1, FLOATING, FEW) X(acos, 1, FLOATING, FEW) X(atan, 1, FLOATING, FEW) X(sinh, 1, FLOATING, FEW) \
    X(cosh, 1, FLOATING, FEW) X(tanh, 1, FLOATING, FEW) X(asinh, 1, FLOATING, FEW)                          \
    X(acosh, 1, FLOATING, FEW) X(atanh, 1, FLOATING, FEW) X(expit, 1, REAL, FEW) X(logit, 1, REAL, FEW)     \
    X(erf, 1, REAL, FEW) X(erfc, 1, REAL, FEW) X(gammaln, 1, REAL, FEW)
/* clang-format on */

#define FUNCTION_ENUMERATOR(op, ...) FN_##op,
typedef enum function { FUNCTIONS(FUNCTION_ENUMERATOR) FUNCTION_COUNT } function;

lad_dtype function_dtype(function f, lad_dtype dtype);
/* For operands of that dtype, rounded or wrapped to the result's. */
value function_value(function f, lad_dtype dtype, value x, value y);

#endif
