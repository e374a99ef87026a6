/* MAP's functions, on packed elements. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/phase.h"

#include <string.h>

/* Lets loops call glibc's vector forms of the elementary functions, as its own headers do only under
 * -ffast-math. They handle every special value, and are within 4 ulp. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTOR_FORMS(name)                                    \
    __attribute__((simd("notinbranch"))) double name(double); \
    __attribute__((simd("notinbranch"))) float name##f(float)
VECTOR_FORMS(exp);
VECTOR_FORMS(log);
VECTOR_FORMS(sin);
VECTOR_FORMS(cos);
__attribute__((simd("notinbranch"))) double pow(double, double);
__attribute__((simd("notinbranch"))) float powf(float, float);
#endif

/* A loop over a multiple of this has no scalar remainder, whose last bit might differ. So a result does
 * not depend on its position, and a function of a symmetric matrix is symmetric. */
#define VECTOR_RUN 16

/* The words of the formulas. MATH is each_dtype.inc's. */
#define CMATH(f) MATH(c##f)
#define RE(z) __real__(z)
#define IM(z) __imag__(z)
#define OWN(f) TYPED(f)

/* A function's case in a switch over elements of type T, whose parts have type R. */
#define RESULT_DATA T
#define RESULT_REAL R
#define RESULT_BOOL uint8_t
/* NOLINTBEGIN(bugprone-macro-parentheses): `result` names a type */
#define CASE(id, inputs, result, loop)                                                             \
    case LAD_FN_##id: {                                                                            \
        __attribute__((unused)) const T *const xs = span->in[0], *const ys = span->in[(inputs)-1]; \
        __attribute__((unused)) RESULT_##result *const out = span->out;                            \
        loop break;                                                                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define LOOP(formula, of)                                             \
    LAD_CPU_SIMD                                                      \
    for (int64_t i = 0; i < count; i++) {                             \
        __attribute__((unused)) const T x = of(xs[i]), y = of(ys[i]); \
        out[i] = (formula);                                           \
    }
#define LOOP_REAL(formula) LOOP(formula, )
#define LOOP_COMPLEX(formula) LOOP(formula, )
#define LOOP_INTEGER(formula) LOOP(formula, (canonical))
#define LOOP_NONE
#define REAL_CASE(name, id, inputs, result, effort, summary, real, cplx, integer) \
    CASE(id, inputs, result, LOOP_##real)
#define COMPLEX_CASE(name, id, inputs, result, effort, summary, real, cplx, integer) \
    CASE(id, inputs, result, LOOP_##cplx)
#define INTEGER_CASE(name, id, inputs, result, effort, summary, real, cplx, integer) \
    CASE(id, inputs, result, LOOP_##integer)
#define APPLY(each_case)               \
    const int64_t count = span->count; \
    switch (span->function) {          \
        LAD_FUNCTION_LIST(each_case)   \
    LAD_CASES_WITHOUT_FORMULA:         \
        break;                         \
    }

/* As in NumPy, small whole exponents are multiplied out, so that (1 + i)^2 is exactly 2i. */
static double _Complex complex_power(double _Complex base, double _Complex exponent)
{
    const double whole = creal(exponent);
    if (exponent == 0)
        return 1;
    if (base == 0)
        return whole > 0 ? 0 : LAD_CPU_COMPLEX((double)NAN, (double)NAN);
    if (cimag(exponent) != 0 || !(fabs(whole) < 100) || whole != (int)whole)
        return cpow(base, exponent);
    int rest = (int)fabs(whole);
    for (; rest % 2 == 0; rest /= 2)
        base *= base;
    double _Complex result = base;
    while ((rest /= 2) > 0) {
        base *= base;
        if (rest % 2)
            result *= base;
    }
    return whole < 0 ? 1 / result : result;
}

#define TEMPLATE "backends/cpu/functions.inc"
#include "backends/cpu/each_dtype.inc"

/* Both sides are loaded before one is chosen, which lets the loop vectorise. */
#define CHOOSE(type)                                                                          \
    LAD_CPU_SIMD                                                                              \
    for (int64_t i = 0; i < count; i++) {                                                     \
        const type yes = ((const type *)span->in[1])[i], no = ((const type *)span->in[2])[i]; \
        ((type *)out)[i] = mask[i] ? yes : no;                                                \
    }

LAD_CPU_CLONED static void where(const lad_cpu_span *given)
{
    const lad_cpu_span copy = *given, *span = &copy;
    const int64_t count = span->count;
    const uint8_t *mask = span->in[0];
    char *out = span->out;
    const size_t bytes = lad_dtype_bytes(span->dtype);
    if (bytes == 1) {
        CHOOSE(uint8_t)
    } else if (bytes == 2) {
        CHOOSE(uint16_t)
    } else if (span->dtype == LAD_C64) {
        CHOOSE(float _Complex)
    } else if (bytes == 4) {
        CHOOSE(uint32_t)
    } else if (bytes == 8) {
        CHOOSE(uint64_t)
    } else {
        CHOOSE(double _Complex)
    }
}

/* Elements are read as `stored`, and converted to `meant`: any byte but 0 is true. */
#define INTEGERS(name, stored, meant)                         \
    LAD_CPU_CLONED static void name(const lad_cpu_span *span) \
    {                                                         \
        typedef stored T;                                     \
        typedef meant canonical;                              \
        APPLY(INTEGER_CASE)                                   \
    }
#undef RESULT_REAL
#define RESULT_REAL T
INTEGERS(apply_i8, int8_t, T)
INTEGERS(apply_i16, int16_t, T)
INTEGERS(apply_i32, int32_t, T)
INTEGERS(apply_i64, int64_t, T)
INTEGERS(apply_u8, uint8_t, T)
INTEGERS(apply_u16, uint16_t, T)
INTEGERS(apply_u32, uint32_t, T)
INTEGERS(apply_u64, uint64_t, T)
INTEGERS(apply_bool, uint8_t, bool)

void lad_cpu_apply(const lad_cpu_span *span)
{
    static void (*const apply[])(const lad_cpu_span *) = {
        LAD_CPU_BY_DTYPE(apply), [LAD_I8] = apply_i8,    [LAD_I16] = apply_i16, [LAD_I32] = apply_i32,
        [LAD_I64] = apply_i64,   [LAD_U8] = apply_u8,    [LAD_U16] = apply_u16, [LAD_U32] = apply_u32,
        [LAD_U64] = apply_u64,   [LAD_BOOL] = apply_bool};
    if (span->function == LAD_FN_CAST)
        lad_cpu_cast(span);
    else if (span->function == LAD_FN_WHERE)
        where(span);
    else
        apply[span->dtype](span);
}
