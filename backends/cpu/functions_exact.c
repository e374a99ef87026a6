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

LAD_CPU_CLONED static void loops_bool(const lad_cpu_span *span)
{
    typedef uint8_t T;
    APPLY(BOOL_CASE)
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
    lad_cpu_in_runs(loops[span->dtype][is_shared[span->function]], span);
}
