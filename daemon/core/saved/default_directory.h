/* The state directory of a daemon whose settings name none. Several such daemons share a home, perhaps over
 * the network, so each has a folder that is named after its host and its address. */
#ifndef LAD_DAEMON_CORE_SAVED_DEFAULT_DIRECTORY_H
#define LAD_DAEMON_CORE_SAVED_DEFAULT_DIRECTORY_H

#include "daemon/server.h"

/* Once the daemon listens. Where it can have no directory, that is logged, and `directory` stays closed. It
 * fails only if another daemon holds on to the directory. */
lad_status lad_default_directory_open(const lad_server *server, lad_directory *directory, lad_error *err);

#endif
