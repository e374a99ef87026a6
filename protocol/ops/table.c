#include "protocol/ops/table.h"

#include "protocol/ops/rules.h"

#include <stdatomic.h>

/* The vocabulary of rows.inc. First the operands, each of which may be followed by more of its fields. */
#define m LAD_DIM_M
#define n LAD_DIM_N
#define k LAD_DIM_K
#define r LAD_DIM_R
/* clang-format off */
#define TENSOR(label, ...) {.name = #label, __VA_ARGS__}
#define SCALAR(label, ...) {.name = #label, __VA_ARGS__}
#define VECTOR(label, length, ...) {.name = #label, .rank = 1, .dims = {length}, __VA_ARGS__}
#define MATRIX(label, rows, columns, ...) {.name = #label, .rank = 2, .dims = {rows, columns}, __VA_ARGS__}
#define SIDES(rows, ...) MATRIX(b, rows, k, .optional = k, __VA_ARGS__)
#define AS(rule) .dtype = LAD_AS_##rule
#define NUMBER .may_be_number = true
#define COL .layout = LAD_COL_MAJOR

#define COUNT(...) (int)LAD_COUNT_OF(((lad_op_operand[]){__VA_ARGS__}))
#define AT_MOST(most, count) ((count) * (int)sizeof(char[(count) <= (most) ? 1 : -1]))
#define SOME_OF(least, most, ...) .inputs = {__VA_ARGS__}, .min_inputs = (least), .max_inputs = (most), \
                                  .named_inputs = AT_MOST(LAD_MAX_NAMED_INPUTS, COUNT(__VA_ARGS__))
#define IN(...) SOME_OF(COUNT(__VA_ARGS__), COUNT(__VA_ARGS__), __VA_ARGS__)
#define FORM(row, chosen, ...) {row, chosen, AT_MOST(LAD_MAX_OUTPUTS, COUNT(__VA_ARGS__)), {__VA_ARGS__}}
#define WHEN(id, chosen, ...) FORM(O(id), chosen, __VA_ARGS__)
#define ELSE(...) FORM(NULL, 0, __VA_ARGS__)
#define FORMS(...) .forms = ((const lad_op_form[]){__VA_ARGS__})
#define OUT(...) FORMS(ELSE(__VA_ARGS__))

#define O(id) &lad_option_table[LAD_OPT_##id]
#define OPTIONS(...) .options = ((const lad_option *const[]){__VA_ARGS__, NULL})
#define NO_OPTIONS .options = ((const lad_option *const[]){NULL})
#define RECEIPTS O(VERIFY), O(CONDITION)
#define ITERATIVE .iterative = true, .failure = LAD_NO_CONVERGENCE
#define SHAPED(by, set) .shaping = LAD_SHAPED_BY_##by, .dtypes = (set)
#define BATCHED(set, kind) SHAPED(SIGNATURE, set), .batched = true, .family = LAD_FAMILY_##kind
#define LAPACK LAD_DTYPES_LAPACK
#define ANY LAD_DTYPES_ALL
#define STRIDED .strided = true
#define REDUCING(id, cost, ...)                                                                    \
    SHAPED(REDUCTION, LAD_REDUCTION_DTYPES(id)), STRIDED, IN(TENSOR(x)),                           \
    OUT(TENSOR(y, .dtype = LAD_REDUCTION_RESULT(id))),                                             \
    OPTIONS(__VA_ARGS__), .flops = (cost), .reduction = (id),                                      \
    .examples = "[...,m,n]; [...,m,n] axis=-2; [...,m,n] axis=[0,-1]"
#define REDUCTION(id, cost) REDUCING(LAD_REDUCE_##id, cost, O(AXES), O(KEEPDIMS))
#define SPREAD(id) REDUCING(LAD_REDUCE_##id, 12, O(AXES), O(KEEPDIMS), O(CORRECTION)), \
    .rule = lad_rule_spread
#define SOFTMAX                                                                                    \
    SHAPED(RULE, LAPACK), STRIDED, IN(TENSOR(x)), OUT(TENSOR(y)), OPTIONS(O(AXES)),                \
    .rule = lad_rule_softmax, .examples = "[...,m,n]; [...,m,n] axis=-1"
#define SCAN(id, set, ...)                                                                         \
    SHAPED(RULE, set), STRIDED, IN(TENSOR(x)), OUT(TENSOR(y)), OPTIONS(__VA_ARGS__),               \
    .reduction = LAD_REDUCE_##id, .rule = lad_rule_scan, .examples = "[...,m,n]; [m,n] axis=0"
#define SORTING(result, option)                                                                    \
    SHAPED(RULE, ANY), STRIDED, IN(TENSOR(x)), OUT(TENSOR(y, AS(result))),                         \
    OPTIONS(O(ALONG), O(option)), .rule = lad_rule_sort
/* clang-format on */
#include "protocol/ops/function_rows.inc"

#define LAD_OP(op, text, ...) {.name = #op, .summary = (text), __VA_ARGS__},
const lad_op lad_ops[] = {
#include "protocol/ops/rows.inc"
    LAD_OP_FUNCTION_LIST(FUNCTION)};
const size_t lad_op_count = LAD_COUNT_OF(lad_ops);

const lad_op *lad_op_find(lad_text name)
{
    /* The row last found for each hash, so that the usual search does not grow with the table. */
    static const lad_op *_Atomic recent[512];
    if (name.size == 0)
        return NULL;
    const unsigned char *letters = (const unsigned char *)name.data;
    const size_t hash =
        letters[0] * 67U + letters[name.size / 2] * 29U + letters[name.size - 1] * 7U + name.size;
    const lad_op *op = atomic_load_explicit(&recent[hash % LAD_COUNT_OF(recent)], memory_order_relaxed);
    if (op && lad_text_is(name, op->name))
        return op;
    for (op = lad_ops; op < lad_ops + lad_op_count; op++) {
        if (lad_text_is(name, op->name)) {
            atomic_store_explicit(&recent[hash % LAD_COUNT_OF(recent)], op, memory_order_relaxed);
            return op;
        }
    }
    return NULL;
}
