#include "backends/cpu/team.h"

#include "backends/cpu/cpu.h"
#include "protocol/polling.h"

#include <omp.h>
#include <sched.h>
#include <semaphore.h>

/* Waking many threads takes as long as the shorter of the jobs that they share. */
#define AWAKE_NS (2 * LAD_NS_PER_MS)

typedef struct team_rest {
    sem_t over, settled;
    bool spins;
    atomic_int unwoken;
    atomic_bool taken[CPU_SETSIZE]; /* cores */
} team_rest;

static void await(sem_t *semaphore, bool spins)
{
    static _Thread_local lad_polling polling;
    for (bool polls = spins && lad_polling_begin(&polling, AWAKE_NS); polls;
         polls = lad_polling_goes_on(&polling)) {
        if (sem_trywait(semaphore) == 0) {
            lad_polling_succeed(&polling);
            return;
        }
    }
    while (sem_wait(semaphore) != 0)
        continue;
}

static bool take(team_rest *rest, int core)
{
    return core < 0 || core >= CPU_SETSIZE || !atomic_exchange(&rest->taken[core], true);
}

/* A thread that moves is not bound to its new core, so the kernel can still make way for others. */
static void find_own_core(team_rest *rest)
{
    cpu_set_t allowed, own;
    if (take(rest, sched_getcpu()) || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &allowed) && take(rest, core)) {
            CPU_ZERO(&own);
            CPU_SET(core, &own);
            sched_setaffinity(0, sizeof own, &own);
            sched_setaffinity(0, sizeof allowed, &allowed);
            return;
        }
    }
}

/* Each thread wakes two more, so a large team is not woken one by one. */
static void wake_some(team_rest *rest)
{
    for (int i = 0; i < 2 && rest->unwoken-- > 0; i++)
        sem_post(&rest->over);
}

static void lead(team_rest *rest, int others)
{
    take(rest, sched_getcpu());
    rest->unwoken = others;
    wake_some(rest);
    for (int i = 0; i < others; i++)
        await(&rest->settled, rest->spins);
}

static void follow(team_rest *rest)
{
    await(&rest->over, rest->spins);
    wake_some(rest);
    find_own_core(rest);
    sem_post(&rest->settled);
}

void lad_cpu_team_rest(const lad_backend_context *context, bool spins, void (*wait)(void *closure),
                       void *closure)
{
    team_rest rest = {.spins = spins};
    sem_init(&rest.over, 0, 0);
    sem_init(&rest.settled, 0, 0);
#pragma omp parallel num_threads(context->threads)
    if (omp_get_thread_num() == 0) {
        wait(closure);
        lead(&rest, omp_get_num_threads() - 1);
    } else {
        follow(&rest);
    }
    sem_destroy(&rest.over);
    sem_destroy(&rest.settled);
}
