/* An error that outlives the call that reported it. Keeping one cannot fail. */
#ifndef LAD_DAEMON_BASE_KEPT_ERROR_H
#define LAD_DAEMON_BASE_KEPT_ERROR_H

#include "protocol/status.h"

extern const lad_error lad_out_of_memory;

/* Makes *kept, which is NULL or was set here, a copy of `err`; or lad_out_of_memory, if there is no room. */
void lad_error_keep(const lad_error **kept, const lad_error *err);
/* Accepts NULL. */
void lad_error_drop(const lad_error *kept);

#endif
