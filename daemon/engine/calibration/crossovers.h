/* What measured costs come to: where each GPU overtakes the CPU. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_CROSSOVERS_H
#define LAD_DAEMON_ENGINE_CALIBRATION_CROSSOVERS_H

#include "daemon/engine/cost/model.h"

/* One idle GPU against the idle CPU, on one family's jobs. */
typedef struct lad_comparison {
    lad_costs *costs;
    int gpu;
    lad_family family;
    int precision;
    bool batches; /* the size is a count of 16 x 16 matrices, and else the order of one */
    bool sent;    /* inputs and outputs cross the bus */
} lad_comparison;

enum { LAD_CROSSOVER_NEVER = 0, LAD_CROSSOVER_UNKNOWN = -1 };

/* The size, to within a tenth, from which the GPU is ahead at all that were tried. */
int64_t lad_crossover(const lad_comparison *comparison);
void lad_crossovers_print(FILE *out, lad_costs *costs);

#endif
