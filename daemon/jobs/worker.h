/* Worker threads. Each owns its seat, and so its stream and handles, from its start to its end. It gets
 * one ticket at a time from the loop's thread and hands it back; it touches nothing else of the loop's. */
#ifndef LAD_DAEMON_JOBS_WORKER_H
#define LAD_DAEMON_JOBS_WORKER_H

#include "backends/runtime/convoy.h"
#include "daemon/base/loop.h"
#include "daemon/jobs/gpu_time.h"

#include <sched.h>
#include <semaphore.h>

typedef struct lad_ticket {
    struct lad_job *job;
    lad_task *task;
    lad_convoy *convoy; /* if the job leads one */
    int64_t slice;
    bool only_begin;
    uint64_t estimate_ns;

    lad_outcome outcome;
    uint64_t started_ns, elapsed_ns;

    /* On a GPU, and the loop's. */
    lad_gpu_charge charge;
    uint64_t waited_ns; /* behind other jobs' kernels */
} lad_ticket;

typedef struct lad_worker {
    lad_link link; /* in its lane's idle workers, or in the crew's finished ones */
    struct lad_worker *next_in_crew;
    struct lad_crew *crew;
    struct lad_lane *lane;
    lad_device *device;
    lad_context_options options;
    int home_core; /* or -1 */
    bool is_at_home;
    pthread_t thread;
    sem_t wake;
    lad_ticket ticket; /* without a task, it tells the worker to end */
    lad_convoy convoy;
    uint64_t issued_ms; /* on the loop's clock; 0 while it is idle */
} lad_worker;

typedef struct lad_crew {
    lad_worker *workers;
    cpu_set_t cores; /* that the daemon may use */
    sem_t started;
    uv_async_t bell;
    pthread_mutex_t lock;
    lad_link finished;
    void (*on_finished)(lad_worker *worker); /* on the loop's thread */
} lad_crew;

void lad_ticket_run(lad_ticket *ticket, lad_seat *seat);

lad_status lad_crew_init(lad_crew *crew, lad_loop *loop, void (*on_finished)(lad_worker *worker),
                         lad_error *err);
/* The worker opens its seat while the caller goes on to hire others. */
lad_status lad_crew_hire(lad_crew *crew, struct lad_lane *lane, lad_device *device,
                         lad_context_options options, lad_worker **worker, lad_error *err);
/* Waits until every worker has its seat, or has failed to get one. */
lad_status lad_crew_await(lad_crew *crew, lad_error *err);
/* Ends the workers, which must be idle. */
void lad_crew_dismiss(lad_crew *crew);

/* Gives each of these idle workers a core of its own, if they are as many as the cores. */
void lad_crew_settle(lad_crew *crew, lad_link *workers, int count);

/* Whether its own core is the one that the caller is running on. */
bool lad_worker_lives_here(const lad_worker *worker);
/* Sets an idle worker going on its ticket. With `at_home` it keeps to its own core: workers that are woken
 * together are otherwise often put on one core, and stay there for longer than a slice takes. */
void lad_worker_go(lad_worker *worker, bool at_home);

#endif
