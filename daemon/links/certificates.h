/* The daemon's own certificate, and its clients'. */
#ifndef LAD_DAEMON_LINKS_CERTIFICATES_H
#define LAD_DAEMON_LINKS_CERTIFICATES_H

#include "daemon/base/settings/settings.h"
#include "protocol/tls/stream.h"

#include <openssl/ssl.h>

/* Reads the files that [tls] names. *context is NULL if it names none, which is an error if `is_needed`.
 * The caller frees it with SSL_CTX_free, after which connections that were made with it go on. */
lad_status lad_certificates_load(const lad_settings *settings, bool is_needed, SSL_CTX **context,
                                 lad_error *err);

/* Accepts NULL. */
bool lad_certificate_was_shown(const lad_tls *tls);
/* The user whom the client's certificate names, if `context`, which may be newer than the connection,
 * trusts it. The name is the settings'. */
lad_status lad_certificate_user(const lad_tls *tls, SSL_CTX *context, const lad_settings *settings,
                                const char **name, lad_error *err);

#endif
