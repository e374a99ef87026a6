/* A request that frees names, and is answered once their saved copies are gone too. */
#ifndef LAD_DAEMON_SESSION_METHODS_DELETION_H
#define LAD_DAEMON_SESSION_METHODS_DELETION_H

#include "daemon/core/saved/deleting.h"
#include "daemon/session/methods/methods.h"

/* With room for `most` of the user's records. The sender of the message pays for it. */
lad_status lad_deletion_request_new(lad_message *message, lad_user *user, size_t most,
                                    lad_deletion **deletion);
/* Unbinds the name, if it is bound, and adds its files to the deletion, which may be NULL. */
void lad_free_name(lad_names *names, lad_text name, lad_deletion *deletion);
/* Answers the session's request `id`: at once, for a deletion that is NULL or empty. */
void lad_deletion_request_submit(lad_deletion *deletion, lad_session *session, uint32_t id);

#endif
