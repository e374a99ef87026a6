/* Between peer.c (a connection's life and output), intake.c (its input) and login.c (who it is). */
#ifndef LAD_DAEMON_LINKS_PEER_PRIVATE_H
#define LAD_DAEMON_LINKS_PEER_PRIVATE_H

#include "daemon/links/peer.h"

/* False if memory is short. */
bool lad_intake_open(lad_peer *peer);
void lad_intake_close(lad_peer *peer);
/* Lifts the limits on an unauthenticated client's messages. */
void lad_intake_admit(lad_peer *peer);
/* Handles what was held back, as far as the peer may go on. */
void lad_intake_resume(lad_peer *peer);
bool lad_intake_wants_input(lad_peer *peer);
void lad_intake_read(lad_peer *peer);
/* Reads at once for a user, and for an unauthenticated client when its turn comes. */
void lad_intake_hear(lad_peer *peer);

/* Finds the account at the other end of a Unix socket, off the loop's thread. */
void lad_login_by_account(lad_peer *peer);

#endif
