#include "tests/sim/core/queue.h"

#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"
#include "tests/sim/core/protection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct sim_work {
    struct sim_work *next;
    const char *name;
    sim_work_function *run;
    max_align_t args[];
} sim_work;

static sim_queue *queues;
static uint64_t newest_id;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

sim_queue *sim_queue_create(int device)
{
    sim_queue *queue = sim_calloc(sizeof *queue);
    *queue = (sim_queue){.next = queues, .id = ++newest_id, .device = device};
    queues = queue;
    return queue;
}

static void free_if_spent(sim_queue *queue)
{
    if (!queue->abandoned || queue->completed < queue->submitted)
        return;
    sim_queue **link = &queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    free(queue);
}

void sim_queue_abandon(sim_queue *queue)
{
    queue->abandoned = true;
    free_if_spent(queue);
}

void *sim_queue_push(sim_queue *queue, sim_work_function *run, size_t bytes)
{
    sim_work *work = sim_calloc(sizeof *work + bytes);
    work->name = sim_call_name;
    work->run = run;
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    queue->submitted++;
    return work->args;
}

sim_mark sim_queue_end(const sim_queue *queue)
{
    return (sim_mark){queue->id, queue->submitted};
}

sim_mark sim_queue_next(const sim_queue *queue)
{
    return (sim_mark){queue->id, queue->submitted + 1};
}

/* The queue that has yet to reach the mark, or NULL. */
static sim_queue *short_of(sim_mark mark)
{
    for (sim_queue *queue = queues; queue; queue = queue->next)
        if (queue->id == mark.queue)
            return queue->completed < mark.position && queue->completed < queue->submitted ? queue : NULL;
    return NULL;
}

bool sim_mark_reached(sim_mark mark)
{
    return !short_of(mark);
}

bool sim_queue_follows(const sim_queue *queue, sim_mark mark)
{
    return (queue && queue->id == mark.queue) || sim_mark_reached(mark);
}

static bool is_held(const sim_queue *queue, const sim_work *work)
{
    struct stat file;
    /* All that is not the runtime's own work is a kernel or a library's routine. */
    return *sim_machine.hold_file && strncmp(work->name, "cuda", 4) != 0 &&
           stat(sim_machine.hold_file, &file) == 0 && (file.st_size == 0 || queue->priority == 0);
}

/* Stands for arithmetic that takes as long as a test likes. */
static void await_release(const sim_queue *queue, const sim_work *work)
{
    if (!is_held(queue, work))
        return;
    sim_count(SIM_URGENT_HELD, queue->priority < 0);
    sim_count(SIM_STREAMS_HELD, 1);
    sim_unlock();
    while (is_held(queue, work))
        usleep(1000);
    sim_lock();
    sim_count(SIM_STREAMS_HELD, -1);
    sim_count(SIM_URGENT_HELD, -(queue->priority < 0));
}

static void run_until(sim_queue *queue, uint64_t position)
{
    const char *waiting_call = sim_call_name;
    queue->running = true;
    sim_protection_enter(queue->device);
    while (queue->first && queue->completed < position && !sim_sticky_error) {
        sim_work *work = queue->first;
        queue->first = work->next;
        await_release(queue, work);
        sim_call_name = work->name;
        sim_unlock();
        work->run(work->args);
        free(work);
        sim_lock();
        queue->completed++;
    }
    sim_protection_leave(queue->device);
    queue->running = false;
    sim_call_name = waiting_call;
    pthread_cond_broadcast(&progress);
    free_if_spent(queue);
}

static void reach(sim_mark mark)
{
    for (sim_queue *queue; !sim_sticky_error && (queue = short_of(mark));) {
        if (queue->running)
            pthread_cond_wait(&progress, &sim_mutex);
        else
            run_until(queue, mark.position);
    }
}

static int wait_result(void)
{
    return sim_sticky_error ? sim_error(sim_sticky_error) : 0;
}

int sim_wait(sim_mark mark)
{
    sim_count(SIM_SYNCHRONIZATIONS, !sim_mark_reached(mark));
    reach(mark);
    return wait_result();
}

/* The device's newest queue that is older than `id`. */
static const sim_queue *older_queue(int device, uint64_t id)
{
    const sim_queue *queue = queues;
    while (queue && (queue->device != device || queue->id >= id))
        queue = queue->next;
    return queue;
}

int sim_wait_for_device(int device)
{
    sim_count(SIM_SYNCHRONIZATIONS, 1);
    /* The list may change during each wait, so the walk goes by id. */
    sim_mark mark = {.queue = UINT64_MAX};
    for (const sim_queue *queue; (queue = older_queue(device, mark.queue));) {
        mark = sim_queue_end(queue);
        reach(mark);
    }
    return wait_result();
}
