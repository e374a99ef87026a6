/* A card's peak rates, and what the module's routines cost at those rates. */
#ifndef LAD_BACKENDS_CUDA_COST_H
#define LAD_BACKENDS_CUDA_COST_H

#include "backends/routine.h"

/* Never fails: an attribute that the driver does not give is taken to be that of a modest card. */
lad_rates lad_cuda_rates(int ordinal);
/* The `cost` of every routine. One without figures of its own in cost.c goes by its primitive and its way,
 * which is the end of its name. */
lad_cost lad_cuda_cost(const lad_routine *routine, const lad_call *call, const lad_rates *rates, int threads);

#endif
