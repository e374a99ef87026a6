/* Chooses where a job runs. */
#ifndef LAD_DAEMON_CORE_JOBS_ROUTING_H
#define LAD_DAEMON_CORE_JOBS_ROUTING_H

#include "daemon/core/jobs/job_record.h"

/* Chooses the lane, the slices and the estimate. True if the job is brief enough for the loop's thread. */
bool lad_route(lad_core_job *job);
/* Corrects later estimates by the time of a slice that has succeeded. */
void lad_route_learn(const lad_work_item *work);

/* How long idle CPU workers take over a batch of small matrices, which they share if it is long enough. */
double lad_route_shared_ns(double matrix_ns, double matrices, int workers);

#endif
