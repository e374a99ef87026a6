/* Stopping on a signal or after a lost device: work drains, @ names go to disk, and the loop ends. */
#ifndef LAD_DAEMON_ADMIN_STOPPING_H
#define LAD_DAEMON_ADMIN_STOPPING_H

#include "daemon/links/link.h"

typedef struct lad_stopping {
    lad_links *links;
    uv_signal_t signals[2];
    lad_timer drain;
} lad_stopping;

/* Once the core has started. */
void lad_stopping_open(lad_stopping *self, lad_links *links);
void lad_stopping_close(lad_stopping *self);
/* At the end of each turn while the core is stopping. Stops the loop once all is done. */
void lad_stopping_update(lad_stopping *self);

#endif
