/* What a backend tells of a device that it has opened. */
#ifndef LAD_BACKENDS_DEVICE_FACTS_H
#define LAD_BACKENDS_DEVICE_FACTS_H

#include <stddef.h>

typedef struct lad_device_facts {
    char model[128];     /* "NVIDIA H100 80GB HBM3" */
    char libraries[192]; /* versions of the driver and libraries */
    char warning[192];   /* for the log, or empty */
    size_t memory_bytes; /* free at the start; 0 for the host */
} lad_device_facts;

#endif
