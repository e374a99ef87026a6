/* Hands jobs to workers, or runs brief ones on the loop's thread. Users take turns by weighted, measured
 * time; priority only orders a user's own jobs. Loop thread only. */
#ifndef LAD_DAEMON_CORE_JOBS_SCHEDULER_H
#define LAD_DAEMON_CORE_JOBS_SCHEDULER_H

#include "daemon/core/jobs/job.h"
#include "daemon/core/jobs/sequence.h"

/* Returns once every worker has its context. */
lad_status lad_scheduler_start(lad_scheduler *scheduler, lad_loop *loop, lad_memory *memory,
                               lad_devices *devices, const lad_settings *settings, lad_error *err);
/* Once no job is left. */
void lad_scheduler_stop(lad_scheduler *scheduler);
bool lad_scheduler_is_idle(const lad_scheduler *scheduler);

/* `name` and `quota` are borrowed. lad_shortage_destroy undoes it. */
void lad_user_jobs_init(lad_user_jobs *user, lad_scheduler *scheduler, const char *name, lad_quota *quota);

void lad_core_job_submit(lad_core_job *job);

/* Whether the loop's thread may run a brief job now: the CPU is among `devices`, nobody else waits for it,
 * and this turn has time left. */
bool lad_scheduler_has_own_time(const lad_user_jobs *user, uint32_t devices);
/* Counts what it has run on its own context without making jobs of it. */
void lad_scheduler_note_own_work(lad_user_jobs *user, const lad_job_counts *ended, uint64_t elapsed_ns);

#endif
