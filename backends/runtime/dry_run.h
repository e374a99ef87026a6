/* What a job would cost on a device, by the routines that its backend would choose. */
#ifndef LAD_BACKENDS_RUNTIME_DRY_RUN_H
#define LAD_BACKENDS_RUNTIME_DRY_RUN_H

#include "backends/runtime/device.h"
#include "backends/runtime/slicing.h"

typedef struct lad_quote {
    lad_cost cost; /* of the arithmetic, with inputs and results on the device */
    int routine;   /* the index of the one that takes longest */
    bool declined; /* the cost is then that of the op's nominal flops */
} lad_quote;

/* For the first slice, on good input. It calls no library and touches no tensor, so any thread may ask. */
lad_quote lad_dry_run(const lad_plan *plan, const lad_slicing *slicing, const lad_device *device,
                      int threads);

#endif
