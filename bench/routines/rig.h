/* A backend, driven directly, without the daemon. */
#ifndef LAD_BENCH_ROUTINES_RIG_H
#define LAD_BENCH_ROUTINES_RIG_H

#include "backends/backend.h"

typedef struct bench_rig {
    const lad_backend *backend;
    lad_backend_device *device;
    lad_backend_context *context;
    lad_device_facts facts;
    uint32_t *switched_off; /* for each routine; set anew for each call */
} bench_rig;

void bench_rig_open(bench_rig *rig, const lad_backend *backend);
void bench_rig_close(const bench_rig *rig);

void *bench_rig_allocate(const bench_rig *rig, size_t bytes);
void bench_rig_free(const bench_rig *rig, void *d_memory);
/* Both wait. */
void bench_rig_upload(const bench_rig *rig, void *d_to, const void *h_from, size_t bytes);
void bench_rig_download(const bench_rig *rig, void *h_to, const void *d_from, size_t bytes);

/* The routine that the daemon would run. With `only`, that one if it accepts the call. Or else NULL. */
const lad_routine *bench_rig_choose(const bench_rig *rig, const lad_routine *only, lad_call call);
/* Runs that routine and waits for it. *seconds leaves out the making of its workspace. */
lad_status bench_rig_time(const bench_rig *rig, const lad_routine *only, lad_call call, double *seconds,
                          lad_error *err);
/* For a call that is not under test. */
void bench_rig_run(const bench_rig *rig, lad_call call);

#endif
