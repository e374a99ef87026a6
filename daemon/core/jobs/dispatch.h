/* Gives a device's workers the work that its turns allow, and pauses long work that must give way or has
 * been cancelled. Loop thread only. */
#ifndef LAD_DAEMON_CORE_JOBS_DISPATCH_H
#define LAD_DAEMON_CORE_JOBS_DISPATCH_H

#include "daemon/core/jobs/job.h"

/* For a device's two lanes, which have no work yet. */
void lad_dispatch_init(lad_device_schedule *schedule, lad_lane *lanes);
/* The worker pool's `on_finished`. */
void lad_dispatch_take_back(lad_worker *worker);
/* Runs a job's next work item on the loop's thread. False if an input has left for a GPU since the job was
 * routed: only a worker may fetch it. */
bool lad_dispatch_here(lad_core_job *job);

#endif
