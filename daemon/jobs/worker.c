#include "daemon/jobs/worker.h"

#include "backends/runtime/clock.h"

#include <signal.h>
#include <stdlib.h>

/* Threaded LU recurses deeply. */
#define STACK_BYTES ((size_t)8 << 20)

void lad_ticket_run(lad_ticket *ticket, lad_seat *seat)
{
    ticket->started_ns = lad_clock_ns();
    if (ticket->convoy)
        lad_convoy_run(ticket->convoy, seat, &ticket->outcome);
    else
        lad_task_run(ticket->task, seat, ticket->slice, ticket->only_begin, &ticket->outcome);
    ticket->elapsed_ns = lad_clock_ns() - ticket->started_ns;
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *work(void *closure)
{
    lad_worker *worker = closure;
    lad_crew *crew = worker->crew;
    lad_seat seat;
    lad_outcome *start = &worker->ticket.outcome;
    const lad_status status = lad_seat_open_as(&seat, worker->device, worker->options, &start->why.error);
    start->status = status;
    sem_post(&crew->started);
    if (status != LAD_OK)
        return NULL;
    for (wait_for(&worker->wake); worker->ticket.task; wait_for(&worker->wake)) {
        lad_ticket_run(&worker->ticket, &seat);
        pthread_mutex_lock(&crew->lock);
        lad_list_append(&crew->finished, &worker->link);
        pthread_mutex_unlock(&crew->lock);
        uv_async_send(&crew->bell);
    }
    lad_seat_close(&seat);
    return NULL;
}

static void answer_bell(uv_async_t *bell)
{
    lad_crew *crew = LAD_OWNER(bell, lad_crew, bell);
    lad_link finished;
    lad_list_init(&finished);
    pthread_mutex_lock(&crew->lock);
    lad_list_splice(&finished, &crew->finished);
    pthread_mutex_unlock(&crew->lock);
    for (lad_link *link; (link = lad_list_pop(&finished));) {
        lad_worker *worker = LAD_OWNER(link, lad_worker, link);
        worker->issued_ms = 0;
        crew->on_finished(worker);
    }
}

lad_status lad_crew_init(lad_crew *crew, lad_loop *loop, void (*on_finished)(lad_worker *worker),
                         lad_error *err)
{
    *crew = (lad_crew){.lock = PTHREAD_MUTEX_INITIALIZER, .on_finished = on_finished};
    lad_list_init(&crew->finished);
    sem_init(&crew->started, 0, 0);
    if (sched_getaffinity(0, sizeof crew->cores, &crew->cores) != 0)
        CPU_ZERO(&crew->cores);
    const int error = uv_async_init(&loop->uv, &crew->bell, answer_bell);
    return error ? LAD_FAIL(err, LAD_INTERNAL, "cannot start the workers: %s", uv_strerror(error)) : LAD_OK;
}

/* Signals are for the loop's thread, so the new one, and those that it starts, block them all. */
static int start_thread(lad_worker *worker)
{
    sigset_t all, before;
    sigfillset(&all);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < LAD_COUNT_OF(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const int error = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

lad_status lad_crew_hire(lad_crew *crew, struct lad_lane *lane, lad_device *device,
                         lad_context_options options, lad_worker **worker, lad_error *err)
{
    lad_worker *hired = malloc(sizeof *hired);
    if (!hired)
        return LAD_FAIL(err, LAD_INTERNAL, "out of memory");
    *hired = (lad_worker){.next_in_crew = crew->workers,
                          .crew = crew,
                          .lane = lane,
                          .device = device,
                          .options = options,
                          .home_core = -1};
    sem_init(&hired->wake, 0, 0);
    const int error = start_thread(hired);
    if (error) {
        free(hired);
        return LAD_FAIL(err, LAD_INTERNAL, "cannot start a worker: %s", strerror(error));
    }
    pthread_setname_np(hired->thread, device->name);
    *worker = crew->workers = hired;
    return LAD_OK;
}

lad_status lad_crew_await(lad_crew *crew, lad_error *err)
{
    for (const lad_worker *worker = crew->workers; worker; worker = worker->next_in_crew)
        wait_for(&crew->started);
    for (const lad_worker *worker = crew->workers; worker; worker = worker->next_in_crew) {
        const lad_outcome *start = &worker->ticket.outcome;
        if (start->status != LAD_OK)
            return LAD_FAIL(err, start->status, "a worker of %s: %s", worker->device->name,
                            start->why.error.message);
    }
    return LAD_OK;
}

void lad_crew_dismiss(lad_crew *crew)
{
    for (lad_worker *worker; (worker = crew->workers);) {
        crew->workers = worker->next_in_crew;
        worker->ticket.task = NULL;
        sem_post(&worker->wake);
        pthread_join(worker->thread, NULL);
        sem_destroy(&worker->wake);
        free(worker);
    }
    uv_close((uv_handle_t *)&crew->bell, NULL);
}

void lad_crew_settle(lad_crew *crew, lad_link *workers, int count)
{
    if (count < 2 || count != CPU_COUNT(&crew->cores))
        return;
    int core = 0;
    LAD_LIST_EACH (link, workers) {
        while (!CPU_ISSET(core, &crew->cores))
            core++;
        LAD_OWNER(link, lad_worker, link)->home_core = core++;
    }
}

static void confine(lad_worker *worker, bool at_home)
{
    cpu_set_t home;
    CPU_ZERO(&home);
    CPU_SET(worker->home_core, &home);
    /* If the daemon's cores have changed since, this fails, and the worker runs wherever it may. */
    pthread_setaffinity_np(worker->thread, sizeof home, at_home ? &home : &worker->crew->cores);
    worker->is_at_home = at_home;
}

bool lad_worker_lives_here(const lad_worker *worker)
{
    return worker->home_core >= 0 && worker->home_core == sched_getcpu();
}

void lad_worker_go(lad_worker *worker, bool at_home)
{
    if (worker->home_core >= 0 && worker->is_at_home != at_home)
        confine(worker, at_home);
    worker->issued_ms = uv_now(worker->crew->bell.loop);
    sem_post(&worker->wake);
}
