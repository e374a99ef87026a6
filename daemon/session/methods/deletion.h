/* A request that frees names, and is answered once their saved copies are gone too. */
#ifndef LAD_DAEMON_SESSION_METHODS_DELETION_H
#define LAD_DAEMON_SESSION_METHODS_DELETION_H

#include "daemon/core/saved/deleting.h"
#include "daemon/session/methods/methods.h"

/* With room for `most` of the user's records. The sender of the message pays for it. */
lad_status lad_deletion_request_new(lad_message *message, lad_user *user, size_t most,
                                    lad_deletion **deletion);
/* A NULL deletion is answered at once. */
void lad_deletion_request_submit(lad_deletion *deletion, lad_message *message);

#endif
