/* Work on the disk, done off the loop's thread. One user's disk jobs run one after another, in order; users
 * take turns step by step, on at most half of libuv's pool. Loop thread only, but for the steps. */
#ifndef LAD_DAEMON_CORE_SAVED_DISK_JOBS_H
#define LAD_DAEMON_CORE_SAVED_DISK_JOBS_H

#include "daemon/core/jobs/scheduler.h"

/* The most of a tensor that one step moves. */
#define LAD_STEP_BYTES ((size_t)32 << 20)

typedef struct lad_disk_job lad_disk_job;
/* Runs on another thread, and may block. */
typedef void lad_disk_job_step(lad_disk_job *disk_job);

struct lad_disk_job {
    lad_list link;
    /* Called at each of the disk job's turns: its next step, or NULL if it has none left. */
    lad_disk_job_step *(*next)(lad_disk_job *disk_job);
    /* Optional: called once after that. The disk job is its owner's again. */
    void (*end)(lad_disk_job *disk_job);
};

typedef struct lad_disk_jobs {
    lad_loop *loop;
    lad_list lines; /* that wait for a turn */
    lad_deferred dispatch;
    size_t count;
    int steps;         /* under way */
    uint64_t moved_ms; /* when a step last began or ended, on the loop's clock */
} lad_disk_jobs;

/* One user's disk jobs. */
typedef struct lad_disk_job_line {
    lad_list link, disk_jobs;
    lad_disk_jobs *all;
    lad_user_jobs *jobs; /* NULL for the daemon's own */
    uv_work_t work;
    lad_disk_job *current;
    lad_disk_job_step *step;
} lad_disk_job_line;

void lad_disk_jobs_init(lad_disk_jobs *all, lad_loop *loop);
void lad_disk_job_line_init(lad_disk_job_line *line, lad_disk_jobs *all, lad_user_jobs *jobs);
/* Calls nothing of the disk job before it returns. */
void lad_disk_job_submit(lad_disk_job_line *line, lad_disk_job *disk_job);
/* Whether there are disk jobs, and the disk has got on with one in the last `timeout_ms`. */
bool lad_disk_jobs_are_moving(const lad_disk_jobs *all, uint64_t timeout_ms);

#endif
