/* MAP's functions of integers and of bool. */
#include "backends/cpu/functions.h"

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

void lad_cpu_apply_exact(const lad_cpu_span *span)
{
    static const bool is_shared[LAD_FN_COUNT] = {LAD_FUNCTION_LIST(SHARING)};
    static lad_cpu_loops *const loops[][2] = {
        [LAD_I8] = {loops_i8, loops_u8},      [LAD_U8] = {loops_u8, loops_u8},
        [LAD_I16] = {loops_i16, loops_u16},   [LAD_U16] = {loops_u16, loops_u16},
        [LAD_I32] = {loops_i32, loops_u32},   [LAD_U32] = {loops_u32, loops_u32},
        [LAD_I64] = {loops_i64, loops_u64},   [LAD_U64] = {loops_u64, loops_u64},
        [LAD_BOOL] = {loops_bool, loops_bool}};
    if (span->dtype == LAD_I64 && lad_cpu_takes_remainder(span->function))
        lad_cpu_in_blocks(divide_block, span, LAD_CPU_BLOCK);
    else
        lad_cpu_in_runs(loops[span->dtype][is_shared[span->function]], span);
}
