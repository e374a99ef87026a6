/* Memory that a local client shares with the daemon. */
#ifndef LAD_DAEMON_SESSION_METHODS_REGIONS_H
#define LAD_DAEMON_SESSION_METHODS_REGIONS_H

#include "daemon/session/replies.h"

/* A tensor that has `region` and `offset` in the place of `data`. */
lad_status lad_decode_shared_tensor(lad_session *session, const msgpack_object *map, lad_tensor *tensor,
                                    lad_buffer **buffer, lad_refusal *why);
/* {region, offset, size}: where an output is to go. Without `size` it may use the rest of the region. */
lad_status lad_decode_shared_place(lad_session *session, const msgpack_object *map, lad_buffer **buffer,
                                   lad_refusal *why);
/* Jobs that still use a region keep its memory mapped. */
void lad_regions_clear(lad_session *session);

#endif
