/* A job's inputs that are still being uploaded. A batch follows such an input: it is planned from the shapes,
 * and each slice runs once its own bytes have landed. Any other job waits for the whole input. */
#ifndef LAD_DAEMON_CORE_JOBS_ARRIVALS_H
#define LAD_DAEMON_CORE_JOBS_ARRIVALS_H

#include "daemon/core/jobs/job_record.h"

/* Gives a task the shapes and buffers of the job's inputs, without taking references. */
lad_status lad_arrivals_describe(const lad_core_job *job, lad_task *task, lad_error *err);
/* For a job that has no plan, and whose source *awaited is pending. Makes that the source to wait for, which
 * may have failed, or NULL if the job can follow all that are pending. An upload that it will need whole on a
 * GPU is told so. */
lad_status lad_arrivals_choose(const lad_core_job *job, lad_future **awaited, lad_error *err);

/* The rest is for a job that has its plan. It holds only the sources that it follows. */

/* A source that lacks bytes for the next slice, and may have failed; NULL if there is none. */
lad_future *lad_arrivals_find_late(const lad_core_job *job);
/* Gives back to the windows what the slices that are done have read. */
void lad_arrivals_release(const lad_core_job *job);

/* For a job that has failed, with or without a plan: fails the uploads that nothing else could empty. */
void lad_arrivals_fail(const lad_core_job *job, const lad_error *err);

#endif
