/* Names as a request sees them: whose they are, what they stand for, and binding them. */
#ifndef LAD_DAEMON_SESSION_METHODS_LOOKUP_H
#define LAD_DAEMON_SESSION_METHODS_LOOKUP_H

#include "daemon/session/methods/methods.h"
#include "protocol/wire/decode.h"

lad_status lad_decode_name(const msgpack_object *value, const char *what, lad_text *name, lad_error *err);
/* Fails on a connection that a load balancer made, since the next one may reach another daemon's @ names. */
lad_status lad_check_direct(const lad_session *session, lad_error *err);
/* The same, for an @ name only. */
lad_status lad_check_name(const lad_session *session, lad_text name, lad_error *err);

/* The user's names for an @ name, else the session's. */
lad_names *lad_names_for(lad_session *session, lad_text name);
lad_status lad_find_binding(lad_session *session, lad_text name, lad_binding **binding, lad_error *err);
/* The same, but it also finds a name that only the disk knows. */
lad_status lad_recall_binding(lad_session *session, lad_text name, lad_binding **binding, lad_refusal *why);
/* What a name stands for now, without a new reference. A tensor that is only on disk starts to load. If the
 * future fails and `restore` would help, its error says so. */
lad_status lad_look_up(lad_session *session, lad_text name, lad_future **future, lad_refusal *why);

/* As lad_names_bind. */
lad_status lad_bind(lad_session *session, lad_text name, lad_future *future, lad_refusal *why);
/* Makes a name stand for an error, so that what follows never reads an older future. Does nothing if
 * `name` is no name. */
void lad_bind_error(lad_session *session, const msgpack_object *name, const lad_error *err);
/* Binds a new pending future and gives a reference to it, also when the name cannot be paid for and so
 * stays unbound. *future is NULL only if memory is short. */
lad_status lad_bind_pending(lad_session *session, lad_text name, lad_future **future, lad_refusal *why);

#endif
