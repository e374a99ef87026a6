/* FUNCTION, which makes a row of the op table from one of functions.h, in the words of table.c. */
/* clang-format off */
#define OF_1(result) IN(TENSOR(x, NUMBER)), OUT(TENSOR(y, .dtype = (result)))
#define OF_2(result) IN(TENSOR(x, NUMBER), TENSOR(y, NUMBER)), OUT(TENSOR(z, .dtype = (result)))
#define EXAMPLES_1(dtype, number) dtype "[...,m,n]"
#define EXAMPLES_2(dtype, number) dtype "[...,m,n] " dtype "[n]; " dtype "[...,m,n] " number
#define EXAMPLES(arity, real, cplx, integer, boolean)                                                      \
    (LAD_GIVEN_##real ? EXAMPLES_##arity("", "2") :                                                        \
     LAD_GIVEN_##integer ? EXAMPLES_##arity("i64", "2") : EXAMPLES_##arity("bool", "true"))
#define FLOPS_CHEAP(result) ((result) == LAD_AS_DATA ? 10 : (result) == LAD_AS_BOOL ? 20 : 30)
#define FLOPS_DIVIDES(result) 10
#define FLOPS_ROOTS FLOPS_CALLS
#define FLOPS_CALLS(result) LAD_FLOPS_PER_CALL_OF_LIBM
#define FUNCTION(op, id, arity, result, effort, text, ...)                                                 \
    {.name = #op, .summary = (text), OF_##arity(LAD_AS_##result), NO_OPTIONS, .function = LAD_FN_##id,     \
     SHAPED(BROADCAST, LAD_FUNCTION_DTYPES(LAD_AS_##result, __VA_ARGS__)), STRIDED,                        \
     .flops = FLOPS_##effort(LAD_AS_##result), .examples = EXAMPLES(arity, __VA_ARGS__)},
/* clang-format on */
