/* The command that puts a load on the daemon and measures it. */
#include "client/cli/bench_drive.h"
#include "client/cli/bench_report.h"
#include "client/cli/commands.h"
#include "client/cli/print_value.h"
#include "client/cli/spelling.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_ORDER = 64, DEFAULT_DURATION_MS = 3000, MOST_IN_FLIGHT = 1 << 20 };

const char *const cli_input_modes[] = {"sent", "kept", "shared", NULL};

static lad_status apply_defaults(cli_invocation *call)
{
    cli_load *load = &call->load;
    load->dtype = load->dtype ? load->dtype : "f64";
    load->order = load->order ? load->order : DEFAULT_ORDER;
    load->batch = load->batch ? load->batch : 1;
    load->connections = load->connections ? load->connections : 1;
    load->depth = load->depth ? load->depth : 1;
    if (!load->duration_ms && !load->jobs)
        load->duration_ms = DEFAULT_DURATION_MS;
    if (load->connections * load->depth > MOST_IN_FLIGHT)
        return CLI_USAGE(call, "--connections times --depth may be at most %d", MOST_IN_FLIGHT);
    return call->op ? LAD_OK : cli_take_op(call, "cholesky");
}

/* A job that any daemon would refuse is wrong usage. */
static lad_status plan_problem(cli_invocation *call, lad_problem *problem)
{
    const cli_load *load = &call->load;
    lad_problem_size size = {.order = load->order, .batch = load->batch, .columns = load->columns};
    if (!lad_dtype_parse(lad_text_of(load->dtype), &size.dtype) ||
        !lad_dtype_in(size.dtype, LAD_DTYPES_LAPACK | LAD_DTYPES_HALF))
        return CLI_USAGE(call, "--dtype takes a floating dtype, not \"%s\"", load->dtype);
    if (lad_problem_plan(problem, call->op, &call->options, size, &call->err) != LAD_OK) {
        call->blame = CLI_BLAME_USAGE;
        return call->err.status;
    }
    if (load->columns && !problem->columns)
        return CLI_USAGE(call, "%s has no input b, so it takes no --columns", CLI_DASHED(call->op->name));
    for (int o = 0; o < problem->plan.output_count; o++)
        problem->plan.outputs[o].tensor.layout = LAD_ROW_MAJOR;
    return LAD_OK;
}

static lad_status make_inputs(lad_problem *problem, lad_error *err)
{
    for (int i = 0; i < problem->plan.input_count; i++) {
        lad_tensor *tensor = &problem->inputs[i].tensor;
        tensor->data = malloc(lad_tensor_size(tensor));
        if (!tensor->data)
            return LAD_FAIL(err, LAD_NO_MEMORY, "no memory for an input of shape %s", LAD_SHAPE_TEXT(tensor));
        lad_problem_fill(problem, i, tensor->data);
    }
    return LAD_OK;
}

static lad_status check_memory(cli_invocation *call, const lad_problem *problem)
{
    const cli_load *load = &call->load;
    const double of_connection =
        (load->inputs == CLI_INPUTS_SHARED ? problem->input_bytes : 0) +
        (load->inputs == CLI_INPUTS_KEPT ? 0 : problem->output_bytes * (double)load->depth);
    const double needed = problem->input_bytes + of_connection * (double)load->connections;
    if (needed <= (double)call->reading.max_bytes)
        return LAD_OK;
    cli_cell size;
    cli_format_bytes(needed, &size);
    return LAD_FAIL(&call->err, LAD_NO_MEMORY,
                    "the inputs and outputs of this load take %s, which is more than this machine's memory",
                    size.text);
}

static lad_status judge(cli_invocation *call, const cli_tally *tally)
{
    if (tally->interrupted) {
        call->blame = CLI_BLAME_INTERRUPT;
        return LAD_FAIL(&call->err, LAD_CANCELLED, "interrupted; the figures are of the jobs so far");
    }
    if (tally->failed == 0)
        return LAD_OK;
    call->blame = CLI_BLAME_DAEMON;
    call->err = tally->failures[0].first;
    for (int kind = 0; kind < tally->failure_kinds; kind++)
        if (tally->failures[kind].first.status == LAD_DISCONNECTED)
            call->err = tally->failures[kind].first;
    return lad_error_prefix(&call->err, "%" PRId64 " of %" PRId64 " jobs failed", tally->failed,
                            tally->failed + tally->all.jobs);
}

static lad_status measure(cli_invocation *call, const lad_problem *problem, cli_tally *tally)
{
    cli_rig rig;
    lad_status status = cli_rig_open(call, problem, &rig);
    if (status == LAD_OK)
        status = cli_drive(&call->load, &rig, tally, &call->err);
    cli_rig_close(&rig);
    if (status != LAD_OK)
        return status;
    (call->json ? cli_report_json : cli_report_text)(&call->load, problem, tally);
    fflush(stdout);
    return judge(call, tally);
}

lad_status cli_bench(cli_invocation *call)
{
    static cli_tally tally;
    lad_problem problem;
    LAD_TRY(apply_defaults(call));
    LAD_TRY(plan_problem(call, &problem));
    LAD_TRY(check_memory(call, &problem));
    LAD_TRY(cli_connect(call));
    lad_status status = make_inputs(&problem, &call->err);
    if (status == LAD_OK)
        status = measure(call, &problem, &tally);
    for (int i = 0; i < problem.plan.input_count; i++)
        free(problem.inputs[i].tensor.data);
    return status;
}
