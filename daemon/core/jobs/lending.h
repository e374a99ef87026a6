/* What a short job gets when nothing else wants the CPU: the idle cores, by way of the helpers, and the
 * loop's own thread, which saves two hand-overs. Under load each job has one worker and one core. Loop thread
 * only.
 */
#ifndef LAD_DAEMON_CORE_JOBS_LENDING_H
#define LAD_DAEMON_CORE_JOBS_LENDING_H

#include "daemon/core/jobs/job_record.h"

/* For each job that arrives. */
void lad_lending_note_user(const lad_user_jobs *user);
/* For each job that was lent the loop. Its values can make it a hundred times slower than the last of its
 * plan. */
void lad_lending_note_time(lad_scheduler *scheduler, uint64_t elapsed_ns);

/* Whether it is the CPU's short lane, and the CPU has no work. */
bool lad_lending_is_idle(const lad_lane *lane);
/* Whether a queued job is a single short slice, and all the work that the CPU has. */
bool lad_lending_is_alone(const lad_core_job *job);

/* These two are for a job that is alone. Only one is at a time, so the helpers never have two leaders. */
bool lad_lending_has_loop(const lad_core_job *job);
void lad_lending_offer_helpers(lad_work_item *work);

#endif
