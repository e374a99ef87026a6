/* The command behind every op. */
#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/op_flags.h"
#include "client/cli/results.h"
#include "client/cli/watch.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A longer batch is summed up. */
#define MAX_LISTED 8

static lad_status check_usage(cli_invocation *call, int output_count)
{
    const lad_op *op = call->op;
    LAD_TRY(cli_blame(call, CLI_BLAME_USAGE,
                      lad_op_check_input_count(op, (size_t)call->operand_count, &call->err)));
    for (const lad_option *const *row = op->options; *row; row++)
        if ((*row)->required && !lad_option_given(&call->options, (lad_option_id)(*row - lad_option_table)))
            return CLI_USAGE(call, "%s needs %s", CLI_DASHED(op->name), cli_option_describe(*row).text);
    if (call->output_count == 0 || call->output_count == output_count)
        return LAD_OK;
    if (output_count == 1)
        return CLI_USAGE(call, "%s has one output here, so it takes one -o", CLI_DASHED(op->name));
    char names[128] = "";
    for (int i = 0; i < output_count; i++)
        LAD_APPEND(names, "%s%s", i ? ", " : "", lad_op_form_of(op, &call->options)->outputs[i].name);
    return CLI_USAGE(call, "%s has %d outputs (%s): give one -o for each, where -o - prints it",
                     CLI_DASHED(op->name), output_count, names);
}

static lad_status be_strict_by_default(cli_invocation *call)
{
    for (const lad_option *const *row = call->op->options; *row; row++)
        if (*row == &lad_option_table[LAD_OPT_STRICT] && !lad_option_given(&call->options, LAD_OPT_STRICT))
            return cli_option_parse(call, *row, "true");
    return LAD_OK;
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

static void print_failures(const lad_plan *plan, const lad_tensor *info)
{
    const int64_t count = lad_tensor_elements(info);
    int64_t failed = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t code = (int32_t)lad_element_get(info, lad_element_offset(info, i)).integer;
        if (code == 0 || ++failed > MAX_LISTED)
            continue;
        lad_error why;
        lad_plan_explain_info(plan, i, code, &why);
        fprintf(stderr, "linalg: info %" PRId32 ": %s\n", code, why.message);
    }
    if (count > 1)
        fprintf(stderr, "linalg: %" PRId64 " of %" PRId64 " matrices failed\n", failed, count);
}

static void print_report(const char *name, const lad_tensor *report)
{
    const int64_t count = lad_tensor_elements(report);
    double least = NAN, most = NAN;
    int64_t nans = 0;
    fprintf(stderr, "linalg: %s:", name);
    for (int64_t i = 0; i < count; i++) {
        const double value = lad_element_get(report, lad_element_offset(report, i)).re;
        least = fmin(least, value);
        most = fmax(most, value);
        nans += isnan(value) != 0;
        if (count <= MAX_LISTED)
            fprintf(stderr, " %.3g", value);
    }
    if (count > MAX_LISTED)
        fprintf(stderr, " %.3g to %.3g over %" PRId64 " matrices", least, most, count - nans);
    if (count > MAX_LISTED && nans > 0)
        fprintf(stderr, ", and nan for %" PRId64, nans);
    fputc('\n', stderr);
}

/* On stderr: the matrices that failed, the reports that were asked for, and a seed that the daemon drew. */
static void print_receipts(const lad_plan *plan, const lad_job *job)
{
    if (lad_job_info(job))
        print_failures(plan, lad_job_info(job));
    for (int i = 0; i < LAD_REPORT_COUNT; i++) {
        const lad_tensor *report = lad_job_report(job, lad_report_names[i]);
        if (report)
            print_report(lad_report_names[i], report);
    }
    int64_t seed;
    if (lad_job_seed(job, &seed))
        fprintf(stderr, "linalg: seed: %" PRId64 "\n", seed);
}

static lad_status run(cli_invocation *call, cli_input *inputs, cli_output *outputs, int output_count,
                      lad_job **job)
{
    LAD_TRY(cli_outputs_open(call, outputs));
    LAD_TRY(cli_inputs_prepare(call, inputs));
    LAD_TRY(be_strict_by_default(call));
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
    /* The words for a failure depend on the first input's dtype. */
    plan.inputs = &(lad_plan_input){.tensor.dtype = inputs->wanted};
    print_receipts(&plan, *job);
    cli_print_timing(call, *job);
    return cli_results_deliver(call, outputs, *job, output_count);
}

lad_status cli_run_op(cli_invocation *call)
{
    const int output_count = lad_op_output_count(call->op, &call->options);
    LAD_TRY(check_usage(call, output_count));
    cli_input *inputs = calloc((size_t)call->operand_count + 1, sizeof *inputs);
    if (!inputs)
        return CLI_OUT_OF_MEMORY(call);
    cli_output outputs[LAD_MAX_OUTPUTS] = {0};
    lad_job *job = NULL;
    const lad_status status = run(call, inputs, outputs, output_count, &job);
    lad_job_free(job);
    for (int i = 0; i < call->operand_count; i++)
        lad_array_free(&inputs[i].array);
    free(inputs);
    return status;
}
