/* Driving a link from its socket's events and its session's changes. */
#ifndef LAD_DAEMON_LINKS_EVENTS_H
#define LAD_DAEMON_LINKS_EVENTS_H

#include "daemon/links/link.h"

/* Takes over `fd`. */
void lad_link_open(lad_links *links, int fd, lad_transport transport);

#endif
