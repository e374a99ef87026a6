/* SIGHUP. New settings are built and checked off the loop's thread, and then take over in one step. */
#ifndef LAD_DAEMON_ADMIN_RELOAD_H
#define LAD_DAEMON_ADMIN_RELOAD_H

#include "daemon/base/loop.h"
#include "daemon/links/certificates.h"

typedef struct lad_reload {
    const lad_overrides *overrides;
    uv_signal_t signal;
    bool working, again, needs_tls;
    /* The pool's thread has these while `working`. */
    uv_work_t work;
    lad_settings fresh;
    SSL_CTX *tls;
    lad_status status;
    lad_error err;
} lad_reload;

struct lad_server;

/* Catches the signal from now on, and acts on it once the loop runs. Borrows `overrides`. */
void lad_reload_open(struct lad_server *server, const lad_overrides *overrides);
/* A reload that is under way will change nothing. */
void lad_reload_close(struct lad_server *server);

#endif
