/* What the daemon does with each message. */
#ifndef LAD_DAEMON_SESSION_METHODS_METHODS_H
#define LAD_DAEMON_SESSION_METHODS_METHODS_H

#include "daemon/links/peer.h"

void lad_methods_dispatch(lad_peer *peer, const lad_frame *frame);
/* Lets go of a closed connection's names and regions. */
void lad_methods_forget(lad_peer *peer);
/* Has the data of a `write` land in its tensor, if what came before it tells where. */
bool lad_upload_land(lad_peer *peer, const lad_frame_reader *reader, lad_payload *payload);
/* Fails this connection's unfinished upload of that name, if it has one. */
void lad_upload_cancel(lad_peer *peer, lad_text name);

/* One message in the hands of its method. */
typedef struct lad_message {
    lad_peer *peer;
    uint32_t id;
    const msgpack_object *args; /* a map, or NULL for an empty one */
    lad_refusal why;
} lad_message;

/* A method answers the message, or sees to it that it will be answered, and gives LAD_OK. Otherwise it
 * describes the refusal in `why`, having changed nothing, and may be called again if memory comes free. */
typedef lad_status lad_method(lad_message *message);
/* Called when a refusal is final, for what it must leave behind. */
typedef void lad_aftermath(lad_message *message);

lad_method lad_method_hello, lad_method_status, lad_method_cancel;
lad_method lad_method_run, lad_method_put, lad_method_write, lad_method_fail, lad_method_get;
lad_method lad_method_free, lad_method_list, lad_method_restore, lad_method_save;
lad_method lad_method_open, lad_method_infeed, lad_method_close;
lad_method lad_method_cancel_user, lad_method_free_user;
lad_method lad_method_attach, lad_method_detach;

lad_aftermath lad_refused_keep, lad_refused_put, lad_refused_write, lad_refused_infeed, lad_refused_attach;

#endif
