/* A connection. connect.c opens and closes it, submit.c makes its jobs and conn.c keeps them,
 * transfer.c moves its bytes, and inbox.c hands what arrives to the jobs. */
#ifndef LAD_CLIENT_LIB_CONN_H
#define LAD_CLIENT_LIB_CONN_H

#include "client/lib/block.h"
#include "client/lib/channel.h"
#include "client/lib/dial.h"
#include "client/lib/job_table.h"
#include "client/lib/series.h"
#include "protocol/tls/stream.h"
#include "protocol/wire/frame_reader.h"

/* What the message in progress has landed so far. */
typedef struct lad_landing {
    lad_block *blocks;
    bool short_of_memory;
    const lad_job *borrower; /* whose buffer the latest payload goes to */
} lad_landing;

struct lad_conn {
    int fd;       /* blocking, unless the caller's event loop has changed that */
    lad_tls *tls; /* NULL on a plain socket */
    lad_address_text address;
    int64_t timeout_ms;
    pid_t opener;
    size_t max_message, quota;
    bool cuts;                       /* the daemon has the features that a series needs */
    size_t whole_bytes, piece_bytes; /* more data than the first goes in pieces of the second */
    lad_job *hello;
    lad_error loss; /* LAD_OK until the connection is lost, which is for good */
    bool in_callback;

    lad_recycler *recycler; /* NULL if memory was short */
    lad_job_table unanswered;
    lad_job *first_unreported, *last_unreported;

    lad_series *first_series; /* by rank, then by age */
    size_t sliced_bytes;      /* of the slices in flight */
    lad_channel *first_channel;
    lad_regions regions;
    uint64_t temporaries;

    lad_outbox outbox;
    lad_spare_bytes spare;
    uint64_t queued_at_last_send;
    lad_frame_reader *reader;
    lad_landing landing;
    char received[64 << 10];
};

/* A name of the library's own, for a tensor, a region or a channel. */
typedef struct lad_temporary {
    char text[18];
} lad_temporary;
lad_temporary lad_conn_temporary(lad_conn *conn);

extern const lad_error lad_cancellation;

/* None of these sends, finishes a job or loses the connection. `regions` is as for lad_packing, of which a
 * caller gives at most that and `channel`; a NULL one is empty. */

/* A held job in the table, with no message yet. */
lad_status lad_conn_enrol(lad_conn *conn, const lad_request *request, const lad_regions *regions,
                          lad_job **job, lad_error *err);
lad_status lad_conn_check_size(const lad_conn *conn, const lad_request *request, const lad_packing *given,
                               lad_error *err);
/* As one message, which must fit. */
lad_status lad_conn_queue(lad_conn *conn, const lad_request *request, const lad_packing *given, lad_job **job,
                          lad_error *err);
/* As one message or as an upload. */
lad_status lad_conn_queue_or_cut(lad_conn *conn, const lad_request *request, const lad_regions *regions,
                                 lad_job **job, lad_error *err);
/* A short request that must not go missing: if memory is short, the connection will be lost. */
void lad_conn_tell(lad_conn *conn, const lad_request *request);
/* Binds the request's names of one role to an error. */
void lad_conn_fail_names(lad_conn *conn, const lad_request *request, lad_item_role role,
                         const lad_error *failure);

lad_status lad_conn_check_alive(const lad_conn *conn, lad_error *err);
/* Transfers until the condition holds, as it must once the connection is lost. */
typedef bool lad_condition(const lad_conn *conn, const void *subject);
lad_condition lad_conn_job_is_done;
lad_status lad_conn_await(lad_conn *conn, lad_condition *holds, const void *subject, int64_t timeout_ms,
                          lad_error *err);

/* Ends a job's borrows and gives it its outcome: `failure`, or success if that is NULL. */
void lad_conn_finish(lad_conn *conn, lad_job *job, const lad_error *failure);
/* Finishes a job that nothing more will come for and takes it out of the table, which destroys it if the
 * caller has let go. The series that it is a part of goes on. */
void lad_conn_settle(lad_conn *conn, lad_job *job, const lad_error *failure);
/* Fails every unfinished job with LAD_DISCONNECTED. Only the first reason is kept. */
void lad_conn_lose(lad_conn *conn, const char *format, ...) LAD_PRINTF(2, 3);
/* Lets go of the finished jobs, which then outlive the connection. */
void lad_conn_forget_finished(lad_conn *conn);

/* Writes what the socket takes without blocking, and gives 0 or an errno. It finishes no job. */
int lad_conn_send(lad_conn *conn);
/* Sends if the connection was idle, or if much has been queued. */
void lad_conn_send_if_due(lad_conn *conn);
/* Sends and receives, blocking for at most `timeout_ms` until there is some progress. */
void lad_conn_transfer(lad_conn *conn, int timeout_ms);

/* The frame reader's hook; `context` is the connection. */
void lad_conn_land(void *context, const lad_frame_reader *reader, lad_payload *payload);
void lad_conn_deliver(lad_conn *conn, const lad_frame *frame);
/* Calls a job's stream callback. */
void lad_conn_hand_over(const lad_job *job, int64_t offset, lad_answer *slice);

#endif
