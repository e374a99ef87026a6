#include "client/cli/input_file.h"

#include "client/cli/meter.h"
#include "client/formats/parallel.h"
#include "protocol/least.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLICE_BYTES = 2 << 20 }; /* a large page */

/* Copying a file into fresh memory keeps a core busy, so each takes slices of it. */
typedef struct file_slices {
    int fd;
    const lad_bytes *bytes;
    atomic_bool incomplete;
} file_slices;

static void read_slice(void *context, int64_t index)
{
    file_slices *slices = context;
    const size_t offset = slices->bytes->size + (size_t)index * SLICE_BYTES;
    if (pread(slices->fd, slices->bytes->data + offset, SLICE_BYTES, (off_t)offset) != SLICE_BYTES)
        slices->incomplete = true;
}

/* Like `read`, into the room of *bytes, which has all that lies before the file's position. */
static ssize_t read_step(int fd, int64_t total, const lad_bytes *bytes)
{
    const size_t room = lad_least_size(bytes->capacity - bytes->size, CLI_METER_STEP_BYTES);
    const int64_t count = lad_least((int64_t)room, total - (int64_t)bytes->size) / SLICE_BYTES;
    if (count > 1 && lseek(fd, 0, SEEK_CUR) == (off_t)bytes->size) {
        file_slices slices = {.fd = fd, .bytes = bytes};
        lad_in_parallel(count, read_slice, &slices);
        if (!slices.incomplete && lseek(fd, count * SLICE_BYTES, SEEK_CUR) >= 0)
            return count * SLICE_BYTES;
    }
    return read(fd, bytes->data + bytes->size, room);
}

static lad_status read_to_end(int fd, size_t max_bytes, lad_bytes *bytes, lad_error *err)
{
    struct stat about;
    const int64_t total = fstat(fd, &about) == 0 ? about.st_size : 0;
    for (size_t expected = (size_t)total;; expected = 0) {
        if (expected > max_bytes || bytes->size > max_bytes)
            return LAD_FAIL(err, LAD_NO_MEMORY, "the file does not fit in memory");
        LAD_TRY(lad_bytes_reserve(bytes, expected + 1, err));
        cli_meter_show((cli_reading){.phase = "reading", .bytes = (int64_t)bytes->size, .total = total});
        const ssize_t got = read_step(fd, total, bytes);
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
