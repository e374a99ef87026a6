/* Deferred work. Nothing runs until some thread waits for it, and then that thread runs it. */
#ifndef LAD_TESTS_SIM_CORE_QUEUE_H
#define LAD_TESTS_SIM_CORE_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Runs without the lock, and may touch its device's memory. */
typedef void sim_work_function(void *args);

/* The work of one stream. It outlives the stream while any is left. */
typedef struct sim_queue {
    struct sim_queue *next;
    uint64_t id, submitted, completed;
    int device, priority; /* a lower number is more urgent, and 0 the least */
    bool running, abandoned;
    struct sim_work *first, *last;
} sim_queue;

/* A place in a queue: behind its first `position` pieces of work. All zero is always reached. */
typedef struct sim_mark {
    uint64_t queue, position;
} sim_mark;

sim_queue *sim_queue_create(int device);
void sim_queue_abandon(sim_queue *queue);
/* Gives zeroed room for the arguments, to be filled before the lock is let go. */
void *sim_queue_push(sim_queue *queue, sim_work_function *run, size_t bytes);

/* The mark behind all that was pushed, and the one behind the next push. */
sim_mark sim_queue_end(const sim_queue *queue);
sim_mark sim_queue_next(const sim_queue *queue);
bool sim_mark_reached(sim_mark mark);
/* Whether work pushed now is sure to run after the mark. `queue` is NULL for the host. */
bool sim_queue_follows(const sim_queue *queue, sim_mark mark);

/* These run the work, and let go of the lock meanwhile. */
int sim_wait(sim_mark mark);
int sim_wait_for_device(int device);

#endif
