/* What the module's routines cost. */
#ifndef LAD_BACKENDS_CUDA_COST_H
#define LAD_BACKENDS_CUDA_COST_H

#include "backends/routine.h"

/* The `cost` of every routine. It goes by the primitive and by the way, which is the end of the name. */
lad_cost lad_cuda_cost(const lad_routine *routine, const lad_call *call, const lad_rates *rates, int threads);

#endif
