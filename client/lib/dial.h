/* From an address to a connected socket, and on to TLS with a daemon that has proved who it is. */
#ifndef LAD_CLIENT_LIB_DIAL_H
#define LAD_CLIENT_LIB_DIAL_H

#include "client/lib/deadline.h"
#include "protocol/address.h"
#include "protocol/tls/context.h"
#include "protocol/tls/stream.h"

/* Connects to `text`, or if that is NULL to the default sockets in turn. *fd is a blocking socket. */
lad_status lad_dial(const char *text, lad_deadline deadline, lad_address *reached, int *fd, lad_error *err);
/* The caller frees *tls, whatever the outcome. */
lad_status lad_secure(int fd, const lad_address *address, const lad_tls_files *files, lad_deadline deadline,
                      lad_tls **tls, lad_error *err);

#endif
