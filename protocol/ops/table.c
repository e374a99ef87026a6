#include "protocol/ops/rules.h"

/* The vocabulary of rows.inc. */
#define O(id) &lad_option_table[LAD_OPT_##id]
#define OPTIONS(...) .options = ((const lad_option *const[]){__VA_ARGS__, NULL})
#define NO_OPTIONS .options = ((const lad_option *const[]){NULL})
#define RECEIPTS O(VERIFY), O(CONDITION)
#define INPUTS(least, most, ...) .min_inputs = (least), .max_inputs = (most), .inputs = {__VA_ARGS__}
#define FAMILY(id) .family = LAD_FAMILY_##id
#define ITERATIVE .iterative = true, .failure = LAD_NO_CONVERGENCE
#define OF_MATRIX INPUTS(1, 1, "a"), .data_inputs = 1, .dtypes = LAD_DTYPES_LAPACK, .batched = true
#define OF_SYSTEM(a) INPUTS(2, 2, a, "b"), .data_inputs = 3, .dtypes = LAD_DTYPES_LAPACK, .batched = true
#define OF_TENSOR(set) INPUTS(1, 1, "x"), .data_inputs = 1, .outputs = {"y"}, .dtypes = LAD_DTYPES_##set
#define OF_NOTHING(set) .outputs = {"x"}, .dtypes = LAD_DTYPES_##set
#define UNARY(kind) OF_TENSOR(LAPACK), .number_inputs = 1, NO_OPTIONS, .rule = lad_rule_##kind
#define BINARY(set, kind)                                                                       \
    INPUTS(2, 2, "x", "y"), .data_inputs = 3, .number_inputs = 3, .outputs = {"z"}, NO_OPTIONS, \
                            .dtypes = LAD_DTYPES_##set, .rule = lad_rule_##kind

#define LAD_OP(op, text, ...) {.name = #op, .summary = (text), __VA_ARGS__},
const lad_op lad_ops[] = {
#include "protocol/ops/rows.inc"
};
const size_t lad_op_count = LAD_COUNT_OF(lad_ops);

const lad_op *lad_op_find(lad_text name)
{
    for (size_t i = 0; name.size > 0 && i < lad_op_count; i++)
        if (name.data[0] == lad_ops[i].name[0] && lad_text_is(name, lad_ops[i].name))
            return &lad_ops[i];
    return NULL;
}

int lad_op_output_count(const lad_op *op, const lad_options *options)
{
    if (!options->vectors || options->mode == LAD_MODE_R)
        return 1;
    int count = 1;
    while (count < LAD_MAX_OUTPUTS && op->outputs[count])
        count++;
    return count;
}

lad_status lad_op_check_input_count(const lad_op *op, size_t count, lad_error *err)
{
    if (count >= (size_t)op->min_inputs && count <= (size_t)op->max_inputs)
        return LAD_OK;
    if (op->min_inputs != op->max_inputs)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s takes %d to %d inputs, not %zu", op->name,
                        op->min_inputs, op->max_inputs, count);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s takes %d input%s, not %zu", op->name, op->min_inputs,
                    op->min_inputs == 1 ? "" : "s", count);
}
