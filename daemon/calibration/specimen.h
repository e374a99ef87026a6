/* The job that stands for a family of ops, and the timing of it through the code that workers run. */
#ifndef LAD_DAEMON_CALIBRATION_SPECIMEN_H
#define LAD_DAEMON_CALIBRATION_SPECIMEN_H

#include "backends/runtime/task.h"
#include "daemon/calibration/costs.h"

#define LAD_SPECIMEN_INPUTS 2
/* Of a measured curve's first point. It doubles from each point to the next. */
#define LAD_FIRST_ORDER 2

/* It points into itself, so it must stay where it was planned. */
typedef struct lad_specimen {
    lad_family family;
    lad_task task; /* has the plan, and never runs itself */
    lad_plan_input inputs[LAD_SPECIMEN_INPUTS];
} lad_specimen;

/* Takes no memory, so any order up to a million will do. */
void lad_specimen_plan(lad_specimen *specimen, lad_family family, int precision, int64_t order,
                       int64_t batch);
/* Of its inputs and outputs together. */
double lad_specimen_bytes(const lad_specimen *specimen);

typedef struct lad_trial {
    lad_memory *memory;
    lad_purse *purse;
    lad_seat *seat;
    bool sent; /* inputs and outputs cross from and to the host in each run; else they stay on the device */
    uint64_t patience_ns; /* for more than two runs */
} lad_trial;

/* The least time of several runs on random inputs, since interference only ever adds. */
lad_status lad_specimen_time(const lad_specimen *specimen, const lad_trial *trial, double *ns,
                             lad_error *err);

#endif
