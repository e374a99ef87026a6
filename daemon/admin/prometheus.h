/* The daemon's figures in Prometheus's text format. Loop thread only. */
#ifndef LAD_DAEMON_ADMIN_PROMETHEUS_H
#define LAD_DAEMON_ADMIN_PROMETHEUS_H

#include "daemon/core/core.h"

#include <stdio.h>

#define LAD_PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* False if memory is short. */
bool lad_prometheus_write(lad_core *core, FILE *out);

#endif
