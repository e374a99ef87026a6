/* The rows of protocol/ops/functions.h as device code. Each with_KIND_formula calls use(f), where f(x, y) is
 * the function's formula, if the function is as COSTLY as that instance. The choice is a switch that every
 * thread takes alike. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_FORMULAS_CUH
#define LAD_BACKENDS_CUDA_KERNELS_FORMULAS_CUH

#include "backends/cuda/kernels/complex_math.cuh"

namespace lad
{

template <class R> LAD_DEVICE complex<R> with_parts(R re, R im)
{
    return {re, im};
}

/* powf may be four units off, even where the result is a whole number. */
template <class T> LAD_DEVICE T real_power(T x, T y)
{
    return y == 2 ? x * x : (T)pow((double)x, (double)y);
}

/* The words of the formulas. */
#define MATH(f) f
#define CMATH(f) complex_##f
#define FMOD(x, y) fmod(x, y)
#define HYPOT(x, y) hypot(x, y)
#define RE(z) (z).re
#define IM(z) (z).im
#define PAIR(a, b) with_parts(a, b)
#define FORMULA template <class T, class R = real_of<T>, class U = uint64_t> LAD_DEVICE

#define RESULT_DATA T
#define RESULT_REAL real_of<T>
#define RESULT_COMPLEX complex<real_of<T>>
#define RESULT_BOOL uint8_t
#define USE(type, formula) \
    use([]([[maybe_unused]] type x, [[maybe_unused]] type y) { return (Result)(formula); })
#define USE_REAL(formula) USE(T, formula)
#define USE_COMPLEX(formula) USE(T, formula)
#define USE_BITS(formula) USE(T, formula)
#define USE_INTEGER(formula) (is_signed ? USE(int64_t, formula) : USE(T, formula))
#define USE_BOOL(formula) USE(bool, formula)
#define USE_SAME USE(T, x)
#define USE_NONE
#define CASE(id, result, effort, action)                                \
    case id:                                                            \
        if constexpr (LAD_IS_COSTLY(effort, is_complex<T>) == COSTLY) { \
            using Result [[maybe_unused]] = result;                     \
            action;                                                     \
        }                                                               \
        break;
#define REAL_CASE(name, id, inputs, result, effort, summary, real, ...) \
    CASE(LAD_FN_##id, RESULT_##result, LAD_EFFORT_##effort, USE_##real)
#define COMPLEX_CASE(name, id, inputs, result, effort, summary, real, cplx, ...) \
    CASE(LAD_FN_##id, RESULT_##result, LAD_EFFORT_##effort, USE_##cplx)
#define INTEGER_CASE(name, id, inputs, result, effort, summary, real, cplx, integer, ...) \
    CASE(LAD_FN_##id, T, LAD_EFFORT_##effort, USE_##integer)
#define BOOL_CASE(name, id, inputs, result, effort, summary, real, cplx, integer, boolean) \
    CASE(LAD_FN_##id, T, LAD_EFFORT_##effort, USE_##boolean)
#define CHOOSE(each_case)            \
    switch (function) {              \
        LAD_FUNCTION_LIST(each_case) \
    LAD_CASES_WITHOUT_FORMULA:       \
        break;                       \
    }

// NOLINTBEGIN(bugprone-branch-clone): many cases are empty
#define OWN(f) real_##f
#define real_exp exp
#define real_log log
#define real_lgamma lgamma
#include "backends/formulas/real.inc"

template <class T, bool COSTLY, class Use> LAD_DEVICE void with_real_formula(lad_function function, Use use)
{
    CHOOSE(REAL_CASE)
}

/* The costly ones are for c128 alone. */
#undef OWN
#define OWN(f) own_##f
#define own_phase phase
#include "backends/formulas/product.inc"

#include "backends/formulas/complex.inc"

template <class T, bool COSTLY, class Use>
LAD_DEVICE void with_complex_formula(lad_function function, Use use)
{
    CHOOSE(COMPLEX_CASE)
}

/* Of integers extended to 64 bits. The result is still to be wrapped. */
#undef OWN
#define OWN(f) integer_##f
#include "backends/formulas/integer.inc"

template <bool COSTLY, class Use>
LAD_DEVICE void with_integer_formula(lad_function function, bool is_signed, Use use)
{
    using T = uint64_t;
    CHOOSE(INTEGER_CASE)
}

template <class Use> LAD_DEVICE void with_bool_formula(lad_function function, Use use)
{
    using T = uint8_t;
    constexpr bool COSTLY = false;
    CHOOSE(BOOL_CASE)
}
// NOLINTEND(bugprone-branch-clone)

} // namespace lad

#endif
