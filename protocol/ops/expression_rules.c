/* The dtypes of an expression, and the rule of `evaluate`. */
#include "protocol/ops/rules.h"
#include "protocol/ops/typed_expression.h"

#include <math.h>

/* A call whose operands lie in the first cache costs this share of one that is an op. */
#define SHARE_OF_CHEAP_CALL 0.25

typedef struct typing {
    const lad_number *const *numbers;
    lad_typed_expression *typed;
    uint8_t sources[LAD_MAX_CONSTANTS]; /* the input that each constant came from */
    lad_error *err;
} typing;

__attribute__((cold)) static const char *name_of(const lad_instruction *call)
{
    return call->function == LAD_FN_CAST ? lad_dtype_label(call->dtype) : lad_function_name(call->function);
}

static int slot_of(int operand)
{
    return operand < LAD_MAX_EXPRESSION_INPUTS ? operand
                                               : operand - LAD_MAX_EXPRESSION_INPUTS + LAD_FIRST_REGISTER;
}

static const lad_number *number_of(const typing *t, int operand)
{
    return operand < LAD_MAX_EXPRESSION_INPUTS ? t->numbers[operand] : NULL;
}

static lad_status check_given(const typing *t, int operand)
{
    const int count = t->typed->program.input_count;
    if (operand < count || operand >= LAD_MAX_EXPRESSION_INPUTS)
        return LAD_OK;
    return LAD_REFUSE(t->err, "the expression uses %c, which is input %d, but the job has only %d",
                      'a' + operand, operand, count);
}

/* The slot that holds an operand. A bare number takes `dtype`. */
static lad_status place(typing *t, int operand, lad_dtype dtype, uint8_t *slot)
{
    lad_program *program = &t->typed->program;
    const lad_number *number = number_of(t, operand);
    *slot = (uint8_t)slot_of(operand);
    if (!number)
        return LAD_OK;
    int at = 0;
    while (at < program->constant_count &&
           (t->sources[at] != operand || program->constant_dtypes[at] != dtype))
        at++;
    *slot = (uint8_t)(LAD_FIRST_CONSTANT + at);
    if (at < program->constant_count)
        return LAD_OK;
    if (at == LAD_MAX_CONSTANTS)
        return LAD_REFUSE(t->err,
                          "the bare numbers, counted once for each dtype that they take, are more than %d",
                          LAD_MAX_CONSTANTS);
    uint64_t element[2] = {0};
    if (lad_number_store(*number, dtype, element, t->err) != LAD_OK)
        return lad_error_prefix(t->err, "input %d (%c)", operand, 'a' + operand);
    t->sources[at] = (uint8_t)operand;
    lad_program_add_constant(program, dtype, element);
    return LAD_OK;
}

/* The dtype that operands first .. end - 1 share. Bare numbers decide it only where there is nothing else. */
static lad_status shared_dtype(const typing *t, const lad_instruction *call, int first, int end,
                               lad_dtype *dtype)
{
    bool is_settled = false;
    *dtype = call->function == LAD_FN_CAST ? call->dtype : LAD_F64;
    for (int i = first; i < end; i++) {
        LAD_TRY(check_given(t, call->operands[i]));
        const lad_number *number = number_of(t, call->operands[i]);
        if (number && number->is_complex && !is_settled && call->function != LAD_FN_CAST)
            *dtype = LAD_C128;
        if (number)
            continue;
        const lad_dtype own = lad_slot_dtype(t->typed, slot_of(call->operands[i]));
        if (is_settled && own != *dtype)
            return LAD_REFUSE(t->err, "the operands of %s have dtypes %s and %s; cast one of them",
                              name_of(call), lad_dtype_label(*dtype), lad_dtype_label(own));
        *dtype = own;
        is_settled = true;
    }
    return LAD_OK;
}

static lad_status type_call(typing *t, const lad_instruction *call)
{
    const lad_function_facts facts = lad_function_facts_of(call->function);
    const bool has_mask = call->function == LAD_FN_WHERE;
    lad_dtype dtype;
    if (has_mask) {
        LAD_TRY(shared_dtype(t, call, 0, 1, &dtype));
        if (dtype != LAD_BOOL && !number_of(t, call->operands[0]))
            return LAD_REFUSE(t->err, "the condition of where must have dtype bool, not %s",
                              lad_dtype_label(dtype));
    }
    LAD_TRY(shared_dtype(t, call, has_mask, facts.inputs, &dtype));
    if (!lad_dtype_in(dtype, facts.dtypes))
        return LAD_REFUSE(t->err, "%s does not take dtype %s; cast its operand%s", name_of(call),
                          lad_dtype_label(dtype), facts.inputs > 1 ? "s" : "");
    uint8_t in[3] = {0};
    for (int i = 0; i < facts.inputs; i++)
        LAD_TRY(place(t, call->operands[i], has_mask && i == 0 ? LAD_BOOL : dtype, &in[i]));
    lad_program *program = &t->typed->program;
    lad_program_add_step(program, call->function, dtype,
                         call->function == LAD_FN_CAST ? call->dtype : lad_dtype_by_rule(facts.result, dtype),
                         in[0]);
    for (int i = 1; i < facts.inputs; i++)
        program->steps[program->step_count - 1].in[i] = in[i];
    return LAD_OK;
}

lad_status lad_expression_type(const lad_expression *expression, const lad_number *const *numbers,
                               lad_typed_expression *typed, lad_error *err)
{
    typing t = {.numbers = numbers, .typed = typed, .err = err};
    for (int i = 0; i < expression->count; i++)
        LAD_TRY(type_call(&t, &expression->at[i]));
    const lad_instruction whole = {.function = LAD_FN_COPY, .operands = {expression->result}};
    lad_dtype dtype;
    LAD_TRY(shared_dtype(&t, &whole, 0, 1, &dtype));
    uint8_t result;
    LAD_TRY(place(&t, expression->result, dtype, &result));
    typed->result = result;
    return LAD_OK;
}

lad_status lad_plan_type_expression(const lad_plan *plan, lad_typed_expression *typed, lad_error *err)
{
    const lad_number *numbers[LAD_MAX_EXPRESSION_INPUTS] = {0};
    lad_program_start(&typed->program);
    for (int i = 0; i < plan->input_count; i++) {
        lad_program_add_input(&typed->program, plan->inputs[i].tensor.dtype);
        numbers[i] = plan->inputs[i].is_number ? &plan->inputs[i].number : NULL;
    }
    return lad_expression_type(&plan->options.expression, numbers, typed, err);
}

lad_reduction lad_plan_final_reduction(const lad_plan *plan)
{
    /* In the order of the option's words. */
    static const lad_reduction chosen[] = {
        LAD_REDUCE_COUNT,  LAD_REDUCE_SUM,  LAD_REDUCE_PROD, LAD_REDUCE_MEAN, LAD_REDUCE_VAR,
        LAD_REDUCE_STD,    LAD_REDUCE_NORM, LAD_REDUCE_MAX,  LAD_REDUCE_MIN,  LAD_REDUCE_ARGMAX,
        LAD_REDUCE_ARGMIN, LAD_REDUCE_ANY,  LAD_REDUCE_ALL};
    return chosen[plan->options.reduce];
}

static double flops_for_each_element(const lad_program *program)
{
    double flops = 0;
    for (int i = 0; i < program->step_count; i++) {
        const lad_program_step *step = &program->steps[i];
        const lad_effort effort = lad_function_facts_of(step->function).effort;
        const bool is_complex = lad_dtype_in(step->dtype, LAD_DTYPES_COMPLEX);
        flops += (is_complex ? 4 : 1) *
                 (effort >= LAD_EFFORT_CALLS || (is_complex && effort == LAD_EFFORT_ROOTS)
                      ? LAD_FLOPS_PER_CALL_OF_LIBM
                  : effort == LAD_EFFORT_CHEAP
                      ? SHARE_OF_CHEAP_CALL * LAD_FLOPS_PER_BYTE * (double)lad_dtype_bytes(step->dtype)
                      : 10);
    }
    return flops;
}

static lad_status check_unused(const lad_options *options, lad_reduction reduction, lad_error *err)
{
    if (reduction == LAD_REDUCE_COUNT && (lad_option_given(options, LAD_OPT_AXES) || options->keepdims))
        return LAD_REFUSE(err, "option %s needs the option reduce", options->keepdims ? "keepdims" : "axis");
    if (options->correction.re != 0 && !lad_reduction_is_spread(reduction))
        return LAD_REFUSE(err, "option correction is only for reduce var and std");
    return LAD_OK;
}

lad_status lad_rule_spread(lad_plan *plan, lad_error *err)
{
    const lad_number correction = plan->options.correction;
    if (correction.im != 0 || !isfinite(correction.re))
        return LAD_REFUSE(err, "option correction must be a finite real number");
    return LAD_OK;
}

lad_status lad_rule_evaluate(lad_plan *plan, lad_error *err)
{
    const lad_reduction reduction = lad_plan_final_reduction(plan);
    LAD_TRY(lad_rule_spread(plan, err));
    LAD_TRY(check_unused(&plan->options, reduction, err));
    lad_typed_expression typed;
    LAD_TRY(lad_plan_type_expression(plan, &typed, err));
    LAD_TRY(lad_plan_broadcast(plan, err));
    lad_plan_output *output = &plan->outputs[0];
    output->tensor.dtype = lad_slot_dtype(&typed, typed.result);
    const lad_tensor whole = output->tensor;
    size_t bytes;
    if (!lad_tensor_checked_bytes(&whole, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE,
                        "the inputs broadcast to the shape %s, which is more than any machine gets through",
                        LAD_SHAPE_TEXT(&whole));
    plan->flops = flops_for_each_element(&typed.program) * (double)lad_tensor_elements(&whole);
    for (int i = 0; i < plan->input_count; i++)
        plan->flops += LAD_FLOPS_PER_BYTE * (double)lad_tensor_size(&plan->inputs[i].tensor);
    if (reduction == LAD_REDUCE_COUNT)
        return LAD_OK;

    if (!lad_dtype_in(whole.dtype, LAD_REDUCTION_DTYPES(reduction)))
        return LAD_REFUSE(
            err, "reduce %s does not take dtype %s, which the expression has; end it with a cast",
            lad_option_table[LAD_OPT_REDUCE].choices[plan->options.reduce], lad_dtype_label(whole.dtype));
    *output =
        (lad_plan_output){.tensor.dtype = lad_dtype_by_rule(LAD_REDUCTION_RESULT(reduction), whole.dtype)};
    plan->flops *= lad_reduction_is_spread(reduction) ? 2 : 1;
    plan->flops += SHARE_OF_CHEAP_CALL * LAD_FLOPS_PER_BYTE * (double)bytes;
    return lad_plan_reduce(plan, reduction, &whole, "the expression", err);
}
