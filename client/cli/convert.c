#include "client/cli/commands.h"
#include "client/cli/input_file.h"
#include "client/cli/outputs.h"

lad_status cli_convert(cli_invocation *call)
{
    if (cli_is_kept_name(call->operands[0]) || cli_is_kept_name(call->operands[1]))
        return CLI_USAGE(call, "convert works on files; put and get move tensors to and from the daemon");
    call->outputs[call->output_count++] = call->operands[1];
    cli_output output = {0};
    LAD_TRY(cli_outputs_open(call, &output));
    lad_array array;
    LAD_TRY(cli_read_file(call, call->operands[0], &array, NULL));
    const bool stays_sparse = output.kind == CLI_OUTPUT_FILE && output.format == LAD_FORMAT_MTX;
    lad_status status =
        stays_sparse ? LAD_OK : lad_array_densify(&array, call->reading.max_bytes, &call->err);
    if (status == LAD_OK)
        status = cli_outputs_deliver(call, &output, &array, 1);
    else
        lad_error_prefix(&call->err, "%s", call->operands[0]);
    lad_array_free(&array);
    return status;
}
