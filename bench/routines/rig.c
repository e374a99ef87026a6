#include "bench/routines/rig.h"

#include "backends/ops/exec.h"
#include "bench/support.h"

#include <omp.h>
#include <stdlib.h>

void bench_rig_open(bench_rig *rig, const lad_backend *backend)
{
    if (backend->abi_version != LAD_BACKEND_ABI_VERSION)
        bench_fail("the module has version %u of the interface, not %d", backend->abi_version,
                   LAD_BACKEND_ABI_VERSION);
    *rig = (bench_rig){.backend = backend,
                       .switched_off = bench_allocate(backend->routine_count * sizeof(uint32_t))};
    lad_error err;
    const lad_context_options options = {.threads = omp_get_max_threads()};
    bench_require(backend->open_device(0, &rig->device, &rig->facts, &err), &err);
    bench_require(backend->open_context(rig->device, options, &rig->context, &err), &err);
}

void bench_rig_close(const bench_rig *rig)
{
    rig->backend->close_context(rig->context);
    rig->backend->close_device(rig->device);
    free(rig->switched_off);
}

void *bench_rig_allocate(const bench_rig *rig, size_t bytes)
{
    if (lad_backend_is_host(rig->backend))
        return bench_allocate(bytes);
    void *d_memory;
    lad_error err;
    bench_require(rig->backend->allocate(rig->context, bytes, &d_memory, &err), &err);
    return d_memory;
}

void bench_rig_free(const bench_rig *rig, void *d_memory)
{
    if (lad_backend_is_host(rig->backend))
        free(d_memory);
    else
        rig->backend->free(rig->context, d_memory);
}

static void transfer(const bench_rig *rig, void (*move)(lad_exec *, void *, const void *, size_t), void *to,
                     const void *from, size_t bytes)
{
    lad_error err;
    const lad_dispatcher dispatcher = {.backend = rig->backend, .context = rig->context};
    lad_exec x = lad_exec_real_run(&dispatcher, NULL, 0, &err);
    move(&x, to, from, bytes);
    lad_exec_finish(&x);
    bench_require(x.status, &err);
}

void bench_rig_upload(const bench_rig *rig, void *d_to, const void *h_from, size_t bytes)
{
    transfer(rig, lad_exec_upload, d_to, h_from, bytes);
}

void bench_rig_download(const bench_rig *rig, void *h_to, const void *d_from, size_t bytes)
{
    transfer(rig, lad_exec_download, h_to, d_from, bytes);
}

static lad_dispatcher engine_for(const bench_rig *rig, const lad_routine *only)
{
    for (size_t i = 0; i < rig->backend->routine_count; i++)
        rig->switched_off[i] = only && only != &rig->backend->routines[i] ? LAD_DTYPES_ALL : 0;
    return (lad_dispatcher){
        .backend = rig->backend, .context = rig->context, .switched_off = rig->switched_off};
}

const lad_routine *bench_rig_choose(const bench_rig *rig, const lad_routine *only, lad_call call)
{
    const lad_dispatcher dispatcher = engine_for(rig, only);
    return lad_dispatcher_choose(&dispatcher, &call);
}

lad_status bench_rig_time(const bench_rig *rig, const lad_routine *only, lad_call call, double *seconds,
                          lad_error *err)
{
    const lad_dispatcher dispatcher = engine_for(rig, only);
    lad_exec dry_run = lad_exec_dry_run(&dispatcher, err);
    lad_exec_call(&dry_run, call);
    LAD_TRY(dry_run.status);

    void *d_scratch = bench_rig_allocate(rig, dry_run.peak);
    lad_exec x = lad_exec_real_run(&dispatcher, d_scratch, dry_run.peak, err);
    lad_exec_finish(&x);
    const double start = bench_seconds();
    lad_exec_call(&x, call);
    lad_exec_finish(&x);
    *seconds = bench_seconds() - start;
    bench_rig_free(rig, d_scratch);
    return x.status;
}

void bench_rig_run(const bench_rig *rig, lad_call call)
{
    double seconds;
    lad_error err;
    bench_require(bench_rig_time(rig, NULL, call, &seconds, &err), &err);
}
