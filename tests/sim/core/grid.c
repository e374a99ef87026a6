/* A fiber runs thread after thread. Only when one has to wait does it keep the fiber, and another takes
 * over, so a kernel without barriers never switches.
 *
 * Blocks run last to first, and their threads forwards and backwards by turns. Waiting threads resume
 * newest first: the order turns round at each barrier, and one warp runs as far ahead as it can. */
#include "tests/sim/core/grid.h"

#include "tests/sim/core/calls.h"
#include "tests/sim/core/fiber.h"
#include "tests/sim/core/garbage.h"

#include <string.h>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

typedef struct gpu_thread {
    uint3 index;
    unsigned mask; /* of the shuffle that it is in */
    int source;
    uint64_t offered, received;
    sim_fiber *fiber;
} gpu_thread;

static pthread_mutex_t one_kernel = PTHREAD_MUTEX_INITIALIZER;

static sim_fiber host, fibers[SIMCUDA_MAX_THREADS], *idle[SIMCUDA_MAX_THREADS], *active;
static int fiber_count, idle_count;

static struct {
    void (*body)(const void *closure);
    const void *closure;
    uint64_t blocks_left;
    int thread_count;
} grid;

static gpu_thread threads[SIMCUDA_MAX_THREADS];
static int current, unstarted, alive;
static int ready[SIMCUDA_MAX_THREADS], ready_count;

/* Sets of lanes. */
static struct {
    unsigned returned, shuffling;
} warps[SIMCUDA_MAX_THREADS / SIMCUDA_WARP];

static struct {
    int waiting[SIMCUDA_MAX_THREADS], count, votes, result, line;
} barrier;

static void switch_to(sim_fiber *fiber)
{
    sim_fiber *from = active;
    active = fiber;
    if (fiber != from)
        sim_fiber_switch(from, fiber);
}

static void become(int thread)
{
    current = thread;
    threadIdx = threads[thread].index;
}

static void resume_newest(void)
{
    become(ready[--ready_count]);
    switch_to(threads[current].fiber);
}

static void release_barrier_if_full(void)
{
    if (barrier.count < alive)
        return;
    memcpy(ready, barrier.waiting, (size_t)barrier.count * sizeof *ready);
    ready_count = barrier.count;
    barrier.result = barrier.votes;
    barrier.count = barrier.votes = 0;
}

static void release_shuffle_if_full(int warp, unsigned mask)
{
    const unsigned members = mask & ~warps[warp].returned;
    if (members & ~warps[warp].shuffling)
        return;
    warps[warp].shuffling &= ~members;
    const int first = warp * SIMCUDA_WARP;
    for (unsigned rest = members; rest; rest &= rest - 1) {
        const int thread = first + __builtin_ctz(rest);
        gpu_thread *member = &threads[thread];
        if (member->mask != mask)
            sim_fatal("lanes meet in a shuffle with the masks %#x and %#x", mask, member->mask);
        if (members >> member->source & 1)
            member->received = threads[first + member->source].offered;
        else
            sim_scribble(&member->received, sizeof member->received);
        ready[ready_count++] = thread;
    }
}

static void run_next_thread(void)
{
    unstarted--;
    become(grid.blocks_left % 2 ? grid.thread_count - 1 - unstarted : unstarted);
    grid.body(grid.closure);

    /* Those that waited only for this one may go on. */
    const int warp = current / SIMCUDA_WARP;
    warps[warp].returned |= 1U << current % SIMCUDA_WARP;
    alive--;
    for (unsigned rest = warps[warp].shuffling; rest; rest &= (rest - 1) & warps[warp].shuffling)
        release_shuffle_if_full(warp, threads[warp * SIMCUDA_WARP + __builtin_ctz(rest)].mask);
    if (barrier.count)
        release_barrier_if_full();
}

static uint3 unflatten(uint64_t position, dim3 extent)
{
    return (uint3){(unsigned)(position % extent.x), (unsigned)(position / extent.x % extent.y),
                   (unsigned)(position / extent.x / extent.y)};
}

static void begin_block(void)
{
    blockIdx = unflatten(--grid.blocks_left, gridDim);
    unstarted = alive = grid.thread_count;
    memset(warps, 0, sizeof warps);
    if (grid.thread_count % SIMCUDA_WARP)
        warps[grid.thread_count / SIMCUDA_WARP].returned = ~0U << grid.thread_count % SIMCUDA_WARP;
}

static _Noreturn void deadlock(void)
{
    sim_fatal("deadlock: %d threads of a block wait at a barrier and %d in shuffles", barrier.count,
              alive - barrier.count);
}

static void serve(void)
{
    for (;;) {
        if (ready_count) {
            idle[idle_count++] = active;
            resume_newest();
        } else if (unstarted) {
            run_next_thread();
        } else if (alive) {
            deadlock();
        } else if (grid.blocks_left) {
            begin_block();
        } else {
            idle[idle_count++] = active;
            switch_to(&host);
        }
    }
}

static sim_fiber *idle_fiber(void)
{
    if (idle_count)
        return idle[--idle_count];
    sim_fiber_init(&fibers[fiber_count], serve);
    return &fibers[fiber_count++];
}

/* Returns once the current thread has been made ready and its turn has come. */
static void suspend(void)
{
    threads[current].fiber = active;
    if (ready_count)
        resume_newest();
    else if (unstarted)
        switch_to(idle_fiber());
    else
        deadlock();
}

int simcuda_barrier(int vote, int line)
{
    if (barrier.count && barrier.line != line)
        sim_fatal("threads of a block wait at two barriers, on lines %d and %d", barrier.line, line);
    barrier.line = line;
    barrier.votes += vote != 0;
    barrier.waiting[barrier.count++] = current;
    release_barrier_if_full();
    suspend();
    return barrier.result;
}

int simcuda_lane(void)
{
    return current % SIMCUDA_WARP;
}

uint64_t simcuda_shuffle(unsigned mask, uint64_t value, int source)
{
    const int lane = current % SIMCUDA_WARP, warp = current / SIMCUDA_WARP;
    if (!(mask >> lane & 1))
        sim_fatal("lane %d shuffles with the mask %#x, which leaves it out", lane, mask);
    gpu_thread *self = &threads[current];
    self->mask = mask;
    self->offered = value;
    self->source = source;
    warps[warp].shuffling |= 1U << lane;
    release_shuffle_if_full(warp, mask);
    suspend();
    return self->received;
}

void sim_grid_run(const simcuda_kernel *kernel, const void *closure)
{
    pthread_mutex_lock(&one_kernel);
    gridDim = kernel->grid;
    blockDim = kernel->block;
    grid.body = kernel->thread;
    grid.closure = closure;
    grid.blocks_left = (uint64_t)gridDim.x * gridDim.y * gridDim.z;
    grid.thread_count = 0;
    for (unsigned z = 0; z < blockDim.z; z++)
        for (unsigned y = 0; y < blockDim.y; y++)
            for (unsigned x = 0; x < blockDim.x; x++)
                threads[grid.thread_count++].index = (uint3){x, y, z};
    active = &host;
    switch_to(idle_fiber());
    pthread_mutex_unlock(&one_kernel);
}
