/* A job that takes several requests, its parts. A series queues the next part only when the outbox is
 * nearly empty, so other requests get in between. It takes the answers in order, and ends its job when no
 * part is left, with the first failure if there was one. A part may be a series itself. */
#ifndef LAD_CLIENT_LIB_SERIES_H
#define LAD_CLIENT_LIB_SERIES_H

#include "client/lib/answer.h"

typedef struct lad_series lad_series;

/* Who sends first. Downloads send next to nothing, and jobs in the daemon wait for uploads. */
typedef enum lad_series_rank { LAD_RANK_DOWNLOAD, LAD_RANK_UPLOAD, LAD_RANK_SLICES } lad_series_rank;

/* A kind's struct starts with its lad_series, and is from malloc. */
typedef struct lad_series_kind {
    lad_series_rank rank;
    /* Optional: whether its window has room. */
    bool (*may_send)(const lad_series *series);
    /* Queues one more part, and sets `all_sent` with the last. */
    lad_status (*send)(lad_series *series, lad_error *err);
    /* A part that is done, well or badly. Not called after a failure. */
    lad_status (*take)(lad_series *series, lad_job *part, lad_error *err);
    /* Optional: it has failed before all was sent. */
    void (*stop)(lad_series *series);
    /* Its job is ending, perhaps because the caller let go. The parts are freed afterwards. */
    void (*end)(lad_series *series);
} lad_series_kind;

struct lad_series {
    const lad_series_kind *kind;
    lad_conn *conn;
    lad_job *job;
    lad_series *next;
    lad_job_queue parts;
    lad_answer *answer; /* becomes the job's, on success */
    lad_block *blocks;  /* that parts land in; freed after them */
    lad_error failure;
    bool all_sent;
    bool busy; /* going through its parts, which may call back into it */
};

/* For a zeroed series, and a job that is in its connection's table. */
void lad_series_begin(lad_series *series, const lad_series_kind *kind, lad_job *job);
/* Queues a request as the series' last part, in one message or, if `may_cut`, in as many as it takes. */
lad_status lad_series_add(lad_series *series, const lad_request *request, bool may_cut, lad_error *err);
/* Takes what is done. The series may be gone afterwards, as after a cancel. */
void lad_series_advance(lad_series *series);
void lad_series_cancel(lad_series *series);
/* From lad_conn_finish. */
void lad_series_end(lad_series *series);

bool lad_conn_has_parts_to_send(const lad_conn *conn);
/* Tops up the outbox. False if a series failed instead, so that a job may be done. */
bool lad_conn_refill(lad_conn *conn);

/* upload.c: a put, or a run's big inputs, in pieces. `regions` is as for lad_packing. */
lad_status lad_upload_start(lad_conn *conn, const lad_request *request, const lad_regions *regions,
                            lad_job **job, lad_error *err);
/* Queues the rest of each upload whose name the request binds or frees; with NULL, of every upload. */
void lad_uploads_make_way(lad_conn *conn, const lad_request *request);

/* download.c: the rest of a job whose reply, `result`, has spilled tensors. Takes the job's answer. */
lad_status lad_download_start(lad_job *job, const msgpack_object *result, lad_error *err);
/* Frees what a reply has spilled, if anything. */
void lad_download_decline(lad_conn *conn, const msgpack_object *result);

/* slices.c: a big batch. LAD_OK with a NULL *job if the request is better sent whole. */
lad_status lad_slices_start(lad_conn *conn, const lad_request *request, lad_job **job, lad_error *err);

#endif
