#include "tests/sim/libraries/jacobi.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sim_jacobi_prepare(sim_job *job)
{
    const char *path = getenv("LADSIM_JACOBI_FILE");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return;
    char text[32];
    const int64_t period =
        sim_parse_number("LADSIM_JACOBI_FILE", fgets(text, sizeof text, file), 1, INT64_MAX);
    fclose(file);
    memcpy(job->alpha, &period, sizeof period);
}

void sim_jacobi_finish(const sim_job *job, void *values, int *info)
{
    static _Atomic int64_t seen;
    int64_t period;
    memcpy(&period, job->alpha, sizeof period);
    if (period == 0 || ++seen % period != 0)
        return;
    const sim_operand *operand = &job->operands[0];
    sim_set(operand->type, values, 0, 1.25 * sim_get(operand->type, values, 0));
    *info = (int)operand->rows + 1;
}
