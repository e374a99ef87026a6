/* What the times of real jobs have shown of the figures: a factor for each kind of work. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_CORRECTIONS_H
#define LAD_DAEMON_ENGINE_CALIBRATION_CORRECTIONS_H

#include <stdint.h>

#define LAD_CORRECTION_SAMPLES 7
#define LAD_CORRECTION_BITS 10
/* No factor is above this, or below its reciprocal. */
#define LAD_MOST_CORRECTION 32.0

typedef struct lad_correction {
    uint32_t kind;
    int next;
    float samples[LAD_CORRECTION_SAMPLES], level; /* log2 of measured over expected time */
    float half_life_ns;
    uint64_t confirmed_ns;
} lad_correction;

/* All zeros knows nothing. A kind may push another one out. */
typedef struct lad_corrections {
    lad_correction at[1 << LAD_CORRECTION_BITS];
} lad_corrections;

/* The factor is the third lowest of a kind's last seven ratios, which start as 1. It leans low because a
 * first call, a neighbour or a retry only ever adds time. Both times are positive. */
void lad_corrections_note(lad_corrections *self, uint32_t kind, double expected_ns, double measured_ns,
                          uint64_t now_ns);
/* A factor that no sample confirms fades to 1, so a device that has lost its work is tried again. */
double lad_corrections_factor(const lad_corrections *self, uint32_t kind, uint64_t now_ns);

#endif
