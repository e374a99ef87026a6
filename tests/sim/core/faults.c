#include "tests/sim/core/faults.h"

#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"
#include "tests/sim/simcuda.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    char pattern[64], arm_file[PATH_MAX];
    int64_t countdown;
    int code;
} failure;
static char orders_file[PATH_MAX];

static void parse_failure(const char *source, const char *text)
{
    char nth[20], code[20];
    if (sscanf(text, "%63[^:]:%19[^:]:%19s", failure.pattern, nth, code) != 3)
        sim_fatal("%s: \"%s\" is not NAME:NTH:CODE", source, text);
    failure.countdown = sim_parse_number(source, nth, 0, INT64_MAX);
    failure.code = (int)sim_parse_number(source, code, 1, INT_MAX);
    failure.arm_file[0] = '\0';
}

void sim_faults_start(void)
{
    const char *fail = getenv("LADSIM_FAIL");
    if (fail && *fail) {
        parse_failure("LADSIM_FAIL", fail);
        sim_set_text(failure.arm_file, sizeof failure.arm_file, getenv("LADSIM_ARM_FILE"));
    }
    sim_set_text(orders_file, sizeof orders_file, getenv("LADSIM_FAIL_LINK"));
}

/* A symbolic link appears whole, which a file's contents do not. */
static void take_orders(void)
{
    char text[128] = "";
    if (!*orders_file || readlink(orders_file, text, sizeof text - 1) < 0)
        return;
    unlink(orders_file);
    parse_failure("LADSIM_FAIL_LINK", text);
}

/* How often a thread polls depends on the clock, so only the first two polls in a row count. */
static bool is_further_poll(const char *name)
{
    static _Thread_local int64_t polls;
    polls = strcmp(name, "cudaEventQuery") == 0 ? polls + 1 : 0;
    return polls > 2;
}

static bool is_sticky(int code)
{
    static const int sticky[] = {214, 220, 226, 700, 702, 709, 710, 714, 715,
                                 716, 717, 718, 719, 721, 810, 911, 999};
    for (size_t i = 0; i < sizeof sticky / sizeof *sticky; i++)
        if (code == sticky[i])
            return true;
    return false;
}

int sim_injected_error(const char *name)
{
    if (is_further_poll(name))
        return 0;
    take_orders();
    if (failure.countdown == 0 || !sim_name_matches(failure.pattern, name))
        return 0;
    if (*failure.arm_file && access(failure.arm_file, F_OK) != 0)
        return 0;
    if (--failure.countdown > 0)
        return 0;
    dprintf(STDERR_FILENO, "simcuda: failing %s with %d\n", name, failure.code);
    sim_count(SIM_FAILURES_INJECTED, 1);
    if (is_sticky(failure.code))
        sim_sticky_error = failure.code;
    return failure.code;
}

void simcuda_fail(const char *pattern, int64_t nth, int code)
{
    sim_lock();
    sim_set_text(failure.pattern, sizeof failure.pattern, pattern);
    failure.arm_file[0] = '\0';
    failure.countdown = pattern ? nth : 0;
    failure.code = code;
    sim_unlock();
}
