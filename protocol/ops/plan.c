#include "protocol/ops/info.h"
#include "protocol/ops/rules.h"

#include <stdio.h>

const char *const lad_report_names[LAD_REPORT_COUNT] = {"residual", "rcond", "jitter"};

/* The position of an input among the op's named ones. */
static int named_position(const lad_op *op, int input)
{
    int position = input < LAD_MAX_NAMED_INPUTS ? input : LAD_MAX_NAMED_INPUTS - 1;
    while (position > 0 && !op->inputs[position])
        position--;
    return position;
}

static bool is_among(const lad_op *op, int input, uint32_t set)
{
    return (set >> named_position(op, input) & 1) != 0;
}

static lad_input_text input_name(const lad_op *op, int input)
{
    lad_input_text name;
    if (op->max_inputs > LAD_MAX_NAMED_INPUTS)
        snprintf(name.text, sizeof name.text, "input %d", input);
    else
        snprintf(name.text, sizeof name.text, "%s", op->inputs[input]);
    return name;
}

lad_input_text lad_input_describe(const lad_plan *plan, int input)
{
    lad_input_text out = input_name(plan->op, input);
    const size_t at = strlen(out.text);
    snprintf(out.text + at, sizeof out.text - at, " of shape %s",
             LAD_SHAPE_TEXT(&plan->inputs[input].tensor));
    return out;
}

lad_status lad_plan_check_number(const char *name, lad_number number, lad_dtype dtype, lad_error *err)
{
    unsigned char element[LAD_MAX_ELEMENT_BYTES];
    return lad_number_store(number, dtype, element, err) == LAD_OK ? LAD_OK
                                                                   : lad_error_prefix(err, "%s", name);
}

lad_status lad_plan_broadcast(const lad_plan *plan, int *rank, int64_t shape[LAD_MAX_RANK], lad_error *err)
{
    *rank = 0;
    for (int i = 0; i < plan->input_count; i++) {
        const int own = plan->inputs[i].tensor.rank - plan->inputs[i].core_rank;
        *rank = own > *rank ? own : *rank;
    }
    for (int axis = 0; axis < *rank; axis++) {
        int source = 0;
        shape[axis] = 1;
        for (int i = 0; i < plan->input_count; i++) {
            const lad_plan_input *input = &plan->inputs[i];
            const int own = axis - *rank + input->tensor.rank - input->core_rank;
            if (own < 0 || input->tensor.shape[own] == 1 || input->tensor.shape[own] == shape[axis])
                continue;
            if (shape[axis] != 1)
                return LAD_REFUSE(err, "%s%s and %s do not broadcast",
                                  plan->op->batched ? "the batches of " : "", LAD_INPUT_TEXT(plan, source),
                                  LAD_INPUT_TEXT(plan, i));
            shape[axis] = input->tensor.shape[own];
            source = i;
        }
    }
    return LAD_OK;
}

static lad_status refuse_dtype(const lad_op *op, const char *name, lad_dtype dtype, lad_error *err)
{
    char allowed[96] = "";
    size_t at = 0;
    for (int i = 0; i < LAD_DTYPE_COUNT; i++)
        if (lad_dtype_in((lad_dtype)i, op->dtypes))
            at += (size_t)snprintf(allowed + at, sizeof allowed - at, "%s%s", at ? ", " : "",
                                   lad_dtype_label((lad_dtype)i));
    return LAD_REFUSE(err, "%s has dtype %s, which is not one of %s", name, lad_dtype_label(dtype), allowed);
}

/* The dtype that the data inputs share. Bare numbers decide it only where there is no tensor. */
static lad_status find_dtype(const lad_plan *plan, lad_dtype *dtype, lad_error *err)
{
    const lad_op *op = plan->op;
    int source = -1;
    *dtype = plan->input_count == 0 ? plan->options.dtype : LAD_F64;
    for (int i = 0; i < plan->input_count; i++) {
        const lad_plan_input *input = &plan->inputs[i];
        if (input->is_number) {
            if (!is_among(op, i, op->number_inputs))
                return LAD_REFUSE(err, "%s must be a tensor or a name, not a bare number",
                                  input_name(op, i).text);
            if (source < 0 && input->number.is_complex)
                *dtype = LAD_C128;
        } else if (is_among(op, i, op->data_inputs)) {
            if (source >= 0 && input->tensor.dtype != *dtype)
                return LAD_REFUSE(err, "%s has dtype %s but %s has dtype %s; cast one of them",
                                  input_name(op, source).text, lad_dtype_label(*dtype),
                                  input_name(op, i).text, lad_dtype_label(input->tensor.dtype));
            *dtype = input->tensor.dtype;
            source = source < 0 ? i : source;
        }
    }
    if (!lad_dtype_in(*dtype, op->dtypes))
        return refuse_dtype(op, source < 0 ? "the result" : input_name(op, source).text, *dtype, err);
    return LAD_OK;
}

static lad_status prepare_inputs(lad_plan *plan, lad_error *err)
{
    lad_dtype dtype;
    LAD_TRY(find_dtype(plan, &dtype, err));
    for (int i = 0; i < plan->input_count; i++) {
        lad_plan_input *input = &plan->inputs[i];
        input->core_rank = 0;
        if (!input->is_number)
            continue;
        input->tensor = (lad_tensor){.dtype = dtype};
        if (lad_number_store(input->number, dtype, input->element, err) != LAD_OK)
            return lad_error_prefix(err, "%s", input_name(plan->op, i).text);
    }
    return LAD_OK;
}

static lad_status check_outputs(lad_plan *plan, lad_error *err)
{
    for (int i = 0; i < plan->output_count; i++) {
        lad_plan_output *output = &plan->outputs[i];
        size_t bytes;
        if (!lad_tensor_checked_bytes(&output->tensor, &bytes))
            return LAD_FAIL(err, LAD_TOO_LARGE, "a result of shape %s is more than any machine holds",
                            LAD_SHAPE_TEXT(&output->tensor));
        plan->flops += 2 * LAD_FLOPS_PER_BYTE * (double)bytes;
        if (!lad_plan_takes_layout(plan, i) || lad_tensor_layouts_agree(&output->tensor))
            output->tensor.layout = LAD_ROW_MAJOR;
        /* A receipt, or a second try, reads the inputs after the outputs have been written. */
        if (plan->options.verify || plan->reports[LAD_REPORT_JITTER] || plan->may_retry)
            output->overwrites = 0;
    }
    return LAD_OK;
}

static lad_status make(lad_plan *plan, lad_error *err)
{
    const lad_op *op = plan->op;
    for (const lad_option *const *option = op->options; *option; option++)
        if ((*option)->required &&
            !lad_option_given(&plan->options, (lad_option_id)(*option - lad_option_table)))
            return LAD_REFUSE(err, "option %s is required", (*option)->name);
    LAD_TRY(prepare_inputs(plan, err));

    plan->output_count = lad_op_output_count(op, &plan->options);
    for (int i = 0; i < plan->output_count; i++)
        plan->outputs[i] = (lad_plan_output){0};
    plan->sized_by_data = plan->may_retry = false;
    plan->batch_rank = 0;
    plan->batch_count = 1;
    plan->has_info = op->failure != LAD_OK;
    plan->reports[LAD_REPORT_RESIDUAL] = plan->options.verify;
    plan->reports[LAD_REPORT_RCOND] = plan->options.condition;
    plan->reports[LAD_REPORT_JITTER] = lad_option_given(&plan->options, LAD_OPT_JITTER);
    plan->flops = 0;
    LAD_TRY(op->rule(plan, err));
    return check_outputs(plan, err);
}

lad_status lad_plan_make(lad_plan *plan, lad_error *err)
{
    lad_error unread;
    err = err ? err : &unread;
    LAD_TRY(lad_op_check_input_count(plan->op, (size_t)plan->input_count, err));
    return make(plan, err) == LAD_OK ? LAD_OK : lad_error_prefix(err, "%s", plan->op->name);
}

lad_status lad_plan_explain_info(const lad_plan *plan, int64_t index, int32_t info, lad_error *err)
{
    const lad_op *op = plan->op;
    char matrix[96];
    snprintf(matrix, sizeof matrix, "%s: the matrix at batch index %" PRId64, op->name, index);
    if (info == LAD_INFO_NOT_HERMITIAN)
        return LAD_FAIL(
            err, LAD_INVALID_ARGUMENT,
            "%s is not %s, nor a single triangle; with strict off (--no-strict) only its %s triangle is read",
            matrix,
            lad_dtype_in(plan->inputs[0].tensor.dtype, LAD_DTYPES_COMPLEX) ? "Hermitian" : "symmetric",
            plan->options.upper ? "upper" : "lower");
    if (info == LAD_INFO_WRONG_TRIANGLE)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "%s is %s triangular, but its other triangle would be read: %s option upper", matrix,
                        plan->options.upper ? "lower" : "upper", plan->options.upper ? "leave out" : "give");
    if (info == LAD_INFO_NEARLY_SINGULAR)
        return LAD_FAIL(err, LAD_SINGULAR,
                        "%s is singular to working precision, so no digit of the result would be right; use "
                        "lstsq or pinv, or turn strict off (--no-strict)",
                        matrix);
    if (info == LAD_INFO_UNSTABLE)
        return LAD_FAIL(err, LAD_NO_CONVERGENCE,
                        "%s has LU factors that grow until half of their digits are lost; use solve or qr",
                        matrix);
    if (info < 0)
        return LAD_FAIL(err, LAD_NOT_FINITE, "%s has a NaN or an Inf, or its factors overflow", matrix);
    if (op->failure == LAD_NOT_POSITIVE_DEFINITE || plan->options.assume == LAD_ASSUME_POSITIVE)
        return LAD_FAIL(err, LAD_NOT_POSITIVE_DEFINITE,
                        "%s is not positive definite%s: its leading minor of order %d is not positive",
                        matrix, plan->reports[LAD_REPORT_JITTER] ? ", even with the largest jitter" : "",
                        info);
    if (plan->options.driver == LAD_DRIVER_QR)
        return LAD_FAIL(err, LAD_SINGULAR,
                        "%s is rank-deficient, as found at diagonal entry %d of R; driver \"auto\" solves it",
                        matrix, info);
    if (op->failure == LAD_SINGULAR)
        return LAD_FAIL(err, LAD_SINGULAR,
                        "%s is singular: pivot %d on the diagonal is zero, or cannot be divided by", matrix,
                        info);
    return LAD_FAIL(err, op->failure == LAD_NO_CONVERGENCE ? LAD_NO_CONVERGENCE : LAD_INTERNAL,
                    "%s did not converge (info %d)", matrix, info);
}
