#include "client/cli/invocation.h"

void cli_note(const char *message)
{
    fprintf(stderr, "linalg: %s\n", message);
}

lad_status cli_blame(cli_invocation *call, cli_culprit culprit, lad_status status)
{
    if (status != LAD_OK)
        call->blame = culprit;
    return status;
}

lad_status cli_connect(cli_invocation *call)
{
    if (call->conn)
        return LAD_OK;
    const char *const settings[] = {"client", "linalg " LAD_VERSION, NULL};
    const lad_status status = lad_connect(call->address, settings, &call->conn, &call->err);
    return cli_blame(call, status == LAD_INVALID_ARGUMENT ? CLI_BLAME_USAGE : CLI_BLAME_DAEMON, status);
}

lad_status cli_submit(cli_invocation *call, lad_request *request, lad_job **job)
{
    lad_status status = cli_connect(call);
    if (status == LAD_OK)
        status = cli_blame(call, CLI_BLAME_DAEMON, lad_submit(call->conn, request, job, &call->err));
    lad_request_free(request);
    return status;
}

lad_status cli_wait(cli_invocation *call, lad_job *job)
{
    return cli_blame(call, CLI_BLAME_DAEMON, lad_job_wait(job, -1, &call->err));
}

lad_status cli_run(cli_invocation *call, lad_request *request, lad_job **job)
{
    lad_status status = cli_connect(call);
    if (status == LAD_OK)
        status = cli_blame(call, CLI_BLAME_DAEMON, lad_run(call->conn, request, job, &call->err));
    lad_request_free(request);
    return status;
}

lad_request *cli_request_op(const cli_invocation *call, const char *op)
{
    lad_request *request = lad_request_new(op);
    if (call->device)
        lad_request_device(request, call->device);
    if (call->priority)
        lad_request_priority(request, (int)call->priority);
    if (call->timeout_ms)
        lad_request_timeout(request, call->timeout_ms);
    return request;
}
