#include "daemon/engine/cost/corrections.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#define LOWER_SAMPLES 2
/* Long work fades more slowly, so that trying a slow device again takes a small share of the time. */
#define LEAST_HALF_LIFE_NS 6e10
#define HALF_LIFE_IN_SAMPLES 100.0

static size_t slot_of(lad_correction_key key)
{
    const uint64_t mixed = (uintptr_t)key.user * UINT64_C(0xff51afd7ed558ccd) + key.kind;
    return mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LAD_CORRECTION_BITS);
}

static bool is_of(const lad_correction *known, lad_correction_key key)
{
    return known->key.user == key.user && known->key.kind == key.kind;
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

void lad_corrections_note(lad_corrections *self, lad_correction_key key, double expected_ns,
                          double measured_ns, uint64_t now_ns)
{
    lad_correction *known = &self->at[slot_of(key)];
    if (!is_of(known, key))
        *known = (lad_correction){.key = key};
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

double lad_corrections_factor(const lad_corrections *self, lad_correction_key key, uint64_t now_ns)
{
    const lad_correction *known = &self->at[slot_of(key)];
    if (!is_of(known, key) || known->level == 0)
        return 1;
    const double age_ns = now_ns > known->confirmed_ns ? (double)(now_ns - known->confirmed_ns) : 0;
    return exp2(known->level * exp2(-age_ns / known->half_life_ns));
}
