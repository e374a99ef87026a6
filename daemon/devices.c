#include "daemon/devices.h"

#include "backends/selftest/selftest.h"
#include "daemon/base/log.h"

#include <ctype.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* OpenBLAS has 128 buffers: for the narrow workers, the wide worker's team, and 32 for a batch that it
 * spreads. */
#define MOST_CPU_THREADS 46

static lad_status load_cuda(const lad_settings *settings, const lad_backend **backend, int *count,
                            lad_error *err)
{
    char program[PATH_MAX] = "", path[PATH_MAX + sizeof LAD_MODULE_FROM_PROGRAM];
    if (!settings->cuda_module) {
        /* The driver is small, and the libraries behind the module come to a gigabyte. */
        if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL))
            return LAD_FAIL(err, LAD_UNAVAILABLE, "no NVIDIA driver is installed");
        if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
            return LAD_FAIL(err, LAD_UNAVAILABLE, "the CUDA module cannot be found without /proc");
        snprintf(path, sizeof path, "%s/%s", dirname(program), LAD_MODULE_FROM_PROGRAM);
    }
    if (lad_backend_load(settings->cuda_module ? settings->cuda_module : path, backend, err) != LAD_OK)
        return lad_error_prefix(err, "the CUDA module does not load");
    LAD_TRY((*backend)->count_devices(count, err));
    return *count > 0 ? LAD_OK : LAD_FAIL(err, LAD_UNAVAILABLE, "the driver shows no GPU");
}

static lad_status add(lad_devices *devices, const lad_backend *backend, int ordinal, lad_error *err)
{
    lad_device *device = &devices->at[devices->count];
    if (lad_device_open(device, backend, ordinal, err) != LAD_OK)
        return lad_error_prefix(err, "%s device %d", backend->name, ordinal);
    device->index = devices->count++;
    const lad_log_fields about = {.device = device->name};
    lad_log_about(LAD_LOG_INFO, about, "%s: %s; %s", device->name, device->facts.model,
                  device->facts.libraries);
    if (*device->facts.warning)
        lad_log_about(LAD_LOG_WARNING, about, "%s: %s", device->name, device->facts.warning);
    return LAD_OK;
}

static lad_status add_gpus(lad_devices *devices, const lad_settings *settings, lad_error *err)
{
    const lad_device_choice *choice = &settings->devices;
    const lad_backend *backend = NULL;
    int count = 0;
    if (load_cuda(settings, &backend, &count, err) != LAD_OK) {
        if (!choice->automatic)
            return lad_error_prefix(err, "`devices` names a GPU");
        lad_log(LAD_LOG_INFO, "running on the CPU: %s", err->message);
        return LAD_OK;
    }
    for (int ordinal = 0; ordinal < LAD_MAX_DEVICES - 1; ordinal++) {
        const bool named = choice->gpus >> ordinal & 1;
        if (named && ordinal >= count)
            return LAD_FAIL(err, LAD_UNAVAILABLE, "`devices` names cuda:%d, and the driver shows %d GPU%s",
                            ordinal, count, count == 1 ? "" : "s");
        if (ordinal >= count || !(named || choice->every_gpu || choice->automatic))
            continue;
        if (add(devices, backend, ordinal, err) == LAD_OK)
            continue;
        if (!choice->automatic)
            return err->status;
        lad_log(LAD_LOG_WARNING, "going on without %s", err->message);
    }
    return LAD_OK;
}

lad_status lad_devices_open(lad_devices *devices, const lad_settings *settings, lad_error *err)
{
    const lad_device_choice *choice = &settings->devices;
    lad_status status = LAD_OK;
    devices->count = 0;
    devices->costs = NULL;
    if (choice->automatic || choice->every_gpu || choice->gpus)
        status = add_gpus(devices, settings, err);
    if (status == LAD_OK && (choice->automatic || choice->cpu))
        status = add(devices, &lad_cpu_backend, 0, err);
    if (status != LAD_OK)
        lad_devices_close(devices);
    return status;
}

void lad_devices_close(lad_devices *devices)
{
    while (devices->count > 0)
        lad_device_close(&devices->at[--devices->count]);
    free(devices->costs);
    devices->costs = NULL;
}

int lad_devices_cpu_threads(const lad_settings *settings)
{
    cpu_set_t allowed;
    int count = (int)settings->cpu_threads;
    if (count == 0)
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : MOST_CPU_THREADS;
    return count < MOST_CPU_THREADS ? count : MOST_CPU_THREADS;
}

typedef struct test_report {
    const lad_device *device;
    FILE *table;
    const lad_routine *row; /* of the table's open line */
    int failed;
} test_report;

static void note_result(void *closure, const lad_routine *routine, lad_dtype dtype, const lad_error *failure)
{
    test_report *report = closure;
    if (failure) {
        report->failed++;
        lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.device = report->device->name},
                      "%s: %s in %s fails its self-test and is switched off: %s", report->device->name,
                      routine->name, lad_dtype_label(dtype), failure->message);
    }
    if (!report->table)
        return;
    if (routine != report->row)
        fprintf(report->table, "%s%-7s %-24s", report->row ? "\n" : "", report->device->name, routine->name);
    report->row = routine;
    fprintf(report->table, " %s:%s", lad_dtype_label(dtype), failure ? "FAILED" : "ok");
}

static lad_status test(lad_device *device, FILE *table, int *failed, lad_error *err)
{
    lad_seat seat;
    LAD_TRY(lad_seat_open(&seat, device, 1, err));
    test_report report = {.device = device, .table = table};
    const lad_status status = lad_selftest_run(device->backend, seat.engine.context, device->switched_off,
                                               note_result, &report, err);
    lad_seat_close(&seat);
    if (report.row)
        fputc('\n', table);
    *failed += report.failed;
    return status;
}

static lad_status switch_off(lad_device *device, const char *name, lad_error *err)
{
    for (size_t i = 0; i < device->backend->routine_count; i++) {
        if (strcmp(device->backend->routines[i].name, name) == 0) {
            device->switched_off[i] = LAD_DTYPES_ALL;
            return LAD_OK;
        }
    }
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "switch_off: there is no routine '%s'; --self-test lists them",
                    name);
}

lad_status lad_devices_test(lad_devices *devices, const lad_settings *settings, FILE *table, int *failed,
                            lad_error *err)
{
    for (lad_device *device = devices->at; device < devices->at + devices->count; device++) {
        const bool is_gpu = !lad_device_is_host(device);
        if ((is_gpu || table) && test(device, table, failed, err) != LAD_OK)
            return lad_error_prefix(err, "%s", device->name);
        for (size_t i = 0; is_gpu && i < settings->switch_off.count; i++)
            LAD_TRY(switch_off(device, settings->switch_off.at[i], err));
    }
    return LAD_OK;
}

static bool is_device_name(lad_text name)
{
    if (name.size < 6 || memcmp(name.data, "cuda:", 5) != 0)
        return lad_text_is(name, "cpu") || lad_text_is(name, "cuda");
    for (size_t i = 5; i < name.size; i++)
        if (!isdigit((unsigned char)name.data[i]))
            return false;
    return true;
}

lad_status lad_devices_select(const lad_devices *devices, lad_text name, uint32_t *allowed, lad_error *err)
{
    *allowed = 0;
    for (int d = 0; d < devices->count; d++)
        if (lad_text_is(name, "auto") || lad_text_is(name, devices->at[d].name) ||
            lad_text_is(name, devices->at[d].backend->name))
            *allowed |= 1U << d;
    if (*allowed)
        return LAD_OK;
    if (is_device_name(name))
        return LAD_FAIL(err, LAD_UNAVAILABLE, "this daemon has no device '%.*s'", LAD_TEXT_ARGS(name));
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "device is '%.*s', and must be auto, cpu, cuda or cuda:N",
                    LAD_TEXT_ARGS(name));
}
