/* Where an account's daemons keep their state, unless the settings name a directory. */
#ifndef LAD_DAEMON_BASE_SETTINGS_STATE_HOME_H
#define LAD_DAEMON_BASE_SETTINGS_STATE_HOME_H

#include "daemon/base/settings/settings.h"

/* Once the file is read: gives `state_directory` its default, and takes `none` for NULL. */
lad_status lad_state_home_choose(lad_settings *settings, lad_error *err);
/* For settings with `state_is_default`: makes the directory and those above it, or says why it cannot. */
lad_status lad_state_home_make(const lad_settings *settings, lad_error *err);

#endif
