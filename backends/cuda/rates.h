/* A card's peak rates, from its attributes. */
#ifndef LAD_BACKENDS_CUDA_RATES_H
#define LAD_BACKENDS_CUDA_RATES_H

#include "backends/device_facts.h"

/* Never fails: an attribute that the driver does not give is taken to be that of a modest card. */
lad_rates lad_cuda_rates(int ordinal);

#endif
