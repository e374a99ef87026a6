/* Timing each family of ops on each device, from small matrices up for as long as time allows. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_MEASURE_H
#define LAD_DAEMON_ENGINE_CALIBRATION_MEASURE_H

#include "daemon/engine/cost/model.h"

/* Calibrates new costs, in about calibration_time. No worker may be using the devices. What a device declines
 * or has no room for is left out. After a failure the costs are as they were. */
lad_status lad_costs_measure(lad_costs *costs, const lad_settings *settings, lad_error *err);

#endif
