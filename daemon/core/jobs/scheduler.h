/* Who runs next. Each device has two lanes with workers of their own, one for short slices and one for
 * long ones, so a short job never waits behind a long one. Within a lane, users are served by weighted,
 * measured time, which on a GPU gpu_time.h shares out; priority only orders a user's own jobs. Loop thread
 * only. */
#ifndef LAD_DAEMON_CORE_JOBS_SCHEDULER_H
#define LAD_DAEMON_CORE_JOBS_SCHEDULER_H

#include "daemon/base/histogram.h"
#include "daemon/core/jobs/worker.h"
#include "daemon/engine/devices.h"

enum { LAD_LANE_SHORT, LAD_LANE_LONG, LAD_LANES_PER_DEVICE };
#define LAD_MAX_LANES (LAD_MAX_DEVICES * LAD_LANES_PER_DEVICE)

#define LAD_ALIKE_BUCKETS 64

enum { LAD_TIME_QUEUED, LAD_TIME_RUN, LAD_TIME_KINDS };

typedef struct lad_job_counts {
    uint64_t waiting, queued, awaiting_memory, running, done, failed, merged;
} lad_job_counts;

typedef struct lad_lane {
    struct lad_scheduler *scheduler;
    lad_device *device;
    lad_gpu_time *gpu_time;    /* of both lanes of a GPU; NULL for the CPU */
    int worker_count, threads; /* threads of each worker */
    lad_list idle_workers;
    lad_list queues;     /* of the users who have a job here */
    double virtual_ns;   /* of the queue served last */
    uint64_t backlog_ns; /* estimated, of all slices that have not ended */
    uint64_t queued, running, done, busy_ns, busy_shown_ns;
    lad_histogram times[LAD_TIME_KINDS]; /* of the jobs that are done */
    lad_deferred dispatch;
    lad_list alike[LAD_ALIKE_BUCKETS]; /* queued jobs that may be merged, by a hash of what they are */
} lad_lane;

/* One user's jobs in one lane. */
typedef struct lad_queue {
    lad_list link;
    lad_heap jobs;
    double virtual_ns; /* time served, over the user's weight */
    uint64_t busy_ns, busy_shown_ns;
} lad_queue;

/* What may yet give memory back without a word from any client. */
typedef struct lad_activity {
    lad_job_counts jobs;
    uint64_t sending;  /* connections with replies to send */
    uint64_t releases; /* how often something has given memory back */
} lad_activity;

/* The scheduler's side of a user. */
typedef struct lad_client {
    struct lad_scheduler *scheduler;
    lad_quota *quota;
    double weight;
    lad_queue queues[LAD_MAX_LANES];
    lad_activity activity;

    lad_list awaiting_memory;      /* jobs short of memory, oldest first */
    struct lad_core_job *retrying; /* the one of them that is trying again */
    lad_deferred retry_oldest;
    lad_timer wait_timer, retry_timer;
} lad_client;

typedef struct lad_scheduler {
    lad_loop *loop;
    lad_memory *memory;
    const lad_settings *settings;
    lad_lane lanes[LAD_MAX_LANES];
    int lane_count;
    lad_gpu_time gpu_times[LAD_MAX_DEVICES];
    lad_worker_pool pool;

    lad_worker_context own_context; /* on the CPU, for work that is briefer than a hand-over */
    uint64_t own_ns;                /* spent on those in this turn of the loop */

    lad_activity activity;
    lad_list memory_waiters; /* deferred calls to wake when memory may have come free */
    void (*device_lost)(struct lad_scheduler *scheduler, const lad_device *device, const lad_error *err);
} lad_scheduler;

/* Returns once every worker has its context. */
lad_status lad_scheduler_start(lad_scheduler *scheduler, lad_loop *loop, lad_memory *memory,
                               lad_devices *devices, const lad_settings *settings, lad_error *err);
/* Once no job is left. */
void lad_scheduler_stop(lad_scheduler *scheduler);
bool lad_scheduler_is_idle(const lad_scheduler *scheduler);

static inline lad_lane *lad_scheduler_lane(lad_scheduler *scheduler, int device, int kind)
{
    return &scheduler->lanes[device * LAD_LANES_PER_DEVICE + kind];
}

/* The time that has been charged so far for a busy worker's slice. */
uint64_t lad_scheduler_charge_so_far(const lad_worker *worker);

/* Whether the loop's thread may run a brief job now: the CPU is among `devices`, nobody else waits for it,
 * the user is not short of memory, and this turn has time left. */
bool lad_scheduler_has_own_time(const lad_client *client, uint32_t devices);
/* Counts what it has run on its own context without making jobs of it. */
void lad_scheduler_note_own_work(lad_client *client, const lad_job_counts *ended, uint64_t elapsed_ns);

/* Adds `done`, `failed` and `merged` to the user's counts and the daemon's. */
static inline void lad_client_count(lad_client *client, const lad_job_counts *more)
{
    lad_job_counts *const scopes[] = {&client->activity.jobs, &client->scheduler->activity.jobs};
    for (size_t i = 0; i < LAD_COUNT_OF(scopes); i++) {
        scopes[i]->done += more->done;
        scopes[i]->failed += more->failed;
        scopes[i]->merged += more->merged;
    }
}

void lad_client_init(lad_client *client, lad_scheduler *scheduler, lad_quota *quota);
void lad_client_destroy(lad_client *client);

/* Whether something under way will give back memory of the kind that was refused. */
bool lad_shortage_may_clear(const lad_client *client, const lad_refusal *why);
/* Says that the user has given memory back, or has one less thing that might. */
void lad_shortage_relieve(lad_client *client);
/* Counts a connection that starts or stops having replies to send. */
void lad_shortage_count_sending(lad_client *client, bool sending);

#endif
