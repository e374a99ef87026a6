/* A channel, and the connection's list of them. An item is a job that an outfeed answers. */
#ifndef LAD_CLIENT_LIB_CHANNEL_H
#define LAD_CLIENT_LIB_CHANNEL_H

#include "client/lib/conn.h"

struct lad_channel {
    lad_conn *conn; /* NULL once that is closed */
    struct lad_list link;
    lad_temporary name;
    lad_layout layout;
    lad_job *opening;
    int64_t window, window_bytes; /* 0 until it is open */
    struct lad_list items;        /* until the caller takes them */
    struct lad_list *first_unanswered;
    int64_t unanswered, unanswered_bytes;
    bool closed, freed;
};

/* The item that an outfeed of this channel answers, which it then no longer waits for; NULL if none. */
lad_job *lad_channels_claim_item(lad_conn *conn, lad_text name);
void lad_channel_destroy(lad_channel *channel);
/* Destroys the channels that have been freed and have no item left to be answered. */
void lad_channels_sweep(lad_conn *conn);
/* Once the connection is lost and about to go. */
void lad_channels_orphan(lad_conn *conn);

#endif
