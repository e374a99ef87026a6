/* Costs on disk: the file `calibration` of the state directory. All of this may block. Any thread.
 *
 *   linalgd calibration 1
 *   made-with IDENTITY                                      each line of the identity
 *   bus DEVICE FIXED_NS NS_PER_BYTE
 *   point DEVICE FAMILY DTYPE FLOPS FIXED_NS NS_PER_MATRIX  by rising flops
 *   crc32 HEX                                               of all that is before this line */
#ifndef LAD_DAEMON_ENGINE_CALIBRATION_COSTS_FILE_H
#define LAD_DAEMON_ENGINE_CALIBRATION_COSTS_FILE_H

#include "daemon/engine/cost/model.h"

#define LAD_COSTS_FILE "calibration"

/* All that costs depend on: a line for each device, and a last one for the release. */
typedef struct lad_identity {
    int device_count;
    char lines[LAD_MAX_DEVICES + 1][sizeof((lad_error){0}).message];
} lad_identity;

/* After the self-test, since what it switches off counts. */
void lad_identity_make(lad_identity *identity, const lad_devices *devices, const lad_settings *settings);

/* Makes the directory if it is missing, and checks that it takes a file. */
lad_status lad_costs_file_prepare(const char *directory, lad_error *err);
/* Replaces the file whole or not at all. */
lad_status lad_costs_file_write(const char *directory, const lad_identity *identity, const lad_costs *costs,
                                lad_error *err);
/* LAD_NOT_FOUND if there is no file. One that lacks a line of the identity is stale; it may have more
 * devices. It fills `costs`, which must be new, and is to be dropped after a failure. */
lad_status lad_costs_file_read(const char *directory, const lad_identity *identity, lad_costs *costs,
                               lad_error *err);

#endif
