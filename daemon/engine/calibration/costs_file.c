#include "daemon/engine/calibration/costs_file.h"

#include "protocol/text_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define HEADING "linalgd calibration "
#define FORMAT "1"
#define MADE_WITH "made-with "
#define TRAILER "crc32 %08lx\n"
#define TRAILER_BYTES 15
#define MOST_FILE_BYTES ((size_t)1 << 20)
/* Keeps routing's arithmetic finite. */
#define LEAST_FIGURE 1e-9
#define MOST_FIGURE 1e18

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_in(const char *directory, const char *name)
{
    path made;
    snprintf(made.text, sizeof made.text, "%s/%s", directory, name);
    return made;
}

static unsigned long checksum(const void *data, size_t size)
{
    return crc32(0, data, (uInt)size);
}

/* The file's format pads the switches with zeros to 64. */
static unsigned long checksum_of_switches(const lad_device *device)
{
    const size_t count = device->backend->routine_count;
    unsigned long sum = checksum(device->switched_off, count * sizeof *device->switched_off);
    for (size_t i = count; i < 64; i++)
        sum = crc32(sum, (const Bytef[sizeof(uint32_t)]){0}, sizeof(uint32_t));
    return sum;
}

void lad_identity_make(lad_identity *identity, const lad_devices *devices, const lad_settings *settings)
{
    identity->device_count = devices->count;
    for (int d = 0; d < devices->count; d++) {
        const lad_device *device = &devices->at[d];
        char setup[48];
        if (lad_device_is_host(device))
            snprintf(setup, sizeof setup, "%d threads", lad_devices_cpu_threads(settings));
        else
            snprintf(setup, sizeof setup, "routines %08lx", checksum_of_switches(device));
        lad_error line; /* which has no control characters */
        lad_error_format(&line, LAD_OK, "%s: %s; %s; %s", device->name, device->facts.model,
                         device->facts.libraries, setup);
        memcpy(identity->lines[d], line.message, sizeof line.message);
    }
    snprintf(identity->lines[devices->count], sizeof identity->lines[0], "linalgd " LAD_VERSION);
}

static void print_device(FILE *out, const char *name, const lad_device_costs *costs)
{
    if (costs->bus.unit_ns > 0)
        fprintf(out, "bus %s %.6g %.6g\n", name, costs->bus.fixed_ns, costs->bus.unit_ns);
    for (int family = 0; family < LAD_FAMILY_COUNT; family++) {
        for (int precision = 0; precision < LAD_PRECISION_COUNT; precision++) {
            const lad_curve *curve = &costs->curves[family][precision];
            for (int i = 0; i < curve->count; i++)
                fprintf(out, "point %s %s %s %.6g %.6g %.6g\n", name, lad_family_names[family],
                        lad_dtype_label(lad_precision_dtypes[precision]), curve->flops[i],
                        curve->lines[i].fixed_ns, curve->lines[i].unit_ns);
        }
    }
}

static bool print_all(FILE *file, const lad_identity *identity, const lad_costs *costs)
{
    lad_text_stream stream;
    FILE *out = lad_text_stream_open(&stream);
    if (!out)
        return false;
    fputs(HEADING FORMAT "\n", out);
    for (int i = 0; i <= identity->device_count; i++)
        fprintf(out, MADE_WITH "%s\n", identity->lines[i]);
    for (int d = 0; d < identity->device_count; d++)
        print_device(out, costs->devices->at[d].name, &costs->measured[d]);
    char *text = lad_text_stream_close(&stream, true);
    const bool printed = text && fprintf(file, "%s" TRAILER, text, checksum(text, stream.size)) > 0;
    free(text);
    return printed;
}

static lad_status cannot_write(const char *directory, lad_error *err)
{
    return LAD_FAIL(err, LAD_UNAVAILABLE, "cannot write %s/" LAD_COSTS_FILE ": %s", directory,
                    strerror(errno));
}

lad_status lad_costs_file_prepare(const char *directory, lad_error *err)
{
    const bool exists = mkdir(directory, 0700) == 0 || errno == EEXIST;
    return exists && access(path_in(directory, ".").text, W_OK) == 0 ? LAD_OK : cannot_write(directory, err);
}

lad_status lad_costs_file_write(const char *directory, const lad_identity *identity, const lad_costs *costs,
                                lad_error *err)
{
    path partial = path_in(directory, LAD_COSTS_FILE ".XXXXXX");
    const int fd = mkostemp(partial.text, O_CLOEXEC);
    if (fd < 0)
        return cannot_write(directory, err);
    FILE *file = fdopen(fd, "w");
    /* The daemon must be able to read what root has measured. */
    const bool written = file && fchmod(fd, 0644) == 0 && print_all(file, identity, costs) &&
                         fflush(file) == 0 && fsync(fd) == 0 &&
                         rename(partial.text, path_in(directory, LAD_COSTS_FILE).text) == 0;
    const lad_status status = written ? LAD_OK : cannot_write(directory, err);
    if (!written)
        unlink(partial.text);
    if (file)
        fclose(file);
    else
        close(fd);
    return status;
}

static bool is_figure(double figure, double least)
{
    return figure >= least && figure <= MOST_FIGURE;
}

static bool add_point(lad_device_costs *costs, const char *name, const char *dtype, double flops,
                      lad_line line)
{
    int family = 0;
    while (family < LAD_FAMILY_COUNT && strcmp(name, lad_family_names[family]) != 0)
        family++;
    const bool is_double = strcmp(dtype, "f64") == 0;
    if (family == LAD_FAMILY_COUNT || !(is_double || strcmp(dtype, "f32") == 0) || !is_figure(flops, 1))
        return false;
    lad_curve *curve = &costs->curves[family][is_double ? LAD_DOUBLE : LAD_SINGLE];
    if (curve->count == LAD_MAX_CURVE_POINTS || (curve->count > 0 && flops <= curve->flops[curve->count - 1]))
        return false;
    curve->flops[curve->count] = flops;
    curve->lines[curve->count++] = line;
    return true;
}

/* The figures of a device that this daemon does not have are passed over. */
static bool parse_figures(const char *text, lad_costs *costs)
{
    char device[32], family[32], dtype[32], extra;
    double flops = 0;
    lad_line line;
    // NOLINTBEGIN(cert-err34-c): a number that is out of range fails is_figure
    const bool is_bus =
        sscanf(text, "bus %31s %lf %lf %c", device, &line.fixed_ns, &line.unit_ns, &extra) == 3;
    const bool is_point = !is_bus && sscanf(text, "point %31s %31s %31s %lf %lf %lf %c", device, family,
                                            dtype, &flops, &line.fixed_ns, &line.unit_ns, &extra) == 6;
    // NOLINTEND(cert-err34-c)
    if (!(is_bus || is_point) || !is_figure(line.fixed_ns, 0) || !is_figure(line.unit_ns, LEAST_FIGURE))
        return false;
    for (int d = 0; d < costs->devices->count; d++) {
        if (strcmp(device, costs->devices->at[d].name) != 0)
            continue;
        if (is_point)
            return add_point(&costs->measured[d], family, dtype, flops, line);
        costs->measured[d].bus = line;
    }
    return true;
}

static lad_status parse_body(char *body, const lad_identity *identity, lad_costs *costs, lad_error *err)
{
    bool met[LAD_MAX_DEVICES + 1] = {false};
    for (int number = 2; body && *body; number++) {
        char *line = strsep(&body, "\n");
        if (strncmp(line, MADE_WITH, strlen(MADE_WITH)) == 0)
            for (int i = 0; i <= identity->device_count; i++)
                met[i] |= strcmp(line + strlen(MADE_WITH), identity->lines[i]) == 0;
        else if (!parse_figures(line, costs))
            return LAD_FAIL(err, LAD_INTERNAL, "it is damaged at line %d", number);
    }
    for (int i = 0; i <= identity->device_count; i++)
        if (!met[i])
            return LAD_FAIL(err, LAD_UNAVAILABLE, "it is stale, as it was not measured with %s",
                            identity->lines[i]);
    return LAD_OK;
}

static lad_status parse(char *text, size_t size, const lad_identity *identity, lad_costs *costs,
                        lad_error *err)
{
    const size_t heading = strlen(HEADING FORMAT "\n");
    if (size < heading + TRAILER_BYTES || size > MOST_FILE_BYTES || strlen(text) != size ||
        strncmp(text, HEADING, strlen(HEADING)) != 0)
        return LAD_FAIL(err, LAD_INTERNAL, "it is damaged, or is no calibration");
    if (strncmp(text, HEADING FORMAT "\n", heading) != 0)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "it is stale, as its format is not " FORMAT);
    char trailer[2 * TRAILER_BYTES];
    size -= TRAILER_BYTES;
    snprintf(trailer, sizeof trailer, TRAILER, checksum(text, size));
    if (strcmp(text + size, trailer) != 0)
        return LAD_FAIL(err, LAD_INTERNAL, "it is damaged, as its checksum does not match");
    text[size] = '\0';
    return parse_body(text + heading, identity, costs, err);
}

/* Reads a byte more than a file may have. O_NONBLOCK is against a pipe of that name. */
static lad_status read_text(const char *name, char *text, size_t *size, lad_error *err)
{
    const int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, text + *size, MOST_FILE_BYTES + 1 - *size)) > 0)
        *size += (size_t)got;
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    if (got == 0)
        return LAD_OK;
    return LAD_FAIL(err, cause == ENOENT ? LAD_NOT_FOUND : LAD_UNAVAILABLE, "%s", strerror(cause));
}

lad_status lad_costs_file_read(const char *directory, const lad_identity *identity, lad_costs *costs,
                               lad_error *err)
{
    const path name = path_in(directory, LAD_COSTS_FILE);
    char *text = calloc(MOST_FILE_BYTES + 2, 1);
    size_t size = 0;
    lad_status status =
        text ? read_text(name.text, text, &size, err) : LAD_FAIL(err, LAD_INTERNAL, "out of memory");
    if (status == LAD_OK)
        status = parse(text, size, identity, costs, err);
    free(text);
    return status == LAD_OK ? LAD_OK : lad_error_prefix(err, "%s", name.text);
}
