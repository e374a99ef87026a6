/* A request that is carried out in parts. Its connection takes no message meanwhile, so the client's requests
 * still take effect in the order of arrival. */
#ifndef LAD_DAEMON_SESSION_LONG_REQUEST_H
#define LAD_DAEMON_SESSION_LONG_REQUEST_H

#include "daemon/session/pending.h"

typedef struct lad_long_request {
    lad_long_work work; /* for the owner to start */
    lad_pending pending;
    lad_user *changed;
    size_t held_bytes;
} lad_long_request;

/* `changed`, which may be NULL, is a user whose names it frees. Then none of their connections takes a
 * message either, so none sees the work half done, and a request that is short of memory waits for it. */
void lad_long_request_begin(lad_long_request *request, const lad_pending_kind *kind,
                            const lad_message *message, lad_user *changed);
/* Counts more bytes as the session's overhead, until the request ends. */
void lad_long_request_hold(lad_long_request *request, size_t bytes);
/* Once it is answered. Stops the work, if that has begun. */
void lad_long_request_end(lad_long_request *request);

#endif
