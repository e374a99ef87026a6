/* One infeed on its way to its outfeed. It works on its own copy of the slots, so a failure leaves the
 * channel's state as it was. Each step is an ordinary job. */
#ifndef LAD_DAEMON_SESSION_CHANNELS_ITEM_H
#define LAD_DAEMON_SESSION_CHANNELS_ITEM_H

#include "daemon/session/channels/program.h"

typedef struct lad_item_run lad_item_run;

typedef struct lad_channel_item {
    lad_list link;
    lad_session *session;
    lad_payer *payer; /* NULL if it was refused */
    const lad_channel_program *program;
    lad_deferred *on_finished; /* posted when `finished` becomes true */
    bool finished;
    const lad_error *error;
    int64_t repeat;
    size_t bytes; /* of the tensors that came with it */
    size_t charged;
    lad_item_run *run; /* from its start */
    lad_job_source infeed[];
} lad_channel_item;

/* Reads `tensors` and `repeat`. */
lad_status lad_item_new(lad_message *message, const lad_channel_program *program,
                        const msgpack_object *tensors, const msgpack_object *repeat, lad_channel_item **item);
/* An item that only keeps an error's place in the order. NULL if memory is short. */
lad_channel_item *lad_item_new_failed(lad_session *session, const lad_channel_program *program,
                                      const lad_error *err);
void lad_item_start(lad_channel_item *item);
/* Does nothing to an item that has finished. */
void lad_item_abort(lad_channel_item *item, const lad_error *err);
/* Packs the outfeed of a finished item. */
void lad_item_pack(const lad_channel_item *item, lad_text channel, uint64_t seq, lad_outbox *out);
/* Makes a good item's slots the program's. */
void lad_item_commit(lad_channel_item *item, lad_channel_program *program);
void lad_item_free(lad_channel_item *item);
/* Visits the futures of its infeed, with NULL for a bare number. */
void lad_item_each_future(const lad_channel_item *item, void (*visit)(lad_future *future));

#endif
