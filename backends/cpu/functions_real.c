/* MAP's functions of f32 and f64 that are exact or nearly so. No product is fused with a sum here. */
#include "backends/cpu/elementary.h"

/* fmod where the quotient is below 2^26 and nothing is near the ends of the range; otherwise NaN. Each
 * product is exact, as its factors are short, and so is each difference. */
LAD_CPU_INLINE double quick_fmod(double x, double y)
{
    const double a = fabs(x), b = fabs(y), quotient = trunc(a / b);
    const double spread = b * (0x1p27 + 1), high = spread - (spread - b), low = b - high;
    const double rest = a - quotient * high - quotient * low;
    const bool is_exact = (quotient < 0x1p26) & (b > 0x1p-900) & (b < 0x1p900);
    return is_exact ? copysign(rest < 0 ? rest + b : rest, x) : NAN;
}

/* fmod in a few divisions, where the library's may take a step for each of 2,000 bits of the quotient. */
static double long_fmod(double x, double y)
{
    __extension__ typedef unsigned __int128 wide;
    if (!(isfinite(x) && fabs(x) >= fabs(y) && y != 0))
        return fmod(x, y);
    int x_exponent, y_exponent, squarings = 0;
    const uint64_t a = (uint64_t)(frexp(fabs(x), &x_exponent) * 0x1p53),
                   b = (uint64_t)(frexp(fabs(y), &y_exponent) * 0x1p53);
    const int distance = x_exponent - y_exponent;
    while (distance >> squarings >= 64)
        squarings++;
    wide power = UINT64_C(1) << (distance >> squarings); /* in the end, 2^distance modulo b */
    while (squarings-- > 0)
        power = (power * power << (distance >> squarings & 1)) % b;
    return copysign(ldexp((double)(uint64_t)(a * power % b), y_exponent - 53), x);
}

#define PLAIN_CASE(name, id, inputs, result, effort, summary, real, ...) \
    CASE(id, inputs, RESULT_##result,                                    \
         !LAD_IS_COSTLY(LAD_EFFORT_##effort, false) || lad_cpu_takes_remainder(LAD_FN_##id), LOOP_##real)

#define TEMPLATE "backends/cpu/functions_real.inc"
#include "backends/cpu/each_dtype.inc"

void lad_cpu_apply_real(const lad_cpu_span *span)
{
    const bool is_single = span->dtype == LAD_F32;
    if (!LAD_IS_COSTLY(lad_function_facts_of(span->function).effort, false))
        lad_cpu_in_runs(is_single ? plain_loops_s : plain_loops_d, span);
    else if (lad_cpu_takes_remainder(span->function))
        lad_cpu_in_blocks(is_single ? divide_block_s : divide_block_d, span, LAD_CPU_BLOCK);
    else
        lad_cpu_apply_costly(span);
}
