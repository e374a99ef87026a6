/* The sockets that clients connect to. */
#ifndef LAD_DAEMON_LINKS_LISTENER_H
#define LAD_DAEMON_LINKS_LISTENER_H

#include "daemon/base/settings/settings.h"
#include "protocol/address.h"

struct lad_server;

/* What can be known of the addresses without binding them. */
lad_status lad_listeners_check(const lad_settings *settings, lad_error *err);
/* Takes the sockets that systemd passes, and binds every other address of the settings; with neither, this
 * account's own socket. Clients may connect from now on, and wait until the loop runs. */
lad_status lad_listeners_open(struct lad_server *server, lad_error *err);
/* Once they are open: one of the addresses that the next start will have too. False past the last. */
bool lad_listeners_fixed_address(const struct lad_server *server, size_t index, lad_address *address);
bool lad_listeners_have_tls(const struct lad_server *server);
void lad_listeners_close(struct lad_server *server);

#endif
