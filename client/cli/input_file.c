#include "client/cli/input_file.h"

#include "client/cli/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static lad_status read_to_end(int fd, size_t max_bytes, lad_bytes *bytes, lad_error *err)
{
    struct stat about;
    const int64_t total = fstat(fd, &about) == 0 ? about.st_size : 0;
    for (size_t expected = (size_t)total;; expected = 0) {
        if (expected > max_bytes || bytes->size > max_bytes)
            return LAD_FAIL(err, LAD_NO_MEMORY, "the file does not fit in memory");
        LAD_TRY(lad_bytes_reserve(bytes, expected + 1, err));
        cli_meter_show((cli_reading){.phase = "reading", .bytes = (int64_t)bytes->size, .total = total});
        const size_t room = bytes->capacity - bytes->size;
        const ssize_t got =
            read(fd, bytes->data + bytes->size, room < CLI_METER_STEP_BYTES ? room : CLI_METER_STEP_BYTES);
        if (got == 0)
            return LAD_OK;
        if (got > 0)
            bytes->size += (size_t)got;
        else if (errno != EINTR)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s", strerror(errno));
    }
}

static lad_status read_path(cli_invocation *call, const char *path, const lad_read_options *options,
                            lad_array *array, lad_format *format)
{
    const lad_format found = lad_format_of_input(path);
    if (format)
        *format = found;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return LAD_FAIL(&call->err, LAD_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    lad_bytes bytes = {0};
    const lad_status status = read_to_end(fd, options->max_bytes, &bytes, &call->err);
    cli_meter_clear();
    close(fd);
    if (status == LAD_OK)
        return lad_format_read(found, path, &bytes, options, array, &call->err);
    lad_bytes_free(&bytes);
    lad_error_prefix(&call->err, "cannot read %s", path);
    return status;
}

lad_status cli_read_file(cli_invocation *call, const char *operand, lad_array *array, lad_format *format)
{
    char *path = strdup(operand);
    if (!path)
        return CLI_OUT_OF_MEMORY(call);
    /* The file is the longest start of the operand that exists, since either name may hold a colon. */
    lad_read_options options = call->reading;
    for (char *colon; access(path, F_OK) != 0 && (colon = strrchr(path, ':'));) {
        *colon = '\0';
        options.variable = operand + (colon - path) + 1;
    }
    const lad_status status =
        read_path(call, access(path, F_OK) == 0 ? path : operand, &options, array, format);
    free(path);
    return status;
}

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
