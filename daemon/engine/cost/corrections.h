/* Measured time over forecast time: a factor for each user and kind of work. */
#ifndef LAD_DAEMON_ENGINE_COST_CORRECTIONS_H
#define LAD_DAEMON_ENGINE_COST_CORRECTIONS_H

#include <stdint.h>

#define LAD_CORRECTION_SAMPLES 7
#define LAD_CORRECTION_BITS 10
/* No factor is above this, or below its reciprocal. */
#define LAD_MOST_CORRECTION 32.0

typedef struct lad_correction_key {
    const void *user;
    uint32_t kind; /* not 0 */
} lad_correction_key;

typedef struct lad_correction {
    lad_correction_key key;
    int next;
    float samples[LAD_CORRECTION_SAMPLES], level; /* log2 of measured over expected time */
    float half_life_ns;
    uint64_t confirmed_ns;
} lad_correction;

/* A zeroed table is empty. A key may push another one out. */
typedef struct lad_corrections {
    lad_correction at[1 << LAD_CORRECTION_BITS];
} lad_corrections;

/* The factor is the third lowest of a key's last seven ratios, which start as 1. It leans low because a
 * first call, a neighbour or a retry only ever adds time. Both times are positive. */
void lad_corrections_note(lad_corrections *self, lad_correction_key key, double expected_ns,
                          double measured_ns, uint64_t now_ns);
/* A factor that no sample confirms fades to 1, so a device that has lost its work is tried again. */
double lad_corrections_factor(const lad_corrections *self, lad_correction_key key, uint64_t now_ns);

#endif
