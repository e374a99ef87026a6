#include "tests/sim/core/cards.h"

#include "tests/sim/core/calls.h"

#include <cusolverDn.h>
#include <stdlib.h>
#include <string.h>

/* The calls that fail in each condition, and how. */
static const struct condition {
    const char *name, *calls;
    int code;
} conditions[] = {
    {"good", "", 0},
    {"wrong", "", 0},
    {"too_old", "cublasCreate_v2", CUBLAS_STATUS_ARCH_MISMATCH},
    {"no_code", "cudaFuncGetAttributes cudaLaunchKernel", cudaErrorNoKernelImageForDevice},
    {"new_ptx", "cudaFuncGetAttributes cudaLaunchKernel", cudaErrorUnsupportedPtxVersion},
    {"taken", "cudaSetDevice", cudaErrorDevicesUnavailable},
    {"no_pools", "cudaMemPoolCreate", cudaErrorNotSupported},
    {"no_solver", "cusolverDnCreate", CUSOLVER_STATUS_INTERNAL_ERROR},
    {"leaves_bus", "cusolverDnXgetrf", cudaErrorUnknown},
};

static const struct condition *cards[SIM_MAX_DEVICES];
static unsigned gone;

void sim_cards_start(void)
{
    char list[160], *rest = list;
    sim_set_text(list, sizeof list, getenv("LADSIM_CARDS"));
    for (int device = 0; device < SIM_MAX_DEVICES; device++) {
        const char *name = rest && *rest ? strsep(&rest, ",") : "good";
        for (size_t i = 0; i < sizeof conditions / sizeof *conditions; i++)
            if (strcmp(name, conditions[i].name) == 0)
                cards[device] = &conditions[i];
        if (!cards[device])
            sim_fatal("LADSIM_CARDS: there is no condition \"%s\"", name);
    }
}

bool sim_card_is(int device, const char *condition)
{
    return strcmp(cards[device]->name, condition) == 0;
}

bool sim_card_is_gone(int device)
{
    return device < 0 ? gone != 0 : gone >> device & 1;
}

static bool lists(const char *calls, const char *name)
{
    const char *found = *calls ? strstr(calls, name) : NULL;
    return found && found[strlen(name)] <= ' ';
}

int sim_card_error(int device, const char *name)
{
    if (!sim_card_is_gone(device) && !lists(cards[device]->calls, name))
        return 0;
    if (cards[device]->code == cudaErrorUnknown)
        gone |= 1U << device;
    return cards[device]->code;
}
