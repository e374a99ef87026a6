/* The jobs that read a tensor, in their order of arrival. An update that has a tensor's last name waits for
 * those before it, so that it need not copy the tensor. */
#ifndef LAD_DAEMON_CORE_JOBS_READERS_H
#define LAD_DAEMON_CORE_JOBS_READERS_H

#include "daemon/core/jobs/job_record.h"

/* For a job that is being submitted. */
void lad_readers_join(lad_core_job *job);
void lad_readers_leave(lad_core_job *job);
/* What a job that has no plan yet must wait in, or NULL. */
lad_list *lad_readers_awaited(const lad_core_job *job);

#endif
