/* Between job.c (a job's life), scheduler.c (who runs next), routing.c, merging.c and shortage.c. */
#ifndef LAD_DAEMON_JOBS_JOB_PRIVATE_H
#define LAD_DAEMON_JOBS_JOB_PRIVATE_H

#include "daemon/jobs/job.h"

/* The one place where a job changes state, which keeps the counts. */
void lad_job_set_state(lad_job *job, lad_job_state state);
/* Called at the head of a queue. False if the job has stepped aside, to its gate or behind an older one
 * that is short of memory. */
bool lad_job_may_start(lad_job *job);
/* Fills in the job's next piece of work, and says whether another could start beside it. */
bool lad_job_issue(lad_job *job, lad_ticket *ticket);
void lad_job_redeem(const lad_ticket *ticket);
/* Puts a job that its convoy did not serve back in the queue, never to be merged again. */
void lad_job_go_alone(lad_job *job);
/* Moves a job that has not begun to the next device that it allows, or fails it with `err`. */
void lad_job_pass_on(lad_job *job, const lad_error *err);

/* Chooses the lane, the slices and the estimate. True if the job is brief enough for the loop's thread. */
bool lad_route(lad_job *job);
/* Corrects later estimates by the time of a slice that has succeeded. */
void lad_route_learn(const lad_ticket *ticket);

void lad_scheduler_enqueue(lad_job *job);
void lad_scheduler_withdraw(lad_job *job);
/* Runs a brief job on the loop's thread, if that is fair and this turn has time left. */
bool lad_scheduler_run_here(lad_job *job);

/* Lets others find a job that has just joined the queue. */
void lad_merging_list(lad_job *job);
/* Puts a job that has just been issued in the convoy, and issues with it those that may run in one batch. */
void lad_merging_gather(lad_job *leader, lad_convoy *convoy);
/* Redeems a convoy's ticket for each of its jobs. */
void lad_merging_redeem(const lad_ticket *ticket);

/* Sets the job aside until it is its turn to try for memory. `why` is NULL if it has not tried yet. */
void lad_shortage_add(lad_job *job, const lad_refusal *why);
/* The job has its memory, or needs it no more. */
void lad_shortage_remove(lad_job *job);
void lad_shortage_init(lad_client *client);
/* A worker is about to try for the job's memory. */
void lad_shortage_note_attempt(lad_job *job);

#endif
