#include "client/cli/inputs.h"

#include "client/cli/input_file.h"
#include "client/formats/numerals.h"
#include "client/lib/request.h"
#include "protocol/ops/rules.h"

#include <stdlib.h>

#define FLOATING_DTYPES (LAD_DTYPES_HALF | LAD_DTYPES_LAPACK)

lad_request *cli_request_densify(const cli_invocation *call, const lad_array *array, const char *name)
{
    const lad_tensor *dense = &array->tensor;
    const lad_tensor indices = lad_matrix(LAD_I64, array->entries, dense->rank, array->indices);
    const lad_tensor values = lad_vector(dense->dtype, array->entries, dense->data);
    lad_request *request = cli_request_op(call, "sparse_to_dense");
    lad_request_input(request, &indices);
    lad_request_input(request, &values);
    lad_request_option_ints(request, "shape", dense->shape, (size_t)dense->rank);
    lad_request_option_bool(request, "validate", false);
    lad_request_option_string(request, "duplicates", "sum");
    lad_request_keep(request, name);
    return request;
}

static bool is_data(const lad_op *op, int operand)
{
    return lad_op_input(op, operand)->dtype == LAD_AS_DATA;
}

bool cli_takes_number(const lad_op_operand *input)
{
    return input->may_be_number || !strcmp(input->name, "index");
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
    if (!cli_takes_number(row))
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

/* Whether NumPy calls the cast safe. It counts a 64-bit integer as fitting f64. */
static bool holds(lad_dtype to, lad_dtype from)
{
    if (to == from || from == LAD_BOOL)
        return true;
    const size_t to_bytes = lad_dtype_bytes(lad_dtype_real(to)),
                 from_bytes = lad_dtype_bytes(lad_dtype_real(from));
    if (lad_dtype_in(from, LAD_DTYPES_COMPLEX))
        return to == LAD_C128;
    if (lad_dtype_in(from, FLOATING_DTYPES))
        return lad_dtype_in(to, LAD_DTYPES_LAPACK) && to_bytes >= from_bytes;
    if (lad_dtype_in(to, FLOATING_DTYPES))
        return to_bytes > from_bytes || to_bytes == 8;
    return to_bytes > from_bytes &&
           (lad_dtype_in(to, LAD_DTYPES_SIGNED) || !lad_dtype_in(from, LAD_DTYPES_SIGNED));
}

/* As numpy.promote_types; bf16 and f16 meet in f32. */
static lad_dtype promote(lad_dtype a, lad_dtype b)
{
    static const lad_dtype ascending[] = {LAD_BOOL, LAD_I8,  LAD_U8,  LAD_I16,  LAD_U16, LAD_I32, LAD_U32,
                                          LAD_I64,  LAD_U64, LAD_F16, LAD_BF16, LAD_F32, LAD_F64, LAD_C64};
    for (size_t i = 0; i < LAD_COUNT_OF(ascending); i++)
        if (holds(ascending[i], a) && holds(ascending[i], b))
            return ascending[i];
    return LAD_C128;
}

/* A bare number may change a dtype's kind, but never asks for more precision. */
static lad_dtype promote_number(lad_dtype dtype, lad_number number)
{
    const bool floating = lad_dtype_in(dtype, FLOATING_DTYPES);
    if (number.is_complex)
        return floating ? promote(dtype, LAD_C64) : LAD_C128;
    if (!floating && !number.is_integer)
        return LAD_F64;
    return dtype == LAD_BOOL ? LAD_I64 : dtype;
}

/* Sums and products of integers are taken in 64 bits, as in NumPy. */
static bool accumulates(const lad_op *op)
{
    const bool reduces = op->shaping == LAD_SHAPED_BY_REDUCTION || op->rule == lad_rule_scan;
    return reduces && (op->reduction == LAD_REDUCE_SUM || op->reduction == LAD_REDUCE_PROD);
}

/* The one dtype that the data inputs are brought to. */
static lad_dtype shared_dtype(const cli_invocation *call, const cli_input *inputs)
{
    const lad_op *op = call->op;
    if (!lad_dtype_in(LAD_I64, op->dtypes) && lad_dtype_in(LAD_BOOL, op->dtypes))
        return LAD_BOOL;
    /* Tables read as f64 even if they hold only whole numbers. */
    const lad_dtype plain = op->dtypes & FLOATING_DTYPES ? LAD_F64 : LAD_I64;
    lad_dtype dtype = plain;
    for (int i = 0, seen = 0; i < call->operand_count; i++) {
        if (!inputs[i].described || !is_data(op, i))
            continue;
        const lad_dtype read = inputs[i].array.tensor.dtype;
        const lad_dtype own = inputs[i].only_matrices && read == LAD_F64 ? plain : read;
        dtype = seen++ ? promote(dtype, own) : own;
    }
    for (int i = 0; i < call->operand_count; i++)
        if (inputs[i].kind == CLI_INPUT_NUMBER && is_data(op, i))
            dtype = promote_number(dtype, inputs[i].number);
    if (lad_dtype_in(dtype, LAD_DTYPES_EXACT)) {
        if (accumulates(op))
            return dtype == LAD_BOOL || lad_dtype_in(dtype, LAD_DTYPES_SIGNED) ? LAD_I64 : LAD_U64;
        if (op->function == LAD_FN_POWER && inputs[1].kind == CLI_INPUT_NUMBER && inputs[1].number.re < 0)
            return LAD_F64;
    }
    for (const lad_option *const *row = call->op->options; *row; row++) {
        const void *field = (const char *)&call->options + (*row)->offset;
        if ((*row)->kind == LAD_OPTION_NUMBER && ((const lad_number *)field)->is_complex)
            dtype = promote_number(dtype, *(const lad_number *)field);
    }
    if (lad_dtype_in(dtype, call->op->dtypes | LAD_DTYPES_LAPACK))
        return dtype;
    return lad_dtype_in(dtype, LAD_DTYPES_HALF) ? LAD_F32 : plain;
}

/* Whether the op compares integers that promotion would round. */
static bool rounds_comparison(const cli_invocation *call, const cli_input *inputs, lad_dtype shared)
{
    bool rounds = call->op->forms->outputs[0].dtype == LAD_AS_BOOL && lad_dtype_in(shared, FLOATING_DTYPES);
    for (int i = 0; rounds && i < call->operand_count; i++)
        rounds = inputs[i].described &&
                 lad_dtype_in(inputs[i].array.tensor.dtype, call->op->dtypes & LAD_DTYPES_EXACT);
    return rounds;
}

static lad_dtype own_dtype(const cli_input *input, lad_dtype_rule rule)
{
    const lad_dtype dtype = input->array.tensor.dtype;
    /* The daemon's cast would drop a fraction without a word; ours refuses it. */
    if (input->kind == CLI_INPUT_KEPT && lad_dtype_in(dtype, FLOATING_DTYPES))
        return dtype;
    return rule == LAD_AS_INDEX && dtype == LAD_I32 ? dtype : lad_dtype_by_rule(rule, dtype);
}

static bool has_option(const lad_op *op, lad_option_id id)
{
    for (const lad_option *const *row = op->options; *row; row++)
        if (*row == &lad_option_table[id])
            return true;
    return false;
}

/* Only NumPy's files have vectors. Tells whether a single row or column of another file stands for one.
 * The earlier inputs have their final shapes. */
static bool stands_for_vector(const cli_invocation *call, const cli_input *inputs, int operand)
{
    const lad_op *op = call->op;
    const char *name = lad_op_input(op, operand)->name;
    const bool updates = op->shaping == LAD_SHAPED_BY_UPDATE;
    const int index_count = call->operand_count - 1 - updates, first_rank = inputs->array.tensor.rank;
    if (has_option(op, LAD_OPT_ALONG))
        return operand > 0
                   ? first_rank == 1
                   : !lad_option_given(&call->options, LAD_OPT_ALONG) && inputs->array.tensor.shape[1] == 1;
    if (updates && operand == 1) /* Values for a matrix broadcast as the row or column that they are. */
        return first_rank == 1 || first_rank == index_count;
    if (has_option(op, LAD_OPT_FIRST_AXIS))
        return operand > 0 || (index_count == 1 && !lad_option_given(&call->options, LAD_OPT_FIRST_AXIS));
    if (lad_op_input(op, operand)->rank == 1)
        return true;
    static const char *const always[] = {"values", "d", "default", "sorted"};
    for (size_t i = 0; i < LAD_COUNT_OF(always); i++)
        if (!strcmp(always[i], name))
            return true;
    return !strcmp(op->name, "nonzero");
}

static lad_status fit_file(cli_invocation *call, cli_input *inputs, int operand)
{
    cli_input *input = &inputs[operand];
    lad_tensor *tensor = &input->array.tensor;
    if (input->only_matrices && tensor->rank == 2 && (tensor->shape[0] == 1 || tensor->shape[1] == 1) &&
        stands_for_vector(call, inputs, operand)) {
        LAD_TRY(lad_array_densify(&input->array, call->reading.max_bytes, &call->err));
        tensor->shape[0] = lad_tensor_elements(tensor);
        tensor->rank = tensor->shape[0] > 1 || strcmp(lad_op_input(call->op, operand)->name, "default") != 0;
        tensor->layout = LAD_ROW_MAJOR;
    }
    return lad_array_cast(&input->array, input->wanted, &call->err);
}

/* Makes a tensor without axes of a number. The daemon takes no bare index, and bare numbers alone as f64. */
static lad_status make_scalar(cli_invocation *call, cli_input *input, lad_dtype dtype)
{
    input->kind = CLI_INPUT_FILE;
    input->described = true;
    input->array.tensor.dtype = dtype;
    LAD_TRY(lad_tensor_allocate(&input->array.tensor, SIZE_MAX, &call->err));
    return lad_element_set(&input->array.tensor, 0, input->number, &call->err);
}

static lad_status settle(cli_invocation *call, cli_input *inputs, int operand, lad_dtype shared)
{
    cli_input *input = &inputs[operand];
    const lad_dtype_rule rule = lad_op_input(call->op, operand)->dtype;
    if (input->kind == CLI_INPUT_NUMBER && (rule == LAD_AS_INDEX || !(call->op->dtypes & FLOATING_DTYPES)))
        LAD_TRY(make_scalar(call, input, lad_dtype_by_rule(rule, shared)));
    if (rule == LAD_AS_INDEX && input->described && input->array.tensor.dtype == LAD_BOOL)
        return LAD_FAIL(&call->err, LAD_INVALID_ARGUMENT,
                        "bools are not indices; compress and where take a mask");
    input->wanted = rule == LAD_AS_DATA ? shared : own_dtype(input, rule);
    return input->kind == CLI_INPUT_FILE ? fit_file(call, inputs, operand) : LAD_OK;
}

static bool is_line(const cli_input *input)
{
    const lad_tensor *tensor = &input->array.tensor;
    return input->described &&
           (tensor->rank == 1 || (tensor->rank == 2 && (tensor->shape[0] == 1 || tensor->shape[1] == 1)));
}

/* Gives a row or column of a table the shape of its partner, so that the two do not broadcast to a square. */
static lad_status pair_weights(cli_invocation *call, cli_input *values, cli_input *weights)
{
    cli_input *table = weights->only_matrices ? weights : values;
    const lad_tensor *partner = &(table == weights ? values : weights)->array.tensor;
    lad_tensor *tensor = &table->array.tensor;
    if (!table->only_matrices || !is_line(values) || !is_line(weights) ||
        lad_tensor_elements(tensor) != lad_tensor_elements(partner))
        return LAD_OK;
    LAD_TRY(lad_array_densify(&table->array, call->reading.max_bytes, &call->err));
    tensor->rank = partner->rank;
    memcpy(tensor->shape, partner->shape, sizeof tensor->shape);
    tensor->layout = LAD_ROW_MAJOR;
    return LAD_OK;
}

/* An iteration would take the rows of a matrix for a batch of vectors. In a table they are more likely to be
 * columns, and a start that makes a batch all by itself is more likely to be the next input. */
static lad_status refuse_stray_matrices(cli_invocation *call, const cli_input *inputs)
{
    bool batch = false;
    for (int i = 0; i < call->operand_count; i++) {
        const lad_op_operand *row = lad_op_input(call->op, i);
        const lad_tensor *tensor = &inputs[i].array.tensor;
        const bool many = inputs[i].described && tensor->rank > row->rank;
        const bool is_start = !strcmp(row->name, "start");
        if (many && row->rank == 1 && (inputs[i].only_matrices || (is_start && !batch)))
            return LAD_FAIL(
                &call->err, LAD_INVALID_ARGUMENT, "%s, as %s: it has shape %s, but must be a vector; %s",
                inputs[i].operand, row->name, LAD_SHAPE_TEXT(tensor),
                is_start ? "for no guess, give zeros" : "give several as the rows of a .npy file");
        batch |= many || !inputs[i].described;
    }
    return LAD_OK;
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
    if (rounds_comparison(call, inputs, shared))
        return LAD_FAIL(&call->err, LAD_INVALID_ARGUMENT,
                        "%s: no dtype holds both u64 and signed integers; cast one input first",
                        call->op->name);
    for (int i = 0; i < call->operand_count; i++)
        if (settle(call, inputs, i, shared) != LAD_OK)
            return lad_error_prefix(&call->err, "%s, as %s", inputs[i].operand,
                                    lad_op_input(call->op, i)->name);
    if (call->op->rule == lad_rule_logsumexp && call->operand_count == 2)
        return pair_weights(call, &inputs[0], &inputs[1]);
    return call->op->open_ended ? refuse_stray_matrices(call, inputs) : LAD_OK;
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
    for (int i = 0; i < call->operand_count; i++) {
        const cli_input *input = &inputs[i];
        lad_item item = {.kind = LAD_ITEM_NUMBER, .number = input->number};
        item.number.is_integer &= !is_data(call->op, i) || !lad_dtype_in(input->wanted, FLOATING_DTYPES);
        if (input->stand_in[0] || input->kind == CLI_INPUT_KEPT)
            lad_request_input_name(request, input->stand_in[0] ? input->stand_in : input->operand);
        else if (input->kind == CLI_INPUT_FILE)
            lad_request_input(request, &input->array.tensor);
        else
            lad_request_add(request, LAD_ROLE_INPUT, NULL, item);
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
