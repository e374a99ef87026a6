/* Finding, opening and testing the devices that the settings ask for. */
#ifndef LAD_DAEMON_DEVICES_H
#define LAD_DAEMON_DEVICES_H

#include "backends/runtime/device.h"
#include "daemon/settings/settings.h"

#include <stdio.h>

typedef struct lad_devices {
    lad_device at[LAD_MAX_DEVICES]; /* the GPUs, then the CPU */
    int count;
    struct lad_costs *costs; /* owned; NULL to route by the built-in figures. Loop thread only */
} lad_devices;

/* A device that is named and missing is an error. Without a driver, CUDA's libraries are never loaded. */
lad_status lad_devices_open(lad_devices *devices, const lad_settings *settings, lad_error *err);
void lad_devices_close(lad_devices *devices);

/* The cores that the CPU's workers have. */
int lad_devices_cpu_threads(const lad_settings *settings);

/* Runs the self-test and switches off what fails, along with what the settings name. With a `table` to
 * print to, the CPU is tested too. Counts the failures in *failed. */
lad_status lad_devices_test(lad_devices *devices, const lad_settings *settings, FILE *table, int *failed,
                            lad_error *err);

/* The devices that a request's `device` allows, as bits by index. */
lad_status lad_devices_select(const lad_devices *devices, lad_text name, uint32_t *allowed, lad_error *err);

#endif
