/* Reading a saved tensor when it is first needed. Loop thread only. */
#ifndef LAD_DAEMON_CORE_SAVED_LOADING_H
#define LAD_DAEMON_CORE_SAVED_LOADING_H

#include "daemon/core/core.h"

/* For a name that is not bound: binds it if the disk knows it, or says what is wrong with its file. */
lad_status lad_recall_saved(lad_core *core, lad_user *user, lad_text name, lad_refusal *why);
/* If the name's last good tensor may be one that only the disk has, starts to read that, and restores the
 * name. The memory is charged at once, to the request's payer. A refusal changes nothing that a client can
 * see. */
lad_status lad_load_saved(lad_core *core, lad_user *user, lad_binding *binding, const lad_payer *payer,
                          lad_refusal *why);

#endif
