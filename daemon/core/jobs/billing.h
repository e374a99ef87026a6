/* What users pay for a device, and the figures of its time at work. On the CPU a short slice pays for its
 * core, and long work for the rest. On a GPU gpu_time.h shares the time out. Loop thread only. */
#ifndef LAD_DAEMON_CORE_JOBS_BILLING_H
#define LAD_DAEMON_CORE_JOBS_BILLING_H

#include "daemon/core/jobs/job_record.h"

/* Around each run of a work item, of which a pause makes several. The second gives the time charged. */
void lad_billing_begin(lad_work_item *work);
uint64_t lad_billing_end(lad_work_item *work);
/* For the helpers' time, which the device's time at work leaves out, as it does that of a long job's threads.
 */
void lad_billing_add_help(const lad_work_item *work);
/* For a worker's time in a short lane that no work item stands for. */
void lad_billing_add(lad_user_jobs *user, lad_lane *lane, uint64_t elapsed_ns);

/* Brings the accounts up to that moment. */
void lad_billing_advance(lad_device_schedule *schedule, uint64_t now_ns);
/* Once workers have been given what may run. `keeps_waiting`: the turn leaves a worker without its work. */
void lad_billing_choose_payer(lad_device_schedule *schedule, bool keeps_waiting);

/* The time that has been charged so far for a busy worker's run. */
uint64_t lad_billing_so_far(const lad_worker *worker);

#endif
