/* Jobs that are short of memory. They wait only for what running jobs and outgoing replies will give
 * back, and try again one at a time, oldest first. When nothing more will come free, the oldest fails. */
#ifndef LAD_DAEMON_CORE_JOBS_SHORTAGE_H
#define LAD_DAEMON_CORE_JOBS_SHORTAGE_H

#include "daemon/core/jobs/job_record.h"

/* `retry` becomes the user's deferred call `retry_oldest`, and must call lad_shortage_retry. */
void lad_shortage_init(lad_user_jobs *user, void (*retry)(lad_deferred *deferred));
void lad_shortage_destroy(lad_user_jobs *user);

/* Whether something under way will give back memory of the kind that was refused. */
bool lad_shortage_may_clear(const lad_user_jobs *user, const lad_refusal *why);
/* Says that the user has given memory back, or has one less thing that might. */
void lad_shortage_relieve(lad_user_jobs *user);
/* Counts a connection that starts or stops having replies to send. */
void lad_shortage_count_sending(lad_user_jobs *user, bool sending);

/* Sets the job aside until it is its turn to try for memory. `why` is NULL if it has not tried yet. False,
 * and nothing is changed, if there is no memory to keep `why` in. */
bool lad_shortage_add(lad_core_job *job, const lad_refusal *why);
/* The job has its memory, or needs it no more. */
void lad_shortage_remove(lad_core_job *job);
/* A worker is about to try for the job's memory. */
void lad_shortage_note_attempt(lad_core_job *job);
/* Queues the job whose turn it is to try again, or goes on waiting. If waiting can help the oldest job no
 * more, returns that one, for the caller to move or fail. */
lad_core_job *lad_shortage_retry(lad_user_jobs *user);

/* Whether the user's new jobs must wait behind one that is short of memory. */
static inline bool lad_shortage_holds_up(const lad_user_jobs *user)
{
    return user->retrying || !lad_list_is_empty(&user->awaiting_memory);
}

#endif
