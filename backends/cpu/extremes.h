/* REDUCE's MAX, MIN, ARGMAX and ARGMIN. */
#ifndef LAD_BACKENDS_CPU_EXTREMES_H
#define LAD_BACKENDS_CPU_EXTREMES_H

#include "backends/cpu/reduction.h"

/* Over the groups of a lad_cpu_reduction. */
lad_cpu_range lad_cpu_find_extremes;

#endif
