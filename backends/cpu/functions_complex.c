/* MAP's functions of complex numbers. The costly ones are computed in c128, by a quick form where there is
 * one. */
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
    const bool has_quick_form = lad_cpu_has_quick_form(function);
    const int64_t count = span->count;
    const T *x = span->in[0], *y = span->in[lad_function_facts_of(function).inputs - 1];
    _Alignas(64) T results[LAD_CPU_BLOCK];
    if (has_quick_form)
        lad_cpu_in_runs(lad_cpu_quick_loops,
                        &(lad_cpu_span){function, LAD_C128, LAD_C128, count, results, {x, y}});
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
