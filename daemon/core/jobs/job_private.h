/* Between job.c (a job's life), scheduler.c (who runs next), routing.c, merging.c and shortage.c. */
#ifndef LAD_DAEMON_CORE_JOBS_JOB_PRIVATE_H
#define LAD_DAEMON_CORE_JOBS_JOB_PRIVATE_H

#include "daemon/core/jobs/job.h"

/* The one place where a job changes state, which keeps the counts. */
void lad_core_job_set_state(lad_core_job *job, lad_job_state state);
/* Called at the head of a queue. False if the job has stepped aside, under backpressure or behind an older
 * one that is short of memory. */
bool lad_core_job_may_start(lad_core_job *job);
/* Fills in the job's next piece of work, and says whether another could start beside it. */
bool lad_core_job_dispatch(lad_core_job *job, lad_work_item *work);
void lad_core_job_complete(const lad_work_item *work);
/* Puts a job that its merged batch did not serve back in the queue, never to be merged again. */
void lad_core_job_go_alone(lad_core_job *job);
/* Moves a job that has not begun to the next device that it allows, or fails it with `err`. */
void lad_core_job_pass_on(lad_core_job *job, const lad_error *err);

/* Chooses the lane, the slices and the estimate. True if the job is brief enough for the loop's thread. */
bool lad_route(lad_core_job *job);
/* Corrects later estimates by the time of a slice that has succeeded. */
void lad_route_learn(const lad_work_item *work);

void lad_scheduler_enqueue(lad_core_job *job);
void lad_scheduler_withdraw(lad_core_job *job);
/* Runs a brief job on the loop's thread, if that is fair and this turn has time left. */
bool lad_scheduler_run_here(lad_core_job *job);

/* Lets others find a job that has just joined the queue. */
void lad_merging_list(lad_core_job *job);
/* Puts a job that has just been dispatched in the merged batch, and issues with it those that may run in one
 * batch. */
void lad_merging_gather(lad_core_job *leader, lad_merged_batch *batch);
/* Completes a merged batch's work item for each of its jobs. */
void lad_merging_complete(const lad_work_item *work);

/* Sets the job aside until it is its turn to try for memory. `why` is NULL if it has not tried yet. */
void lad_shortage_add(lad_core_job *job, const lad_refusal *why);
/* The job has its memory, or needs it no more. */
void lad_shortage_remove(lad_core_job *job);
void lad_shortage_init(lad_client *client);
/* A worker is about to try for the job's memory. */
void lad_shortage_note_attempt(lad_core_job *job);

#endif
