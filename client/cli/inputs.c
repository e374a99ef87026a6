#include "client/cli/inputs.h"

#include "client/cli/input_file.h"
#include "client/cli/op_flags.h"
#include "client/cli/promote.h"
#include "client/cli/spelling.h"
#include "client/formats/numerals.h"

#include <stdlib.h>

/* Only NumPy's files have vectors and scalars. These inputs need them. */
static const struct {
    const char *name;
    int rank;
} flat_inputs[] = {{"pivots", 1}, {"values", 1}, {"d", 1}, {"default", 0}};

static bool is_data(const lad_op *op, int operand)
{
    return lad_op_input(op, operand)->dtype == LAD_AS_DATA;
}

static lad_status classify(cli_invocation *call, int operand, cli_input *input)
{
    input->operand = call->operands[operand];
    const lad_numeral numeral = lad_numeral_parse(lad_text_of(input->operand), 0, &input->number);
    if (numeral == LAD_NUMERAL_INVALID) {
        input->kind = cli_is_kept_name(input->operand) ? CLI_INPUT_KEPT : CLI_INPUT_FILE;
        return LAD_OK;
    }
    input->kind = CLI_INPUT_NUMBER;
    const lad_op_operand *row = lad_op_input(call->op, operand);
    if (!row->may_be_number)
        return CLI_USAGE(call, "input %s of %s is a file or @NAME, not the number %s", row->name,
                         CLI_DASHED(call->op->name), input->operand);
    return numeral == LAD_NUMERAL_OK
               ? LAD_OK
               : CLI_USAGE(call, "%s %s", input->operand, lad_numeral_complaint(numeral));
}

static void describe_from(const lad_value *entry, cli_input *input)
{
    const char *dtype = lad_value_string(lad_value_find(entry, "dtype"));
    const lad_value *shape = lad_value_find(entry, "shape");
    lad_tensor *tensor = &input->array.tensor;
    if (!dtype || !lad_dtype_parse(lad_text_of(dtype), &tensor->dtype) ||
        lad_value_count(shape) > LAD_MAX_RANK)
        return;
    tensor->rank = (int)lad_value_count(shape);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = lad_value_int(lad_value_at(shape, (size_t)axis));
    input->described = lad_tensor_bytes(tensor) != SIZE_MAX;
}

/* A name that is missing or has failed is left for the op to report. */
static lad_status describe_kept(cli_invocation *call, cli_input *inputs)
{
    lad_job *job = NULL;
    for (cli_input *input = inputs; input < inputs + call->operand_count; input++) {
        if (input->kind != CLI_INPUT_KEPT)
            continue;
        if (!job)
            LAD_TRY(cli_run(call, lad_request_new_list(), &job));
        const lad_value *entries = lad_value_find(lad_job_value(job), "tensors");
        for (size_t i = 0; i < lad_value_count(entries); i++) {
            const lad_value *entry = lad_value_at(entries, i), *name = lad_value_find(entry, "name");
            if (lad_value_string(name) &&
                lad_text_is((lad_text){lad_value_string(name), lad_value_count(name)}, input->operand))
                describe_from(entry, input);
        }
    }
    lad_job_free(job);
    return LAD_OK;
}

static lad_dtype shared_dtype(const cli_invocation *call, const cli_input *inputs)
{
    lad_dtype dtype = LAD_F64;
    for (int i = 0, seen = 0; i < call->operand_count; i++)
        if (inputs[i].described && is_data(call->op, i))
            dtype = seen++ ? cli_promote(dtype, inputs[i].array.tensor.dtype) : inputs[i].array.tensor.dtype;
    for (int i = 0; i < call->operand_count; i++)
        if (inputs[i].kind == CLI_INPUT_NUMBER)
            dtype = cli_promote_number(dtype, inputs[i].number);
    if (cli_options_are_complex(call))
        dtype = cli_promote_number(dtype, (lad_number){.is_complex = true});
    return cli_promote_into(dtype, call->op->dtypes);
}

static lad_dtype own_dtype(const cli_input *input, lad_dtype_rule rule)
{
    const lad_dtype dtype = input->array.tensor.dtype;
    /* The daemon's cast would drop a fraction without a word; ours refuses it. */
    if (input->kind == CLI_INPUT_KEPT && lad_dtype_in(dtype, CLI_DTYPES_FLOATING))
        return dtype;
    return rule == LAD_AS_INDEX && dtype == LAD_I32 ? dtype : lad_dtype_by_rule(rule, dtype);
}

static lad_status fit_file(cli_invocation *call, cli_input *input, const char *name)
{
    lad_tensor *tensor = &input->array.tensor;
    for (size_t i = 0; input->only_matrices && i < LAD_COUNT_OF(flat_inputs); i++) {
        const bool is_flat = tensor->rank == 2 && (tensor->shape[0] == 1 || tensor->shape[1] == 1);
        if (!is_flat || strcmp(flat_inputs[i].name, name) != 0)
            continue;
        LAD_TRY(lad_array_densify(&input->array, call->reading.max_bytes, &call->err));
        tensor->shape[0] = lad_tensor_elements(tensor);
        tensor->rank = tensor->shape[0] == 1 ? flat_inputs[i].rank : 1;
        tensor->layout = LAD_ROW_MAJOR;
    }
    return lad_array_cast(&input->array, input->wanted, &call->err);
}

lad_status cli_inputs_prepare(cli_invocation *call, cli_input *inputs)
{
    for (int i = 0; i < call->operand_count; i++)
        LAD_TRY(classify(call, i, &inputs[i]));
    for (cli_input *input = inputs; input < inputs + call->operand_count; input++) {
        lad_format format;
        if (input->kind != CLI_INPUT_FILE)
            continue;
        LAD_TRY(cli_read_file(call, input->operand, &input->array, &format));
        input->described = true;
        input->only_matrices = format != LAD_FORMAT_NPY && format != LAD_FORMAT_NPZ;
    }
    LAD_TRY(describe_kept(call, inputs));

    const lad_dtype shared = shared_dtype(call, inputs);
    for (int i = 0; i < call->operand_count; i++) {
        const char *name = lad_op_input(call->op, i)->name;
        inputs[i].wanted =
            is_data(call->op, i) ? shared : own_dtype(&inputs[i], lad_op_input(call->op, i)->dtype);
        if (inputs[i].kind == CLI_INPUT_FILE && fit_file(call, &inputs[i], name) != LAD_OK)
            return lad_error_prefix(&call->err, "%s, as %s", inputs[i].operand, name);
    }
    return LAD_OK;
}

bool cli_inputs_foresee(const cli_invocation *call, const cli_input *inputs, lad_plan *plan)
{
    plan->input_count = call->operand_count;
    plan->inputs = calloc((size_t)call->operand_count + 1, sizeof *plan->inputs);
    bool known = plan->inputs != NULL;
    for (int i = 0; known && i < call->operand_count; i++) {
        const bool is_number = inputs[i].kind == CLI_INPUT_NUMBER;
        plan->inputs[i] = (lad_plan_input){
            .tensor = inputs[i].array.tensor, .is_number = is_number, .number = inputs[i].number};
        plan->inputs[i].tensor.dtype = inputs[i].wanted;
        known = is_number || inputs[i].described;
    }
    known = known && lad_plan_make(plan, NULL) == LAD_OK && !plan->sized_by_data;
    free(plan->inputs);
    plan->inputs = NULL;
    return known;
}

lad_status cli_inputs_stage(cli_invocation *call, cli_input *inputs)
{
    for (int i = 0; i < call->operand_count; i++) {
        cli_input *input = &inputs[i];
        const bool needs_cast = input->described && input->array.tensor.dtype != input->wanted;
        if (!input->array.sparse && !needs_cast)
            continue;
        snprintf(input->stand_in, sizeof input->stand_in, "input %d", i + 1);
        lad_request *request;
        if (input->array.sparse) {
            request = cli_request_densify(call, &input->array, input->stand_in);
        } else {
            request = cli_request_op(call, "cast");
            lad_request_input_name(request, input->operand);
            lad_request_option_string(request, "dtype", lad_dtype_name(input->wanted));
            lad_request_keep(request, input->stand_in);
        }
        LAD_TRY(cli_submit(call, request, NULL));
    }
    return LAD_OK;
}

void cli_inputs_add(const cli_invocation *call, const cli_input *inputs, lad_request *request)
{
    for (const cli_input *input = inputs; input < inputs + call->operand_count; input++) {
        if (input->stand_in[0] || input->kind == CLI_INPUT_KEPT)
            lad_request_input_name(request, input->stand_in[0] ? input->stand_in : input->operand);
        else if (input->kind == CLI_INPUT_FILE)
            lad_request_input(request, &input->array.tensor);
        else if (input->number.is_complex)
            lad_request_input_complex(request, input->number.re, input->number.im);
        else if (cli_fits_int64(input->number) && !lad_dtype_in(input->wanted, CLI_DTYPES_FLOATING))
            lad_request_input_int(request, (int64_t)input->number.integer);
        else
            lad_request_input_real(request, input->number.re);
    }
}

lad_status cli_inputs_unstage(cli_invocation *call, const cli_input *inputs)
{
    for (int i = 0; i < call->operand_count; i++) {
        const char *name = inputs[i].stand_in;
        if (*name)
            LAD_TRY(cli_submit(call, lad_request_new_free(&name, 1), NULL));
    }
    return LAD_OK;
}
