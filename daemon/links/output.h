/* Writing a link's replies to its socket. */
#ifndef LAD_DAEMON_LINKS_OUTPUT_H
#define LAD_DAEMON_LINKS_OUTPUT_H

#include "daemon/links/link.h"

/* Writes as much as the socket takes at once, and tells the session. For a link that is not closed. */
void lad_link_flush(lad_link *link);

#endif
