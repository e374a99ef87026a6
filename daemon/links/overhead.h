/* What connections hold that no quota counts: small replies, the message being read, and refused items. Each
 * connection has a little for free, and beyond that all of a user's connections share one bound. */
#ifndef LAD_DAEMON_LINKS_OVERHEAD_H
#define LAD_DAEMON_LINKS_OVERHEAD_H

#include "daemon/links/peer.h"

/* Brings the user's sum up to date with what this connection holds now. */
void lad_overhead_count(lad_peer *peer);
/* Refuses a connection `bytes` of one kind, if they are more than a little and its user is past the bound.
 * `err` may be NULL. */
lad_status lad_overhead_check(const lad_peer *peer, size_t bytes, lad_error *err);

#endif
