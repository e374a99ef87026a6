/* MAP's functions of complex numbers. The costly ones are computed in c128. The most used of those have a
 * quick form in vectors, which gives NaN for any element that needs the care of the row's own formula. */
#include "backends/cpu/functions.h"

#define FOR_CHEAP(...) __VA_ARGS__
#define FOR_DIVIDES(...)
#define FOR_ROOTS(...)
#define FOR_CALLS(...)
#define LOOP_COMPLEX(formula) LOOP(formula, T)
#define IS_PRODUCT(function) ((function) == LAD_FN_MULTIPLY || (function) == LAD_FN_SQUARE)
#define CHEAP_CASE(name, id, inputs, result, effort, summary, real, cplx, ...) \
    CASE(id, inputs, RESULT_##result, IS_PRODUCT(LAD_FN_##id) == products, FOR_##effort(LOOP_##cplx))

#define TEMPLATE "backends/cpu/functions_complex.inc"
#include "backends/cpu/each_dtype.inc"

#define T double _Complex
#define R double
#define MATH(name) name
#define TYPED(name) name##_z
#define phase_z lad_cpu_phase
#include "backends/formulas/complex.inc"

#define GIVE_COMPLEX(formula) return (formula)
#define GIVE_SAME return x
#define GIVE_NONE break
#define COSTLY_CASE(name, id, inputs, result, effort, summary, real, cplx, ...) \
    case LAD_FN_##id:                                                           \
        if (LAD_IS_COSTLY(LAD_EFFORT_##effort, true))                           \
            GIVE_##cplx;                                                        \
        break;

static T careful(lad_function function, T x, T y)
{
    switch (function) {
        LAD_FUNCTION_LIST(COSTLY_CASE) /* NOLINT(bugprone-branch-clone): empty for the cheap ones */
    LAD_CASES_WITHOUT_FORMULA:
        break;
    }
    return x;
}

/* Whether squares and products of such numbers stay well inside the range. */
LAD_CPU_INLINE bool is_moderate(double a, double b)
{
    const double size = fabs(a) + fabs(b);
    return (size > 0x1p-500) & (size < 0x1p500);
}

/* Smith's method for (a + ib) / (c + id). */
LAD_CPU_INLINE void put_quotient(double *out, double a, double b, double c, double d)
{
    const bool turns = fabs(c) < fabs(d);
    const bool can_divide = is_moderate(c, d),
               is_safe = can_divide & (is_moderate(a, b) | (fabs(a) + fabs(b) == 0));
    const double larger = turns ? d : c, smaller = turns ? c : d, ratio = smaller / larger;
    const double divisor = is_safe ? larger + smaller * ratio : NAN;
    const double p = turns ? ratio : 1, q = turns ? 1 : ratio;
    out[0] = (a * p + b * q) / divisor;
    out[1] = (b * p - a * q) / divisor;
}

LAD_CPU_INLINE void put_root(double *out, double a, double b)
{
    const double root = is_moderate(a, b) ? sqrt((fabs(a) + sqrt(a * a + b * b)) / 2) : NAN;
    const double other = fabs(b) / (2 * root);
    out[0] = a < 0 ? other : root;
    out[1] = copysign(a < 0 ? root : other, b);
}

/* A loop over the parts a and b of x's elements. */
#define EACH(...)                                                            \
    LAD_CPU_SIMD                                                             \
    for (int64_t i = 0; i < count; i++) {                                    \
        __attribute__((unused)) const double a = x[2 * i], b = x[2 * i + 1]; \
        __VA_ARGS__;                                                         \
    }

/* The circular and hyperbolic functions, which are each other's with the parts exchanged. */
LAD_CPU_INLINE void put_waves(lad_function function, int64_t count, double *out, const double *x)
{
    _Alignas(64) double sines[LAD_CPU_BLOCK], cosines[LAD_CPU_BLOCK], odd[LAD_CPU_BLOCK];
    const bool is_circular = function == LAD_FN_SIN || function == LAD_FN_COS || function == LAD_FN_TAN;
    /* Squares stay in range, and so does a tangent's smaller part. */
    EACH(const double growing = is_circular ? b : a; odd[i] = fabs(growing) < 300 ? growing : NAN;
         sines[i] = is_circular ? a : b)
    lad_cpu_apply_to_doubles(LAD_FN_SINH, count, odd, odd, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_COS, count, cosines, sines, NULL);
    lad_cpu_apply_to_doubles(LAD_FN_SIN, count, sines, sines, NULL);
#define PUT(first, second, exchanges)                                              \
    EACH(const double even = sqrt(1 + odd[i] * odd[i]), p = (first), q = (second); \
         out[2 * i] = (exchanges) ? q : p; out[2 * i + 1] = (exchanges) ? p : q)
#define DIVISOR (odd[i] * odd[i] + cosines[i] * cosines[i])
    if (function == LAD_FN_SIN || function == LAD_FN_SINH) {
        PUT(odd[i] * cosines[i], even * sines[i], is_circular)
    } else if (function == LAD_FN_COS || function == LAD_FN_COSH) {
        PUT(even * cosines[i], odd[i] * sines[i] * (is_circular ? -1 : 1), false)
    } else {
        PUT(odd[i] * even / DIVISOR, sines[i] * cosines[i] / DIVISOR, is_circular)
    }
}

/* At most a block, and not in place. */
LAD_CPU_CLONED_WIDE static void quick_loops(const lad_cpu_span *span)
{
    const int64_t count = span->count & -LAD_CPU_RUN;
    const double *x = span->in[0], *y = span->in[1];
    double *out = span->out, p[LAD_CPU_BLOCK], q[LAD_CPU_BLOCK], r[LAD_CPU_BLOCK], s[LAD_CPU_BLOCK];
    if (count <= 0)
        return;
    switch (span->function) {
    case LAD_FN_DIVIDE:
        EACH(put_quotient(out + 2 * i, a, b, y[2 * i], y[2 * i + 1]))
        break;
    case LAD_FN_RECIPROCAL:
        EACH(put_quotient(out + 2 * i, 1, 0, a, b))
        break;
    case LAD_FN_SQRT:
        EACH(put_root(out + 2 * i, a, b))
        break;
    case LAD_FN_EXP:
        EACH(p[i] = fabs(a) < 700 ? a : NAN; q[i] = b)
        lad_cpu_apply_to_doubles(LAD_FN_EXP, count, p, p, NULL);
        lad_cpu_apply_to_doubles(LAD_FN_COS, count, r, q, NULL);
        lad_cpu_apply_to_doubles(LAD_FN_SIN, count, s, q, NULL);
        EACH(out[2 * i] = p[i] * r[i]; out[2 * i + 1] = p[i] * s[i])
        break;
    case LAD_FN_SIN:
    case LAD_FN_COS:
    case LAD_FN_TAN:
    case LAD_FN_SINH:
    case LAD_FN_COSH:
    case LAD_FN_TANH:
        put_waves(span->function, count, out, x);
        break;
    default: /* LOG. Near the unit circle, the squared modulus would round the real part away. */
        EACH(p[i] = a; q[i] = b; r[i] = is_moderate(a, b) ? a * a + b * b : NAN;
             const double larger = fabs(a) > fabs(b) ? fabs(a) : fabs(b), other = fabs(a) > fabs(b) ? b : a;
             s[i] = fabs(r[i] - 1) < 0.5 ? (larger - 1) * (larger + 1) + other * other : 1)
        lad_cpu_apply_to_doubles(LAD_FN_ATAN2, count, q, q, p);
        lad_cpu_apply_to_doubles(LAD_FN_LOG, count, r, r, NULL);
        lad_cpu_apply_to_doubles(LAD_FN_LOG1P, count, p, s, NULL);
        EACH(const double far = r[i], near = p[i]; out[2 * i] = (s[i] == 1 ? far : near) / 2;
             out[2 * i + 1] = q[i])
    }
}

LAD_CPU_CLONED_WIDE static bool has_nan(const double *parts, int64_t count)
{
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found |= isnan(parts[i]) ? -1 : 0;
    return found != 0;
}

static void costly_block(const lad_cpu_span *span)
{
    const lad_function function = span->function;
    static const bool quick_forms[LAD_FN_COUNT] = {
        [LAD_FN_DIVIDE] = true, [LAD_FN_RECIPROCAL] = true, [LAD_FN_SQRT] = true, [LAD_FN_EXP] = true,
        [LAD_FN_LOG] = true,    [LAD_FN_SIN] = true,        [LAD_FN_COS] = true,  [LAD_FN_TAN] = true,
        [LAD_FN_SINH] = true,   [LAD_FN_COSH] = true,       [LAD_FN_TANH] = true};
    const bool has_quick_form = quick_forms[function];
    const int64_t count = span->count;
    const T *x = span->in[0], *y = span->in[lad_function_facts_of(function).inputs - 1];
    _Alignas(64) T results[LAD_CPU_BLOCK];
    if (has_quick_form)
        lad_cpu_in_runs(quick_loops, &(lad_cpu_span){function, LAD_C128, LAD_C128, count, results, {x, y}});
    if (!has_quick_form || has_nan((const double *)results, 2 * count))
        for (int64_t i = 0; i < count; i++)
            if (!has_quick_form || LAD_HAS_NAN(results[i]))
                results[i] = careful(function, x[i], y[i]);
    memcpy(span->out, results, (size_t)count * sizeof *results);
}

void lad_cpu_apply_complex(const lad_cpu_span *span)
{
    if (LAD_IS_COSTLY(lad_function_facts_of(span->function).effort, true))
        lad_cpu_in_blocks(costly_block, span, LAD_CPU_BLOCK);
    else if (IS_PRODUCT(span->function))
        lad_cpu_in_runs(span->dtype == LAD_C64 ? product_loops_c : product_loops_z, span);
    else
        lad_cpu_in_runs(span->dtype == LAD_C64 ? loops_c : loops_z, span);
}
