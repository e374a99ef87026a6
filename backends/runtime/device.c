#include "backends/runtime/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

lad_status lad_device_open(lad_device *device, const lad_backend *backend, int ordinal, lad_error *err)
{
    *device = (lad_device){.backend = backend, .courier_lock = PTHREAD_MUTEX_INITIALIZER};
    lad_list_init(&device->idle);
    lad_list_init(&device->abandoned);
    LAD_TRY(backend->open_device(ordinal, &device->handle, &device->facts, err));
    if (lad_backend_is_host(backend)) {
        snprintf(device->name, sizeof device->name, "%s", backend->name);
        return LAD_OK;
    }
    snprintf(device->name, sizeof device->name, "%s:%d", backend->name, ordinal);
    snprintf(device->memory.label, sizeof device->memory.label, "the memory of %s", device->name);
    const lad_context_options options = {.threads = 1, .transfers_only = true, .urgent = true};
    const lad_status status = backend->open_context(device->handle, options, &device->courier, err);
    if (status != LAD_OK)
        backend->close_device(device->handle);
    return status;
}

void lad_device_close(lad_device *device)
{
    if (device->courier)
        device->backend->close_context(device->courier);
    device->backend->close_device(device->handle);
    pthread_mutex_destroy(&device->courier_lock);
}

lad_status lad_device_finish(const lad_device *device, lad_backend_context *context, lad_status status,
                             lad_error *err)
{
    lad_error late;
    if (device->backend->finish(context, &(uint64_t){0}, &late) != LAD_OK && status != LAD_DEVICE_LOST)
        return LAD_FAIL(err, late.status, "%s", late.message);
    return status;
}

lad_status lad_seat_open_as(lad_seat *seat, lad_device *device, lad_context_options options, lad_error *err)
{
    const lad_backend *backend = device->backend;
    *seat =
        (lad_seat){.device = device, .engine = {.backend = backend, .switched_off = device->switched_off}};
    LAD_TRY(backend->open_context(device->handle, options, &seat->engine.context, err));
    lad_status status = LAD_OK;
    if (!lad_backend_is_host(backend))
        status = backend->allocate(seat->engine.context, LAD_SPARE_SCRATCH_BYTES, &seat->spare_scratch, err);
    else if (posix_memalign(&seat->spare_scratch, LAD_ALIGNMENT, LAD_SPARE_SCRATCH_BYTES) != 0)
        status = LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "no memory for a worker");
    if (status != LAD_OK)
        backend->close_context(seat->engine.context);
    return status;
}

lad_status lad_seat_open(lad_seat *seat, lad_device *device, int threads, lad_error *err)
{
    return lad_seat_open_as(seat, device, (lad_context_options){.threads = threads}, err);
}

void lad_seat_close(lad_seat *seat)
{
    const lad_backend *backend = seat->engine.backend;
    if (lad_backend_is_host(backend))
        free(seat->spare_scratch);
    else
        backend->free(seat->engine.context, seat->spare_scratch);
    backend->close_context(seat->engine.context);
}

lad_status lad_backend_load(const char *path, const lad_backend **backend, lad_error *err)
{
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *backend = module ? dlsym(module, LAD_MODULE_SYMBOL) : NULL;
    if (!*backend)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "%s", dlerror());
    if ((*backend)->abi_version != LAD_BACKEND_ABI_VERSION || (*backend)->routine_count > LAD_MAX_ROUTINES)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "%s has backend interface %u, and this daemon has %d", path,
                        (*backend)->abi_version, LAD_BACKEND_ABI_VERSION);
    return LAD_OK;
}
