/* `spill`: a result that is too big to send is kept under a name of the daemon's choosing instead. So a
 * client need not know its size beforehand, and what it then gets in pieces is what the request meant. */
#ifndef LAD_DAEMON_SESSION_METHODS_SPILL_H
#define LAD_DAEMON_SESSION_METHODS_SPILL_H

#include "daemon/session/replies.h"

/* The most bytes to send before spilling; SIZE_MAX if `value` is NULL. */
lad_status lad_decode_spill(const lad_session *session, const msgpack_object *value, size_t *above,
                            lad_error *err);
/* Binds a new name of the session, which *number, never 0, then stands for. */
lad_status lad_spill(lad_session *session, const lad_tensor *tensor, lad_buffer *buffer, uint64_t *number,
                     lad_refusal *why);
/* Takes a spill back. Accepts 0. */
void lad_unspill(lad_session *session, uint64_t number);
/* A tensor's map with `spilled` in the place of `data`. */
void lad_pack_spilled(lad_outbox *out, const lad_tensor *tensor, uint64_t number);

#endif
