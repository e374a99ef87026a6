/* Which figures routing goes by: choosing, loading and measuring them, as the settings say. */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_CALIBRATION_H
#define LAD_DAEMON_ENGINE_CALIBRATION_CALIBRATION_H

#include "daemon/engine/calibration/costs_file.h"

typedef struct lad_calibration {
    /* These never change after the start. */
    lad_devices *devices;
    int cpu_threads;
    lad_identity identity;
    const char *directory; /* the settings'; NULL if there is none */

    /* What the last search found, until it is adopted. */
    lad_costs *found;
    lad_error why_not;
} lad_calibration;

/* Once the devices are tested, and before they have workers. Sets devices->costs, which is never NULL from
 * then on. A lost device fails it, but after any other fault in measuring the built-in figures will do. */
lad_status lad_calibration_start(lad_calibration *self, lad_devices *devices, const lad_settings *settings,
                                 lad_error *err);
/* A reload's two steps: the first may block, and is for any thread; the second is for the loop's. */
void lad_calibration_search(lad_calibration *self, const lad_settings *settings);
void lad_calibration_adopt(lad_calibration *self, const lad_settings *settings);
void lad_calibration_destroy(lad_calibration *self);

/* --calibrate: measures devices that are tested, prints the crossovers, and stores the costs. */
lad_status lad_calibrate(lad_devices *devices, const lad_settings *settings, FILE *out, lad_error *err);

#endif
