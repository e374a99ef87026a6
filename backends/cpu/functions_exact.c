/* MAP's functions of integers and of bool. */
#include "backends/cpu/elementary.h"

#define MOST_DIVIDED (INT64_C(1) << 49)

/* No integer is the part of a complex number. */
#define R T
#undef RESULT_COMPLEX
#define RESULT_COMPLEX void

/* A signed dtype has only the loops that mind its sign, and goes to the unsigned one for the others. */
#define LOOP_INTEGER(formula) LOOP(formula, T)
#define LOOP_BITS(formula) LOOP(formula, U)
#define IS_SHARED_INTEGER(formula) false
#define IS_SHARED_BITS(formula) true
#define IS_SHARED_SAME true
#define IS_SHARED_NONE true
#define INTEGER_CASE(name, id, inputs, result, effort, summary, real, cplx, integer, boolean) \
    CASE(id, inputs, RESULT_##result, (T)-1 > 0 || !IS_SHARED_##integer, LOOP_##integer)
#define SHARING(name, id, inputs, result, effort, summary, real, cplx, integer, boolean) \
    [LAD_FN_##id] = IS_SHARED_##integer,

#define U uint32_t
#define T int8_t
#define TYPED(name) name##_i8
#include "backends/cpu/functions_exact.inc"
#define T uint8_t
#define TYPED(name) name##_u8
#include "backends/cpu/functions_exact.inc"
#define T int16_t
#define TYPED(name) name##_i16
#include "backends/cpu/functions_exact.inc"
#define T uint16_t
#define TYPED(name) name##_u16
#include "backends/cpu/functions_exact.inc"
#define T int32_t
#define TYPED(name) name##_i32
#include "backends/cpu/functions_exact.inc"
#define T uint32_t
#define TYPED(name) name##_u32
#include "backends/cpu/functions_exact.inc"
#undef U
#define U uint64_t
#define T int64_t
#define TYPED(name) name##_i64
#include "backends/cpu/functions_exact.inc"
#define T uint64_t
#define TYPED(name) name##_u64
#include "backends/cpu/functions_exact.inc"

/* Any byte but 0 is true. */
#define LOOP_BOOL(formula) LOOP(formula, bool)
#define BOOL_CASE(name, id, inputs, result, effort, summary, real, cplx, integer, boolean) \
    CASE(id, inputs, T, true, LOOP_##boolean)

LAD_CPU_CLONED_WIDE static void loops_bool(const lad_cpu_span *span)
{
    typedef uint8_t T;
    APPLY(BOOL_CASE)
}

/* Divides a block of i64. Only narrower division vectorises, and most blocks are of small numbers. */
LAD_CPU_CLONED_WIDE static void divide_block(const lad_cpu_span *span)
{
    const int64_t count = span->count, *x = span->in[0], *y = span->in[1];
    int32_t small_x[LAD_CPU_BLOCK], small_y[LAD_CPU_BLOCK];
    uint64_t sizes = 0;
    for (int64_t i = 0; i < count; i++) {
        sizes |= ((uint64_t)x[i] + (1U << 30)) | ((uint64_t)y[i] + (1U << 30));
        small_x[i] = (int32_t)x[i];
        small_y[i] = (int32_t)y[i];
    }
    if (sizes >> 31) {
        lad_cpu_in_runs(loops_i64, span);
        return;
    }
    lad_cpu_in_runs(loops_i32,
                    &(lad_cpu_span){span->function, LAD_I32, LAD_I32, count, small_x, {small_x, small_y}});
    lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST, LAD_I32, LAD_I64, count, span->out, {small_x}});
}

/* Floor division of i32 or i64 by one positive number, as the whole number nearest to (x - (y - 1) / 2) / y.
 * That is 1 / 2y from a tie at least, which is more than a product with 1 / y can be wrong. False, with
 * nothing done, for other operands. */
LAD_CPU_CLONED_WIDE static bool divide_by_one_number(const lad_cpu_span *span)
{
    const int64_t count = span->count, divisor = span->dtype == LAD_I32 ? *(const int32_t *)span->in[1]
                                                                        : *(const int64_t *)span->in[1];
    if (divisor <= 0 || divisor > MOST_DIVIDED || !lad_cpu_has_one_y(span))
        return false;
    uint64_t sizes = 0;
    for (int64_t i = 0; i < (span->dtype == LAD_I64 ? count : 0); i++)
        sizes |= ((const uint64_t *)span->in[0])[i] + MOST_DIVIDED;
    if (sizes >= 2 * MOST_DIVIDED)
        return false;
    const void *const in = span->in[0];
    void *const out = span->out;
    const double inverse = 1 / (double)divisor, shift = (1 - (double)divisor) / 2;
    const bool gives_rest = span->function == LAD_FN_REMAINDER;
    /* A whole number is in the low bits of its sum with this one. */
    const pun_d whole = {0x1.8p52};
#define DIVIDE(type, word, as_double)                                                          \
    LAD_CPU_SIMD                                                                               \
    for (int64_t i = 0; i < count; i++) {                                                      \
        const type x = ((const type *)in)[i];                                                  \
        const word quotient =                                                                  \
            (word)((pun_d){((as_double) + shift) * inverse + whole.number}.bits - whole.bits); \
        ((word *)out)[i] = gives_rest ? (word)x - quotient * (word)divisor : quotient;         \
    }
    if (span->dtype == LAD_I32) {
        DIVIDE(int32_t, uint32_t, x)
    } else {
        DIVIDE(int64_t, uint64_t, (pun_d){.bits = whole.bits + (uint64_t)x}.number - whole.number)
    }
    return true;
}

void lad_cpu_apply_exact(const lad_cpu_span *span)
{
    static const bool is_shared[LAD_FN_COUNT] = {LAD_FUNCTION_LIST(SHARING)};
    static lad_cpu_loops *const loops[][2] = {
        [LAD_I8] = {loops_i8, loops_u8},      [LAD_U8] = {loops_u8, loops_u8},
        [LAD_I16] = {loops_i16, loops_u16},   [LAD_U16] = {loops_u16, loops_u16},
        [LAD_I32] = {loops_i32, loops_u32},   [LAD_U32] = {loops_u32, loops_u32},
        [LAD_I64] = {loops_i64, loops_u64},   [LAD_U64] = {loops_u64, loops_u64},
        [LAD_BOOL] = {loops_bool, loops_bool}};
    const bool floors = span->function == LAD_FN_FLOOR_DIVIDE || span->function == LAD_FN_REMAINDER;
    if (floors && lad_dtype_in(span->dtype, LAD_DTYPES_INDEX) && divide_by_one_number(span))
        return;
    if (span->dtype == LAD_I64 && lad_cpu_takes_remainder(span->function))
        lad_cpu_in_blocks(divide_block, span, LAD_CPU_BLOCK);
    else
        lad_cpu_in_runs(loops[span->dtype][is_shared[span->function]], span);
}
