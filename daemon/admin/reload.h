/* SIGHUP. New settings are built and checked off the loop's thread, and then take over in one step. */
#ifndef LAD_DAEMON_ADMIN_RELOAD_H
#define LAD_DAEMON_ADMIN_RELOAD_H

#include "daemon/links/link.h"

typedef struct lad_reload {
    lad_links *links;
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

/* Catches the signal from now on, and acts on it once the loop runs. Borrows `overrides`. */
void lad_reload_open(lad_reload *self, lad_links *links, const lad_overrides *overrides);
/* A reload that is under way will change nothing. */
void lad_reload_close(lad_reload *self);

#endif
