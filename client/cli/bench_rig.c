#include "client/cli/bench_rig.h"

#include "client/cli/op_flags.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { ALIGNMENT = 64 };

static size_t room_for(const lad_tensor *tensor)
{
    return (lad_tensor_size(tensor) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static lad_status out_of_memory(cli_invocation *call)
{
    return LAD_FAIL(&call->err, LAD_NO_MEMORY, "out of memory");
}

static lad_status place_input(cli_invocation *call, const char *name, lad_tensor *input)
{
    if (call->load.inputs == CLI_INPUTS_KEPT)
        return cli_run(call, lad_request_new_put(name, input), NULL);
    if (call->load.inputs == CLI_INPUTS_SENT)
        return LAD_OK;
    void *shared = lad_alloc(call->conn, lad_tensor_size(input));
    if (!shared)
        return out_of_memory(call);
    input->data = memcpy(shared, input->data, lad_tensor_size(input));
    return LAD_OK;
}

/* Each slot has outputs of its own, since the daemon may work in them. */
static lad_status make_outputs(cli_invocation *call, const lad_plan *plan, cli_pipeline *pipeline,
                               char **outputs)
{
    size_t bytes = 0;
    for (int o = 0; o < plan->output_count; o++)
        bytes += room_for(&plan->outputs[o].tensor) * (size_t)call->load.depth;
    if (call->load.inputs == CLI_INPUTS_SHARED)
        *outputs = lad_alloc(call->conn, bytes);
    else
        *outputs = pipeline->outputs = aligned_alloc(ALIGNMENT, bytes);
    if (!*outputs)
        return out_of_memory(call);
    /* So that no job pays for the first touch of a page. */
    memset(*outputs, 0, bytes);
    return LAD_OK;
}

/* Takes its output buffers from the front of *outputs. Without those, everything goes by name. */
static lad_request *make_request(const cli_invocation *call, const lad_plan *plan, const lad_tensor *inputs,
                                 char **outputs)
{
    lad_request *request = cli_request_op(call, plan->op->name);
    cli_options_apply(call, request);
    for (int i = 0; i < plan->input_count; i++) {
        if (*outputs)
            lad_request_input(request, &inputs[i]);
        else
            lad_request_input_name(request, plan->op->inputs[i].name);
    }
    for (int o = 0; o < plan->output_count; o++) {
        lad_tensor output = plan->outputs[o].tensor;
        output.data = *outputs;
        if (*outputs) {
            lad_request_output(request, &output);
            *outputs += room_for(&output);
        } else {
            lad_request_keep(request, (const char[]){(char)('0' + o), 0});
        }
    }
    return request;
}

/* A job that can never succeed is refused here, once. A missed deadline is left for the run to count. */
static lad_status warm_up(cli_invocation *call, const lad_request *request)
{
    const lad_status status = lad_run(call->conn, request, NULL, &call->err);
    if (status == LAD_OK || status == LAD_DEADLINE_EXCEEDED)
        return LAD_OK;
    call->blame = CLI_BLAME_DAEMON;
    return status;
}

static lad_status prepare(cli_invocation *call, const lad_plan *plan, cli_pipeline *pipeline)
{
    const char *address = lad_conn_address(call->conn);
    if (call->load.inputs == CLI_INPUTS_SHARED && strncmp(address, "unix:", 5) != 0)
        return CLI_USAGE(call, "--inputs shared needs a Unix socket, and the daemon is at %s", address);
    lad_tensor inputs[LAD_MAX_NAMED_INPUTS];
    for (int i = 0; i < plan->input_count; i++) {
        inputs[i] = plan->inputs[i].tensor;
        LAD_TRY(place_input(call, plan->op->inputs[i].name, &inputs[i]));
    }
    char *outputs = NULL;
    if (call->load.inputs != CLI_INPUTS_KEPT)
        LAD_TRY(make_outputs(call, plan, pipeline, &outputs));
    pipeline->slots = calloc((size_t)call->load.depth, sizeof *pipeline->slots);
    if (!pipeline->slots)
        return out_of_memory(call);
    for (cli_slot *slot = pipeline->slots; slot < pipeline->slots + call->load.depth; slot++) {
        slot->request = make_request(call, plan, inputs, &outputs);
        slot->next_free = pipeline->first_free;
        pipeline->first_free = slot;
    }
    return warm_up(call, pipeline->slots->request);
}

lad_status cli_rig_open(cli_invocation *call, const lad_problem *problem, cli_rig *rig)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    *rig = (cli_rig){.pipelines = calloc((size_t)call->load.connections, sizeof *rig->pipelines),
                     .depth = call->load.depth};
    if (!rig->pipelines)
        return out_of_memory(call);
    while (rig->count < call->load.connections) {
        cli_pipeline *pipeline = &rig->pipelines[rig->count++];
        lad_status status = cli_connect(call);
        if (status == LAD_OK)
            status = prepare(call, &problem->plan, pipeline);
        pipeline->conn = call->conn;
        call->conn = NULL;
        if (status != LAD_OK)
            return rig->count > 1 ? lad_error_prefix(&call->err, "connection %" PRId64, rig->count) : status;
    }
    return LAD_OK;
}

void cli_rig_close(cli_rig *rig)
{
    for (int64_t i = 0; i < rig->count; i++) {
        cli_pipeline *pipeline = &rig->pipelines[i];
        lad_conn_close(pipeline->conn);
        for (int64_t s = 0; pipeline->slots && s < rig->depth; s++) {
            lad_job_free(pipeline->slots[s].job);
            lad_request_free(pipeline->slots[s].request);
        }
        free(pipeline->slots);
        free(pipeline->outputs);
    }
    free(rig->pipelines);
}
