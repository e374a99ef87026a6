/* Who is at the other end of a connection. */
#ifndef LAD_DAEMON_LINKS_LOGIN_H
#define LAD_DAEMON_LINKS_LOGIN_H

#include "daemon/links/peer.h"

/* Makes the connection that user's, for good. */
lad_status lad_login(lad_peer *peer, const char *user_name, lad_error *err);
/* After a reload: gives the connection the new limits, or, if its token is no longer its user's, ends it
 * and all its work. */
void lad_login_review(lad_peer *peer);
/* For a client that has shown one. */
lad_status lad_login_by_certificate(lad_peer *peer, lad_error *err);
/* Refuses a `hello` after a delay in which nothing is read, and closes after a few such. */
void lad_login_refuse_slowly(lad_peer *peer, uint32_t id, const lad_error *err);

#endif
