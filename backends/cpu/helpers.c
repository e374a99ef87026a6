#include "backends/cpu/helpers.h"

#include "backends/cpu/cpu.h"
#include "backends/signals.h"
#include "protocol/polling.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

/* A client takes this long for its next request once a job has emptied its caches. */
#define BETWEEN_JOBS_NS (500 * LAD_NS_PER_US)
/* Within a short job no thread spins for longer. */
#define LONGEST_SPIN_NS (2 * LAD_NS_PER_MS)
/* A helper has lost its core if it runs for less than half of such a time. */
#define WATCH_NS (40 * LAD_NS_PER_US)
/* Other programs then want the cores, and the helpers rest for so many times the delay. */
#define REST_PER_DELAY 8
#define LONGEST_REST_NS (100 * LAD_NS_PER_MS)
#define STACK_BYTES ((size_t)8 << 20)

enum { ASLEEP, AWAKE, ASKED, WORKING, AWAITED /* working, and the leader sleeps */, DISMISSED };

typedef struct helper_thread {
    _Alignas(128) atomic_int state;
    lad_helpers *all;
    uint64_t worked_ns;
    pthread_t thread;
    clockid_t clock; /* of its processor time */
    sem_t wake;
} helper_thread;

/* The thread that has the helpers is its leader. A helper reads `part` and `closure` only while it is
 * WORKING.
 */
struct lad_helpers {
    helper_thread at[LAD_HELPERS_MOST_THREADS - 1];
    void (*part)(void *closure, int number);
    void *closure;
    int count;
    bool spins;
    atomic_bool has_leader;
    cpu_set_t cores;
    int avoided_core; /* by all helpers, since the leader was there; or -1 */
    uint64_t rests_until_ns;
    sem_t done;
};

static _Thread_local struct {
    lad_helpers *all;
    int number;
    bool is_in_part;
} here;

static bool change(helper_thread *helper, int from, int to)
{
    return helper->state == from && atomic_compare_exchange_strong(&helper->state, &from, to);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void take_part(helper_thread *self)
{
    const uint64_t start_ns = lad_clock_ns();
    self->all->part(self->all->closure, here.number);
    self->worked_ns += lad_clock_ns() - start_ns;
    if (atomic_exchange(&self->state, AWAKE) == AWAITED)
        sem_post(&self->all->done);
}

/* Waits for a job's next primitive, and between jobs for a moment. */
static bool is_soon_asked(const helper_thread *self, lad_polling *polling)
{
    const lad_helpers *all = self->all;
    for (const uint64_t until_ns = lad_clock_ns() + LONGEST_SPIN_NS; self->state == AWAKE;) {
        if (lad_clock_ns() > until_ns)
            return false;
        if (all->has_leader) {
            sched_yield();
            continue;
        }
        if (!lad_polling_begin(polling, BETWEEN_JOBS_NS))
            return false;
        while (self->state == AWAKE && !all->has_leader)
            if (!lad_polling_goes_on(polling))
                return false;
        lad_polling_succeed(polling);
    }
    return true;
}

static void *help(void *closure)
{
    helper_thread *self = closure;
    lad_helpers *all = here.all = self->all;
    here.number = (int)(self - all->at) + 1;
    here.is_in_part = true;
    omp_set_num_threads(1);
    for (lad_polling polling = {0}; self->state != DISMISSED;) {
        if (change(self, ASKED, WORKING))
            take_part(self);
        else if (!(all->spins && is_soon_asked(self, &polling)) && change(self, AWAKE, ASLEEP))
            await(&self->wake);
    }
    return NULL;
}

static bool add_helper(lad_helpers *all)
{
    helper_thread *helper = &all->at[all->count];
    *helper = (helper_thread){.state = AWAKE, .all = all};
    sem_init(&helper->wake, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const sigset_t before = lad_block_signals();
    const bool started = pthread_create(&helper->thread, &attributes, help, helper) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!started)
        return false;
    pthread_setname_np(helper->thread, "helper");
    pthread_getcpuclockid(helper->thread, &helper->clock);
    all->count++;
    all->avoided_core = -1;
    return true;
}

static void tell(helper_thread *helper, int state)
{
    if (atomic_exchange(&helper->state, state) == ASLEEP)
        sem_post(&helper->wake);
}

lad_helpers *lad_helpers_new(bool spins)
{
    lad_helpers *all = aligned_alloc(_Alignof(lad_helpers), sizeof *all);
    if (!all)
        return NULL;
    *all = (lad_helpers){.spins = spins, .avoided_core = -1};
    if (sched_getaffinity(0, sizeof all->cores, &all->cores) != 0)
        CPU_ZERO(&all->cores);
    sem_init(&all->done, 0, 0);
    return all;
}

void lad_helpers_free(lad_helpers *all)
{
    for (int i = 0; all && i < all->count; i++) {
        tell(&all->at[i], DISMISSED);
        pthread_join(all->at[i].thread, NULL);
    }
    free(all);
}

void lad_helpers_borrow(lad_helpers *all, lad_backend_context *context, int threads)
{
    here.all = all;
    all->has_leader = true;
    context->threads = (int)lad_least(threads, lad_least(context->cores, LAD_HELPERS_MOST_THREADS));
}

uint64_t lad_helpers_return(lad_helpers *all, lad_backend_context *context)
{
    here.all = NULL;
    all->has_leader = false;
    context->threads = 1;
    uint64_t ns = 0;
    for (helper_thread *helper = all->at; helper < all->at + all->count; helper++) {
        ns += helper->worked_ns;
        helper->worked_ns = 0;
    }
    return ns;
}

bool lad_helpers_are_here(void)
{
    return here.all != NULL;
}

int lad_cpu_thread_number(void)
{
    return here.all ? here.number : omp_get_thread_num();
}

/* The kernel often wakes a thread on the waker's core, where a helper would be of no use. If the process's
 * cores have changed, this fails, and the helpers run wherever they may. */
static void keep_off_this_core(lad_helpers *all)
{
    const int core = sched_getcpu();
    if (core < 0 || core == all->avoided_core)
        return;
    cpu_set_t others = all->cores;
    CPU_CLR(core, &others);
    for (int i = 0; i < all->count; i++)
        pthread_setaffinity_np(all->at[i].thread, sizeof others, &others);
    all->avoided_core = core;
}

/* Gives the helper this thread's core, which is about to fall idle. */
static void bring_here(lad_helpers *all, const helper_thread *helper)
{
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(sched_getcpu(), &own);
    pthread_setaffinity_np(helper->thread, sizeof own, &own);
    all->avoided_core = -1;
}

static uint64_t processor_ns(const helper_thread *helper)
{
    struct timespec time = {0};
    clock_gettime(helper->clock, &time);
    return (uint64_t)time.tv_sec * 1000 * LAD_NS_PER_MS + (uint64_t)time.tv_nsec;
}

static bool goes_on_working(const helper_thread *helper)
{
    const uint64_t until_ns = lad_clock_ns() + WATCH_NS;
    while (helper->state == WORKING && lad_clock_ns() < until_ns)
        continue;
    return helper->state == WORKING;
}

/* Spins while the helper works, and says whether it has lost its core before it was done. */
static bool stalls(const helper_thread *helper, uint64_t from_ns)
{
    for (uint64_t ran_ns = 0; goes_on_working(helper) && lad_clock_ns() - from_ns < LONGEST_SPIN_NS;) {
        const uint64_t before_ns = ran_ns;
        ran_ns = processor_ns(helper);
        if (ran_ns - before_ns < WATCH_NS / 2)
            return true;
    }
    return false;
}

static void call_off(lad_helpers *all, helper_thread *helper)
{
    if (change(helper, ASKED, AWAKE) || helper->state != WORKING)
        return;
    const uint64_t from_ns = lad_clock_ns();
    const bool has_stalled = all->spins && stalls(helper, from_ns);
    if (!change(helper, WORKING, AWAITED))
        return;
    if (has_stalled)
        bring_here(all, helper);
    await(&all->done);
    const uint64_t now_ns = lad_clock_ns();
    if (has_stalled)
        all->rests_until_ns = now_ns + lad_least_size(REST_PER_DELAY * (now_ns - from_ns), LONGEST_REST_NS);
}

void lad_helpers_run(int threads, void (*part)(void *closure, int number), void *closure)
{
    lad_helpers *all = here.all;
    if (here.is_in_part) {
        part(closure, 0);
        return;
    }
    int asked = lad_clock_ns() < all->rests_until_ns ? 0 : threads - 1;
    while (all->count < asked)
        asked = add_helper(all) ? asked : all->count;
    if (asked > 0)
        keep_off_this_core(all);
    all->part = part;
    all->closure = closure;
    for (int i = 0; i < asked; i++)
        tell(&all->at[i], ASKED);
    here.is_in_part = true;
    part(closure, 0);
    here.is_in_part = false;
    for (int i = 0; i < asked; i++)
        call_off(all, &all->at[i]);
}
