/* Which waiting jobs go to a worker together. They are one user's, since users share neither memory nor
 * rounding errors. A job takes along only those that are in the queue when its turn comes. */
#ifndef LAD_DAEMON_CORE_JOBS_MERGING_H
#define LAD_DAEMON_CORE_JOBS_MERGING_H

#include "daemon/core/jobs/job_record.h"

/* Lets others find a job that has just joined the queue. */
void lad_merging_list(lad_core_job *job);
/* Fills the batch with a job that has just been dispatched, and the queued ones that could run with it. Those
 * stay in their queue. */
void lad_merging_choose(lad_core_job *leader, lad_merged_batch *batch);

#endif
