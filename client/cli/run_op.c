/* The command behind every op. */
#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/op_flags.h"
#include "client/cli/outputs.h"
#include "client/cli/receipts.h"
#include "client/cli/spelling.h"
#include "client/cli/watch.h"

#include <stdlib.h>

static lad_status check_usage(cli_invocation *call, int output_count)
{
    const lad_op *op = call->op;
    if (lad_op_check_input_count(op, (size_t)call->operand_count, &call->err) != LAD_OK) {
        call->blame = CLI_BLAME_USAGE;
        return LAD_INVALID_ARGUMENT;
    }
    LAD_TRY(cli_options_check_required(call));
    if (call->output_count == 0 || call->output_count == output_count)
        return LAD_OK;
    if (output_count == 1)
        return CLI_USAGE(call, "%s has one output here, so it takes one -o", CLI_DASHED(op->name));
    char names[128] = "";
    for (int i = 0; i < output_count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 lad_op_form_of(op, &call->options)->outputs[i].name);
    return CLI_USAGE(call, "%s has %d outputs (%s): give one -o for each, where -o - prints it",
                     CLI_DASHED(op->name), output_count, names);
}

static void be_strict_by_default(cli_invocation *call)
{
    if (lad_option_given(&call->options, LAD_OPT_STRICT))
        return;
    for (const lad_option *const *row = call->op->options; *row; row++)
        if (*row == &lad_option_table[LAD_OPT_STRICT])
            cli_option_parse(call, *row, "true");
}

static lad_request *build_request(const cli_invocation *call, const cli_input *inputs,
                                  const cli_output *outputs)
{
    lad_request *request = cli_request_op(call, call->op->name);
    cli_inputs_add(call, inputs, request);
    cli_options_apply(call, request);
    if (call->check || call->no_check)
        lad_request_check(request, call->check);
    for (int i = 0; i < call->output_count; i++) {
        if (outputs[i].kind == CLI_OUTPUT_KEPT)
            lad_request_keep(request, call->outputs[i]);
        else
            lad_request_output(request, NULL);
    }
    return request;
}

static lad_status run(cli_invocation *call, cli_input *inputs, cli_output *outputs, int output_count,
                      lad_job **job)
{
    LAD_TRY(cli_outputs_open(call, outputs));
    LAD_TRY(cli_inputs_prepare(call, inputs));
    be_strict_by_default(call);
    lad_plan plan = {.op = call->op, .options = call->options};
    const bool foreseen = cli_inputs_foresee(call, inputs, &plan);
    for (int i = 0; i < output_count; i++) {
        outputs[i].label =
            output_count > 1 ? lad_op_form_of(call->op, &call->options)->outputs[i].name : NULL;
        if (foreseen)
            LAD_TRY(cli_output_check(call, &outputs[i], &plan.outputs[i].tensor));
    }

    LAD_TRY(cli_inputs_stage(call, inputs));
    LAD_TRY(cli_submit_watched(call, build_request(call, inputs, outputs), job));
    LAD_TRY(cli_inputs_unstage(call, inputs));
    LAD_TRY(cli_watch(call, *job));
    cli_print_receipts(&plan, *job);
    if (call->verbose)
        cli_print_timing(*job);
    return cli_outputs_deliver_job(call, outputs, *job, output_count);
}

lad_status cli_run_op(cli_invocation *call)
{
    const int output_count = lad_op_output_count(call->op, &call->options);
    LAD_TRY(check_usage(call, output_count));
    cli_input *inputs = calloc((size_t)call->operand_count + 1, sizeof *inputs);
    if (!inputs)
        return LAD_FAIL(&call->err, LAD_NO_MEMORY, "out of memory");
    cli_output outputs[LAD_MAX_OUTPUTS] = {0};
    lad_job *job = NULL;
    const lad_status status = run(call, inputs, outputs, output_count, &job);
    lad_job_free(job);
    for (int i = 0; i < call->operand_count; i++)
        lad_array_free(&inputs[i].array);
    free(inputs);
    return status;
}
