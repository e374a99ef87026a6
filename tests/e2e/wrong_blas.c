/* Preloaded into a daemon under test, this spoils one element of what one routine of OpenBLAS gives.
 *
 * LAD_WRONG_ROUTINE  its name, such as dgemm
 * LAD_WRONG_FROM     only where its first extent is at least this (0)
 * LAD_WRONG_THREADS  only where its caller has at least so many threads (0)
 * LAD_WRONG_CORE     only under the core types that this names (all)
 * LAD_WRONG_CRASH    if set, it crashes instead */
#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static long number(const char *variable)
{
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 10) : 0;
}

/* `name` ends in an underscore. */
static void spoil(const char *name, const int *extent, void *output)
{
    const char *routine = getenv("LAD_WRONG_ROUTINE"), *cores = getenv("LAD_WRONG_CORE");
    if (!routine || strncmp(name, routine, strlen(name) - 1) != 0 || *extent < number("LAD_WRONG_FROM") ||
        omp_get_max_threads() < number("LAD_WRONG_THREADS") ||
        (cores && !strstr(cores, openblas_get_corename())))
        return;
    if (getenv("LAD_WRONG_CRASH"))
        raise(SIGILL);
    if (*name == 's' || *name == 'c')
        *(float *)output += 1;
    else
        *(double *)output += 1;
}

/* Every argument of a Fortran routine takes one word, and words past its last are ignored. */
#define WORDS(type)                                                                                     \
    type p0, type p1, type p2, type p3, type p4, type p5, type p6, type p7, type p8, type p9, type p10, \
        type p11, type p12, type p13, type p14, type p15, type p16, type p17, type p18
#define WRAP(name, extent, output)                                  \
    __attribute__((visibility("default"))) void name(WORDS(void *)) \
    {                                                               \
        void (*real)(WORDS(void *));                                \
        *(void **)&real = dlsym(RTLD_NEXT, #name);                  \
        real(WORDS());                                              \
        spoil(#name, extent, output);                               \
    }

WRAP(sgemm_, p2, p11)
WRAP(dgemm_, p2, p11)
WRAP(cgemm_, p2, p11)
WRAP(zgemm_, p2, p11)
WRAP(sgemv_, p1, p9)
WRAP(ctrsm_, p4, p9)
WRAP(dtrsv_, p3, p6)
WRAP(spotrf_, p1, p2)
WRAP(sgetrf_, p0, p2)
WRAP(cgeqrf_, p0, p2)
WRAP(sorgqr_, p0, p3)
WRAP(zlarfb_, p4, p11)
WRAP(cheevd_, p2, p5)
WRAP(sgeev_, p2, p5)
WRAP(dgesdd_, p1, p5)
