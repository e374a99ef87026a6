/* FUNCTION, which makes a row of the op table from one of functions.h, in the words of table.c. */
/* clang-format off */
#define OF_1(result) IN(TENSOR(x, NUMBER)), OUT(TENSOR(y, .dtype = (result))), .examples = "[...,m,n]"
#define OF_2(result) IN(TENSOR(x, NUMBER), TENSOR(y, NUMBER)), OUT(TENSOR(z, .dtype = (result))), \
                     .examples = "[...,m,n] [n]; [...,m,n] 2"
#define FLOPS_CHEAP(result) ((result) == LAD_AS_DATA ? 10 : (result) == LAD_AS_BOOL ? 20 : 30)
#define FLOPS_DIVIDES(result) 10
#define FLOPS_ROOTS FLOPS_CALLS
#define FLOPS_CALLS(result) LAD_FLOPS_PER_CALL_OF_LIBM
#define FUNCTION(op, id, arity, result, effort, text, ...)                                                 \
    {.name = #op, .summary = (text), OF_##arity(LAD_AS_##result), NO_OPTIONS, .function = LAD_FN_##id,     \
     SHAPED(BROADCAST, LAD_FUNCTION_DTYPES(LAD_AS_##result, __VA_ARGS__)), STRIDED,                        \
     .flops = FLOPS_##effort(LAD_AS_##result)},
/* clang-format on */
