#include "protocol/ops/plan.h"

#include "protocol/ops/info.h"
#include "protocol/ops/shapes.h"

#include <stdio.h>

const char *const lad_report_names[LAD_REPORT_COUNT] = {"residual", "rcond", "jitter"};

static lad_status refuse_dtype(const lad_op *op, const char *name, lad_dtype dtype, lad_error *err)
{
    char allowed[96] = "";
    for (int i = 0; i < LAD_DTYPE_COUNT; i++)
        if (lad_dtype_in((lad_dtype)i, op->dtypes))
            LAD_APPEND(allowed, "%s%s", *allowed ? ", " : "", lad_dtype_label((lad_dtype)i));
    return LAD_REFUSE(err, "%s has dtype %s, which is not one of %s", name, lad_dtype_label(dtype), allowed);
}

/* Of a mask, pivots or indices. */
static lad_status check_own_dtype(const lad_op_operand *operand, lad_dtype dtype, lad_error *err)
{
    const lad_dtype wanted = lad_dtype_by_rule(operand->dtype, dtype);
    const bool is_index = operand->dtype == LAD_AS_INDEX;
    if (dtype == wanted || (is_index && dtype == LAD_I32))
        return LAD_OK;
    return LAD_REFUSE(err, "%s must have dtype %s%s, not %s", operand->name, is_index ? "i32 or " : "",
                      lad_dtype_label(wanted), lad_dtype_label(dtype));
}

/* The dtype that the data inputs share. Bare numbers decide it only where there is no tensor. */
static lad_status find_dtype(const lad_plan *plan, lad_dtype *dtype, lad_error *err)
{
    const lad_op *op = plan->op;
    int source = -1;
    *dtype = plan->input_count == 0 ? plan->options.dtype : LAD_F64;
    for (int i = 0; i < plan->input_count; i++) {
        const lad_plan_input *input = &plan->inputs[i];
        const lad_op_operand *operand = lad_op_input(op, i);
        if (input->is_number) {
            if (!operand->may_be_number)
                return LAD_REFUSE(err, "%s must be a tensor or a name, not a bare number",
                                  lad_input_name(op, i).text);
            if (source < 0 && input->number.is_complex && operand->dtype != LAD_AS_OWN)
                *dtype = LAD_C128;
        } else if (operand->dtype == LAD_AS_DATA) {
            if (source >= 0 && input->tensor.dtype != *dtype)
                return LAD_REFUSE(err, "%s has dtype %s but %s has dtype %s; cast one of them",
                                  lad_input_name(op, source).text, lad_dtype_label(*dtype),
                                  lad_input_name(op, i).text, lad_dtype_label(input->tensor.dtype));
            *dtype = input->tensor.dtype;
            source = source < 0 ? i : source;
        } else if (operand->dtype != LAD_AS_OWN) {
            LAD_TRY(check_own_dtype(operand, input->tensor.dtype, err));
        }
    }
    if (!lad_dtype_in(*dtype, op->dtypes))
        return refuse_dtype(op, source < 0 ? "the result" : lad_input_name(op, source).text, *dtype, err);
    return LAD_OK;
}

/* `flops` gains the cost of the views that must be reordered first. */
static lad_status prepare_inputs(lad_plan *plan, lad_dtype dtype, double *flops, lad_error *err)
{
    for (int i = 0; i < plan->input_count; i++) {
        lad_plan_input *input = &plan->inputs[i];
        input->core_rank = 0;
        if (input->view && !lad_view_place(input->view, input->view->whole.layout, &(lad_placement){0}))
            *flops += 4 * LAD_FLOPS_PER_BYTE * (double)lad_tensor_size(&input->view->whole);
        if (!input->is_number)
            continue;
        input->tensor = (lad_tensor){.dtype = dtype};
        if (lad_op_input(plan->op, i)->dtype != LAD_AS_OWN &&
            lad_number_store(input->number, dtype, input->element, err) != LAD_OK)
            return lad_error_prefix(err, "%s", lad_input_name(plan->op, i).text);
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
        plan->flops += plan->updates_in_place ? 0 : 2 * LAD_FLOPS_PER_BYTE * (double)bytes;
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
    lad_dtype dtype;
    LAD_TRY(find_dtype(plan, &dtype, err));
    double view_flops = 0;
    LAD_TRY(prepare_inputs(plan, dtype, &view_flops, err));

    const lad_op_form *form = lad_op_form_of(op, &plan->options);
    plan->output_count = form->output_count;
    for (int i = 0; i < form->output_count; i++) {
        const lad_dtype_rule rule = form->outputs[i].dtype;
        plan->outputs[i] = (lad_plan_output){.tensor.layout = form->outputs[i].layout};
        plan->outputs[i].tensor.dtype =
            lad_dtype_by_rule(rule, rule == LAD_AS_OPTION ? plan->options.dtype : dtype);
    }
    plan->sized_by_data = false;
    plan->may_retry = op->may_retry;
    plan->batch_rank = 0;
    plan->batch_count = 1;
    plan->has_info = op->failure != LAD_OK;
    plan->reports[LAD_REPORT_RESIDUAL] = plan->options.verify;
    plan->reports[LAD_REPORT_RCOND] = plan->options.condition;
    plan->reports[LAD_REPORT_JITTER] = lad_option_given(&plan->options, LAD_OPT_JITTER);
    plan->flops = 0;
    LAD_TRY(lad_plan_shape(plan, form, err));
    if (op->rule)
        LAD_TRY(op->rule(plan, err));
    plan->flops += view_flops;
    return check_outputs(plan, err);
}

lad_status lad_plan_make(lad_plan *plan, lad_error *err)
{
    lad_error unread;
    err = err ? err : &unread;
    if (plan->input_count < plan->op->min_inputs || plan->input_count > plan->op->max_inputs)
        return lad_op_check_input_count(plan->op, (size_t)plan->input_count, err);
    return make(plan, err) == LAD_OK ? LAD_OK : lad_error_prefix(err, "%s", plan->op->name);
}

/* The failures whose words do not depend on the job. */
static const struct {
    int32_t info;
    lad_status status;
    const char *words;
} plain_failures[] = {
    {LAD_INFO_NOT_CONVERGED, LAD_NO_CONVERGENCE, "did not converge"},
    {LAD_INFO_NOT_REAL, LAD_INVALID_ARGUMENT,
     "has a negative eigenvalue, so the result is not real; give option complex"},
    {LAD_INFO_NO_RESULT, LAD_SINGULAR,
     "is singular and defective, so there is no result, or else that overflows"},
    {LAD_INFO_Q_NOT_HERMITIAN, LAD_INVALID_ARGUMENT, "has a q that is not Hermitian"},
    {LAD_INFO_R_NOT_HERMITIAN, LAD_INVALID_ARGUMENT, "has an r that is not Hermitian"},
    {LAD_INFO_R_SINGULAR, LAD_SINGULAR, "has an r that is singular to working precision"},
    {LAD_INFO_E_SINGULAR, LAD_SINGULAR, "has an e that is singular to working precision"},
    {LAD_INFO_NOT_ORDERED, LAD_NO_CONVERGENCE, "has stable and unstable eigenvalues too close to be parted"},
    {LAD_INFO_NO_SOLUTION, LAD_SINGULAR, "has no finite stabilizing solution"},
    {LAD_INFO_ON_THE_BOUNDARY, LAD_SINGULAR,
     "has no stabilizing solution: an eigenvalue is on the boundary of stability"},
};

lad_status lad_plan_explain_info(const lad_plan *plan, int64_t index, int32_t info, lad_error *err)
{
    const lad_op *op = plan->op;
    char matrix[96];
    snprintf(matrix, sizeof matrix, "%s: the matrix at batch index %" PRId64, op->name, index);
    for (size_t i = 0; i < LAD_COUNT_OF(plain_failures); i++)
        if (plain_failures[i].info == info)
            return LAD_FAIL(err, plain_failures[i].status, "%s %s", matrix, plain_failures[i].words);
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
    if (info > 0 && op->family == LAD_FAMILY_EIGH && plan->input_count == 2 && !op->open_ended)
        return LAD_FAIL(
            err, LAD_NOT_POSITIVE_DEFINITE,
            "%s has a b that is not positive definite: its leading minor of order %d is not positive", matrix,
            info);
    if (info > 0 && op->failure == LAD_NOT_POSITIVE_DEFINITE && plan->input_count == 2)
        return LAD_FAIL(err, LAD_NOT_POSITIVE_DEFINITE,
                        "%s would not be positive definite afterwards: its leading minor of order %d would "
                        "not be positive",
                        matrix, info);
    if (info == LAD_INFO_B_NOT_POSITIVE)
        return LAD_FAIL(err, LAD_NOT_POSITIVE_DEFINITE, "%s has a b that is not positive definite", matrix);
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
