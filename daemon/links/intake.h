/* Reading a link's bytes, and handing its messages to the login or to its session. */
#ifndef LAD_DAEMON_LINKS_INTAKE_H
#define LAD_DAEMON_LINKS_INTAKE_H

#include "daemon/links/link.h"

/* False if memory is short. */
bool lad_intake_open(lad_link *link);
bool lad_intake_wants_input(const lad_link *link);
/* The socket has input. It is read at once for a user, and in its turn for anybody else. */
void lad_intake_receive(lad_link *link);
/* Handles what was held back, as far as the link may go on. */
void lad_intake_resume(lad_link *link);

#endif
