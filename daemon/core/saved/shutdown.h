/* Putting every @ name on disk as the daemon stops. Loop thread only.
 *
 * First each name whose tensor the disk lacks gets a note that it is lost. Then the tensors are written one
 * by one, and each takes back its note. So wherever this is cut off, no name comes back as an older tensor.
 */
#ifndef LAD_DAEMON_CORE_SAVED_SHUTDOWN_H
#define LAD_DAEMON_CORE_SAVED_SHUTDOWN_H

#include "daemon/base/heap.h"
#include "daemon/base/long_work.h"
#include "daemon/core/saved/saving.h"

typedef struct lad_shutdown {
    bool begun;
    lad_long_work taking; /* of the names */
    lad_user *user;       /* whose names are being taken; NULL after the last */
    lad_heap unwritten;
    lad_saving saving; /* of the one on top */
} lad_shutdown;

/* Why a job or a request was not finished. */
extern const lad_error lad_stopped;

/* Once no request can come and no disk job is left. It takes the names from their users, as long work. */
void lad_shutdown_begin(struct lad_core *core);
/* After that, whenever no disk job and no long work is left: starts on the tensors. False once none is left
 * to write. */
bool lad_shutdown_write(struct lad_core *core);

#endif
