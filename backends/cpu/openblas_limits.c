#include "backends/cpu/openblas_limits.h"

#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

/* A build has two buffers for each thread that it allows, and at least this many. */
#define LEAST_BUFFERS 50
/* The worker for long jobs, and the loop's thread. */
#define CALLERS_WITHOUT_PERMIT 2

static sem_t permits;

int lad_openblas_most_threads(void)
{
    static const char key[] = "MAX_THREADS=";
    static _Atomic int most;
    if (most == 0) {
        const char *found = strstr(openblas_get_config(), key);
        most = found ? (int)strtol(found + strlen(key), NULL, 10) : 1;
    }
    return most;
}

static void count_permits(void)
{
    const int most = lad_openblas_most_threads(),
              buffers = 2 * most > LEAST_BUFFERS ? 2 * most : LEAST_BUFFERS;
    sem_init(&permits, 0, (unsigned)(buffers - most - CALLERS_WITHOUT_PERMIT));
}

void lad_openblas_take_permit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_permits);
    while (sem_wait(&permits) != 0)
        continue;
}

void lad_openblas_return_permit(void)
{
    sem_post(&permits);
}
