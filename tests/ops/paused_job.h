/* Runs a job of job.h on random inputs as a worker of a long lane does, and looks on at its pause points. */
#ifndef LAD_TESTS_OPS_PAUSED_JOB_H
#define LAD_TESTS_OPS_PAUSED_JOB_H

#include "daemon/engine/task.h"
#include "tests/ops/job.h"

typedef struct paused_job {
    test_job job;
    lad_memory memory;
    lad_quota quota;
    lad_operand inputs[8];
    lad_task task;
    lad_outcome outcome;
    lad_pause pause;
    int64_t pause_points;
} paused_job;

/* Square matrices get a heavy diagonal if the op needs that: a triangle, or one to be positive definite. The
 * same line always gets the same inputs. */
void paused_job_open(paused_job *self, const char *line);
/* With a `step_ns` of 0 it runs as in a short lane. */
void paused_job_run(paused_job *self, lad_worker_context *context, double step_ns);
void paused_job_close(paused_job *self);

#endif
