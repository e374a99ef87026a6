/* What a job would cost on a device, by the routines that its backend would choose. */
#ifndef LAD_DAEMON_ENGINE_ESTIMATE_H
#define LAD_DAEMON_ENGINE_ESTIMATE_H

#include "daemon/engine/device.h"
#include "daemon/engine/slicing.h"

typedef struct lad_cost_estimate {
    lad_cost cost; /* of the arithmetic, with inputs and results on the device */
    int routine;   /* the index of the one that takes longest */
    bool declined; /* the cost is then that of the op's nominal flops */
} lad_cost_estimate;

/* For the first slice, on good input. It calls no library and touches no tensor, so any thread may ask. */
lad_cost_estimate lad_estimate_cost(const lad_plan *plan, const lad_slicing *slicing,
                                    const lad_device *device, int threads);

#endif
