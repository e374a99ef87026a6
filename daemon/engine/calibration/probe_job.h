/* The job that stands for a family of ops, and the timing of it through the code that workers run. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_PROBE_JOB_H
#define LAD_DAEMON_ENGINE_CALIBRATION_PROBE_JOB_H

#include "daemon/engine/calibration/costs.h"
#include "daemon/engine/task.h"

#define LAD_PROBE_JOB_INPUTS 2
/* Of a measured curve's first point. It doubles from each point to the next. */
#define LAD_FIRST_ORDER 2

/* It points into itself, so it must stay where it was planned. */
typedef struct lad_probe_job {
    lad_family family;
    lad_task task; /* has the plan, and never runs itself */
    lad_plan_input inputs[LAD_PROBE_JOB_INPUTS];
} lad_probe_job;

/* Takes no memory, so any order up to a million will do. */
void lad_probe_job_plan(lad_probe_job *probe_job, lad_family family, int precision, int64_t order,
                        int64_t batch);
/* Of its inputs and outputs together. */
double lad_probe_job_bytes(const lad_probe_job *probe_job);

typedef struct lad_probe_run {
    lad_memory *memory;
    lad_quota *quota;
    lad_worker_context *worker_context;
    bool sent; /* inputs and outputs cross from and to the host in each run; else they stay on the device */
    uint64_t repeat_ns; /* for more than two runs */
} lad_probe_run;

/* The least time of several runs on random inputs, since interference only ever adds. */
lad_status lad_probe_job_time(const lad_probe_job *probe_job, const lad_probe_run *trial, double *ns,
                              lad_error *err);

#endif
