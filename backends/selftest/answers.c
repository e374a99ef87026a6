#include "backends/selftest/answers.h"

#include "protocol/half.h"

#include <stdlib.h>

/* The words of the formulas. */
#define MATH(f) f
#define CMATH(f) c##f
#define FMOD(x, y) fmod(x, y)
#define HYPOT(x, y) hypot(x, y)
#define RE creal
#define IM cimag
#define PAIR LAD_NUMBER
#define FORMULA static
#define R double
#define U uint64_t

#define GIVE_REAL(formula) return (formula)
#define GIVE_COMPLEX GIVE_REAL
#define GIVE_INTEGER GIVE_REAL
#define GIVE_BOOL GIVE_REAL
#define GIVE_BITS(formula) return WITHOUT_SIGN(formula)
#define GIVE_SAME return x
#define GIVE_NONE break
#define CASE(id, ...) \
    case LAD_FN_##id: \
        __VA_ARGS__;
#define REAL_CASE(name, id, inputs, result, effort, summary, real, ...) CASE(id, GIVE_##real)
#define COMPLEX_CASE(name, id, inputs, result, effort, summary, real, cplx, ...) CASE(id, GIVE_##cplx)
#define INTEGER_CASE(name, id, inputs, result, effort, summary, real, cplx, integer, ...) \
    CASE(id, GIVE_##integer)
#define BOOL_CASE(name, id, inputs, result, effort, summary, real, cplx, integer, boolean) \
    CASE(id, GIVE_##boolean)
#define ANSWER(each_case)            \
    switch (function) {              \
        LAD_FUNCTION_LIST(each_case) \
    LAD_CASES_WITHOUT_FORMULA:       \
        break;                       \
    }                                \
    abort()

/* NOLINTBEGIN(bugprone-branch-clone): some formulas are the same */
#define T double
#define OWN(f) real_##f
#define real_exp exp
#define real_log log
#define real_power pow
#define real_lgamma(x) lgamma_r(x, &(int){0})
#include "backends/formulas/real.inc"

static lad_number real_answer(lad_function function, T x, T y)
{
    ANSWER(REAL_CASE);
}

#undef T
#undef OWN
#define T lad_number
#define OWN(f) complex_##f
#define complex_phase(z) ((z) == 0 ? 1 : (z) / cabs(z))
#include "backends/formulas/product.inc"

#include "backends/formulas/complex.inc"

static lad_number complex_answer(lad_function function, T x, T y)
{
    ANSWER(COMPLEX_CASE);
}

#undef T
#undef OWN
#define T int64_t
#define OWN(f) signed_##f
#include "backends/formulas/integer.inc"

#undef T
#undef OWN
#define T uint64_t
#define OWN(f) unsigned_##f
#define WITHOUT_SIGN(formula) (formula)
#include "backends/formulas/integer.inc"

static uint64_t unsigned_answer(lad_function function, T x, T y)
{
    ANSWER(INTEGER_CASE);
}

#undef OWN
#undef WITHOUT_SIGN
#define OWN(f) signed_##f
#define WITHOUT_SIGN(formula) unsigned_answer(function, (U)x, (U)y)

static uint64_t signed_answer(lad_function function, int64_t x, int64_t y)
{
    ANSWER(INTEGER_CASE);
}

static uint64_t bool_answer(lad_function function, bool x, bool y)
{
    ANSWER(BOOL_CASE);
}
/* NOLINTEND(bugprone-branch-clone) */

/* The one function whose answer is not that of a wider type, rounded. */
static double next_after(lad_dtype dtype, double x, double y)
{
    if (dtype == LAD_F64)
        return nextafter(x, y);
    const float next = nextafterf((float)x, (float)y);
    if (dtype == LAD_F16)
        return lad_f16_to_float(lad_half_next(lad_f16_from_double(x), (float)x, next));
    return dtype == LAD_F32 ? next
                            : lad_bf16_to_float(lad_half_next(lad_bf16_from_double(x), (float)x, next));
}

lad_number lad_floating_answer(lad_function function, lad_dtype dtype, lad_number x, lad_number y)
{
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return complex_answer(function, x, y);
    return function == LAD_FN_NEXTAFTER ? next_after(dtype, creal(x), creal(y))
                                        : real_answer(function, creal(x), creal(y));
}

uint64_t lad_exact_answer(lad_function function, lad_dtype dtype, uint64_t x, uint64_t y)
{
    if (dtype == LAD_BOOL)
        return bool_answer(function, x, y);
    return lad_dtype_in(dtype, LAD_DTYPES_SIGNED) ? signed_answer(function, (int64_t)x, (int64_t)y)
                                                  : unsigned_answer(function, x, y);
}
