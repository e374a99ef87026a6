/* Wires the daemon's layers together. */
#ifndef LAD_DAEMON_SERVER_H
#define LAD_DAEMON_SERVER_H

#include "daemon/base/settings/settings.h"

/* Serves until it is told to stop, and gives the exit status. It takes over the settings, and borrows what
 * they were loaded from. */
int lad_server_run(lad_settings settings, const lad_overrides *overrides);

#endif
