#include "daemon/engine/calibration/corrections.h"

#include <math.h>

#define LOWER_SAMPLES 2
/* Long work fades more slowly, so that trying a slow device again takes a small share of the time. */
#define LEAST_HALF_LIFE_NS 6e10
#define HALF_LIFE_IN_SAMPLES 100.0

static uint32_t slot_of(uint32_t kind)
{
    return kind * UINT32_C(0x9e3779b1) >> (32 - LAD_CORRECTION_BITS);
}

static float level_of(const float *samples)
{
    float level = -INFINITY;
    for (int i = 0; i < LAD_CORRECTION_SAMPLES; i++) {
        int lower = 0;
        for (int j = 0; j < LAD_CORRECTION_SAMPLES; j++)
            lower += samples[j] < samples[i];
        if (lower <= LOWER_SAMPLES && samples[i] > level)
            level = samples[i];
    }
    return level;
}

void lad_corrections_note(lad_corrections *self, uint32_t kind, double expected_ns, double measured_ns,
                          uint64_t now_ns)
{
    lad_correction *known = &self->at[slot_of(kind)];
    if (known->kind != kind)
        *known = (lad_correction){.kind = kind};
    const float sample =
        (float)log2(fmin(fmax(measured_ns / expected_ns, 1 / LAD_MOST_CORRECTION), LAD_MOST_CORRECTION));
    known->samples[known->next] = sample;
    known->next = (known->next + 1) % LAD_CORRECTION_SAMPLES;
    known->level = level_of(known->samples);
    /* A sample confirms a level if it is nearer to that than to no correction. */
    if (fabsf(sample - known->level) <= fabsf(sample)) {
        known->confirmed_ns = now_ns;
        known->half_life_ns = (float)fmax(LEAST_HALF_LIFE_NS, HALF_LIFE_IN_SAMPLES * measured_ns);
    }
}

double lad_corrections_factor(const lad_corrections *self, uint32_t kind, uint64_t now_ns)
{
    const lad_correction *known = &self->at[slot_of(kind)];
    if (known->kind != kind || known->level == 0)
        return 1;
    const double age_ns = now_ns > known->confirmed_ns ? (double)(now_ns - known->confirmed_ns) : 0;
    return exp2(known->level * exp2(-age_ns / known->half_life_ns));
}
