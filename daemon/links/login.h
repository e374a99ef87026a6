/* Who is at the other end of a link. */
#ifndef LAD_DAEMON_LINKS_LOGIN_H
#define LAD_DAEMON_LINKS_LOGIN_H

#include "daemon/links/link.h"

/* The most that a message may have before the login. */
#define LAD_LOGIN_MESSAGE_BYTES 4096

/* For a new link. On a Unix socket it finds the account, off the loop's thread. */
void lad_login_begin(lad_link *link);
/* For the message of a link without a session. Either it logs the client in, and the message is then for the
 * new session, or it answers the message. */
void lad_login_handle(lad_link *link);
/* After a reload: gives each link the new limits, and ends the links and the work of those whom the settings
 * no longer let in. */
void lad_login_review(lad_links *links);

#endif
