/* Reading the state directory at the start. Loop thread only. */
#ifndef LAD_DAEMON_CORE_SAVED_SCANNING_H
#define LAD_DAEMON_CORE_SAVED_SCANNING_H

#include "daemon/core/core.h"

/* Once users can be made: brings the names back, reading only the notes and the tensors' headers. */
lad_status lad_archive_scan(lad_core *core, lad_error *err);

#endif
