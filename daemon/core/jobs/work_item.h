/* What a worker is given: one slice of a job, or a merged batch. */
#ifndef LAD_DAEMON_CORE_JOBS_WORK_ITEM_H
#define LAD_DAEMON_CORE_JOBS_WORK_ITEM_H

#include "backends/cpu/helpers.h"
#include "daemon/base/fiber.h"
#include "daemon/core/jobs/gpu_time.h"
#include "daemon/engine/merger.h"

typedef struct lad_work_item {
    struct lad_core_job *job;
    lad_task *task;
    lad_merged_batch *batch; /* if the job leads one */
    int64_t slice;
    bool only_begin;
    uint64_t estimate_ns;
    lad_helpers *helpers; /* or NULL */
    int threads;          /* with the helpers' */

    lad_outcome outcome;
    uint64_t started_ns, elapsed_ns; /* of its last run, which a pause ends */
    uint64_t helped_ns;              /* the helpers' time */

    /* The rest is the loop's. */
    uint64_t billed_ns;  /* what its user has paid for that run so far */
    uint64_t charged_ns; /* for all runs that have ended */
    lad_gpu_charge charge;
    uint64_t waited_ns; /* behind other jobs' kernels */
} lad_work_item;

/* The caller of this and of lad_assignment_run has set `started_ns`. */
void lad_work_item_run(lad_work_item *work, lad_worker_context *worker_context);

/* A work item with the room that it needs on a worker. In a long lane that includes a stack, so that it can
 * be paused and put aside, and later go on with any worker of the lane. A stack costs less than a thread
 * here: OpenMP gives each thread a team, and all teams are slow once they outnumber the cores. */
typedef struct lad_assignment {
    lad_list link; /* among its lane's paused ones */
    lad_work_item work;
    lad_merged_batch batch;

    lad_fiber *fiber; /* NULL if it cannot be paused */
    lad_pause pause;
    lad_worker_context context; /* that of the worker which runs it, as the work sees it */
    bool is_paused;
} lad_assignment;

/* NULL if memory is short. */
lad_assignment *lad_assignment_new(bool may_pause);
/* Accepts NULL. It must not be paused. */
void lad_assignment_free(lad_assignment *assignment);
/* Runs or resumes its work item, until that ends or is paused. */
void lad_assignment_run(lad_assignment *assignment, lad_worker_context *worker_context);
/* Ends a paused work item as cancelled, and frees its scratch. Any thread; it never blocks. */
void lad_assignment_abandon(lad_assignment *assignment);

#endif
