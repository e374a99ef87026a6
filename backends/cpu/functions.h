/* How the rows of protocol/ops/functions.h become loops over packed elements. */
#ifndef LAD_BACKENDS_CPU_FUNCTIONS_H
#define LAD_BACKENDS_CPU_FUNCTIONS_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/phase.h"

/* The loops take only whole runs of this many elements, and so have no scalar remainder, whose last bit might
 * differ. A result then does not depend on its position, and a function of a symmetric matrix is symmetric.
 */
#define LAD_CPU_RUN 32
/* The elements of a block, for work that takes several passes. */
#define LAD_CPU_BLOCK 256

typedef void lad_cpu_loops(const lad_cpu_span *span);

/* lad_cpu_apply for f32 and f64; for c128, and c64 unless the function is costly; and for integers and bool.
 */
lad_cpu_loops lad_cpu_apply_real, lad_cpu_apply_complex, lad_cpu_apply_exact;
/* The part of the first for the transcendental functions. */
lad_cpu_loops lad_cpu_apply_costly;

/* The quick forms of c128's costly functions, which give NaN for any element that needs the care of the row's
 * own formula. They take the whole runs of at most a block, and not in place. */
bool lad_cpu_has_quick_form(lad_function function);
lad_cpu_loops lad_cpu_quick_loops;

static inline void lad_cpu_apply_to_doubles(lad_function function, int64_t count, double *out,
                                            const double *x, const double *y)
{
    lad_cpu_apply_real(&(lad_cpu_span){function, LAD_F64, LAD_F64, count, out, {x, y}});
}

/* Whether a span's second input has the same bits throughout, as a bare number does. Not for c128. */
bool lad_cpu_has_one_y(const lad_cpu_span *span);
/* Gives `loops` a span's whole runs, and then one more for the rest of it. */
void lad_cpu_in_runs(lad_cpu_loops *loops, const lad_cpu_span *span);
/* Gives `loops` a span `block` elements at a time. */
void lad_cpu_in_blocks(lad_cpu_loops *loops, const lad_cpu_span *span, int64_t block);

static inline bool lad_cpu_takes_remainder(lad_function function)
{
    return function == LAD_FN_FLOOR_DIVIDE || function == LAD_FN_REMAINDER || function == LAD_FN_FMOD;
}

/* Within about an ulp, without a branch, and without overflow or underflow on the way. */
LAD_CPU_INLINE double lad_cpu_hypot(double x, double y, bool are_floats)
{
    const double a = fabs(x), b = fabs(y), larger = are_floats ? 1 : a > b ? a : b;
    const double scale = larger > 0x1p500 ? 0x1p-600 : larger < 0x1p-500 ? 0x1p600 : 1;
    const double back = larger > 0x1p500 ? 0x1p600 : larger < 0x1p-500 ? 0x1p-600 : 1;
    const double length = sqrt(a * scale * (a * scale) + b * scale * (b * scale)) * back;
    return ((a == INFINITY) | (b == INFINITY)) ? INFINITY : length;
}

/* The words of the formulas. MATH and TYPED are each_dtype.inc's. */
#define CMATH(f) MATH(c##f)
#define HYPOT(x, y) ((R)lad_cpu_hypot(x, y, sizeof(R) == 4))
#define RE(z) __real__(z)
#define IM(z) __imag__(z)
#define PAIR(a, b) LAD_CPU_COMPLEX(a, b)
#define OWN(f) TYPED(f)
#define FORMULA LAD_CPU_INLINE

/* A function's case in a switch over elements of type T, whose parts have type R. It is empty unless
 * `wanted`.
 */
#define RESULT_DATA T
#define RESULT_REAL R
#define RESULT_COMPLEX R _Complex
#define RESULT_BOOL uint8_t
/* NOLINTBEGIN(bugprone-macro-parentheses): `result` and `meant` name types */
#define CASE(id, inputs, result, wanted, loop)                                                         \
    case LAD_FN_##id:                                                                                  \
        if (wanted) {                                                                                  \
            __attribute__((unused)) const T *const xs = span->in[0], *const ys = span->in[(inputs)-1]; \
            __attribute__((unused)) result *const out = span->out;                                     \
            loop                                                                                       \
        }                                                                                              \
        break;
/* The formula sees elements converted to `meant`. */
#define LOOP(formula, meant)                                      \
    LAD_CPU_SIMD                                                  \
    for (int64_t i = 0; i < count; i++) {                         \
        __attribute__((unused)) const meant x = xs[i], y = ys[i]; \
        out[i] = (formula);                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define LOOP_SAME memmove(out, xs, (size_t)count * sizeof *xs);
#define LOOP_NONE
#define APPLY(each_case)                              \
    const int64_t count = span->count & -LAD_CPU_RUN; \
    switch (span->function) {                         \
        LAD_FUNCTION_LIST(each_case)                  \
    LAD_CASES_WITHOUT_FORMULA:                        \
        break;                                        \
    }

#endif
