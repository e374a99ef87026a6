/* The state directory of a daemon whose settings name none. Several such daemons share a home, perhaps over
 * the network, so each has a folder that is named after its host and its address. */
#ifndef LAD_DAEMON_CORE_SAVED_DEFAULT_DIRECTORY_H
#define LAD_DAEMON_CORE_SAVED_DEFAULT_DIRECTORY_H

#include "daemon/base/settings/settings.h"
#include "daemon/core/saved/directory.h"
#include "protocol/address.h"

/* The daemon's addresses that its next start will have too. */
typedef struct lad_fixed_addresses {
    bool (*at)(const void *context, size_t index, lad_address *address); /* false past the last */
    const void *context;
} lad_fixed_addresses;

/* Where it can have no directory, that is logged, and `directory` stays closed. It
 * fails only if another daemon holds on to the directory. */
lad_status lad_default_directory_open(const lad_settings *settings, const lad_fixed_addresses *addresses,
                                      lad_directory *directory, lad_error *err);

#endif
