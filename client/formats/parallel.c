#include "client/formats/parallel.h"

#include "protocol/least.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* Beyond this, memory and the disk set the pace. */
#define MAX_THREADS 32

typedef struct shared_tasks {
    void (*task)(void *context, int64_t index);
    void *context;
    int64_t count;
    _Atomic int64_t next;
} shared_tasks;

static void *take_tasks(void *argument)
{
    shared_tasks *tasks = argument;
    for (int64_t index; (index = atomic_fetch_add(&tasks->next, 1)) < tasks->count;)
        tasks->task(tasks->context, index);
    return NULL;
}

static int64_t usable_threads(void)
{
    cpu_set_t cores; /* The call fails on a machine with more cores than this holds. */
    return sched_getaffinity(0, sizeof cores, &cores) ? MAX_THREADS
                                                      : lad_least(CPU_COUNT(&cores), MAX_THREADS);
}

void lad_in_parallel(int64_t count, void (*task)(void *context, int64_t index), void *context)
{
    shared_tasks tasks = {.task = task, .context = context, .count = count};
    const int64_t wanted = count > 1 ? lad_least(count, usable_threads()) - 1 : 0;
    pthread_t helpers[MAX_THREADS];
    int64_t started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, take_tasks, &tasks) == 0)
        started++;
    take_tasks(&tasks);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
