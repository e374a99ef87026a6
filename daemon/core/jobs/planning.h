/* From a job's inputs to its plan. */
#ifndef LAD_DAEMON_CORE_JOBS_PLANNING_H
#define LAD_DAEMON_CORE_JOBS_PLANNING_H

#include "daemon/core/jobs/job_record.h"

/* For a job whose sources are ready or can be followed. Gives its task the inputs, plans it, and refuses
 * outputs that could have no place. */
lad_status lad_core_job_plan(lad_core_job *job, lad_error *err);

#endif
