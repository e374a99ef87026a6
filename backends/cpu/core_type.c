#include "backends/cpu/core_type.h"

#include <cblas.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Carries the list of those that were wrong from one start to the next. */
#define REJECTED_VARIABLE "LAD_REJECTED_CORE_TYPES"

/* Lists of core types have a space after each name. */
#define WITHOUT_AVX                                                                                    \
    "Katmai Coppermine Northwood Prescott Banias Atom Core2 Penryn Dunnington Nehalem Athlon Opteron " \
    "Opteron_SSE3 Barcelona Bobcat Nano "
#define WITHOUT_AVX2 WITHOUT_AVX "Sandybridge Bulldozer Piledriver Steamroller "

static bool is_listed(const char *name, const char *list)
{
    const size_t length = strlen(name);
    for (const char *end; (end = strchr(list, ' ')); list = end + 1)
        if ((size_t)(end - list) == length && strncasecmp(list, name, length) == 0)
            return true;
    return false;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

typedef struct candidate {
    const char *name;
    const char *replaces; /* those that are slow enough to be worth a restart */
    bool runs;
} candidate;

/* The tests of features include the operating system's support for the wider registers. */
static candidate fastest_except(const char *excluded)
{
    const candidate candidates[] = {
#if defined(__x86_64__)
        {"SkylakeX", WITHOUT_AVX2,
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
             __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512vl")},
        {"Haswell", WITHOUT_AVX2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
        {"Sandybridge", WITHOUT_AVX, __builtin_cpu_supports("avx")},
        {"Nehalem", "", __builtin_cpu_supports("sse4.2")},
        {"Prescott", "", __builtin_cpu_supports("sse3")},
#elif defined(__aarch64__)
        {"armv8", "", true},
#endif
        {NULL, "", false},
    };
    const bool can_choose = strstr(openblas_get_config(), "DYNAMIC_ARCH") != NULL;
    const candidate *found = candidates;
    while (found->name && (!can_choose || !found->runs || is_listed(found->name, excluded)))
        found++;
    return *found;
}

const char *lad_cpu_core_type(void)
{
    return openblas_get_corename();
}

const char *lad_cpu_better_core_type(void)
{
    const candidate best = fastest_except("");
    return !*variable(LAD_CORE_TYPE_VARIABLE) && is_listed(lad_cpu_core_type(), best.replaces) ? best.name
                                                                                               : NULL;
}

const char *lad_cpu_reject_core_type(void)
{
    /* What was asked for counts too, as the library may have given others in its place. */
    char *rejected;
    if (asprintf(&rejected, "%s %s %s", lad_cpu_core_type(), variable(LAD_CORE_TYPE_VARIABLE),
                 variable(REJECTED_VARIABLE)) < 0)
        return NULL;
    const char *next = setenv(REJECTED_VARIABLE, rejected, 1) == 0 ? fastest_except(rejected).name : NULL;
    free(rejected);
    return next;
}

void lad_cpu_restart_with_core_type(const char *core_type, char **argv)
{
    /* By its real path, which is what names the process. */
    char path[PATH_MAX];
    if (realpath("/proc/self/exe", path) && setenv(LAD_CORE_TYPE_VARIABLE, core_type, 1) == 0)
        execv(path, argv);
}
