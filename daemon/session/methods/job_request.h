/* A request that is answered by one job. */
#ifndef LAD_DAEMON_SESSION_METHODS_JOB_REQUEST_H
#define LAD_DAEMON_SESSION_METHODS_JOB_REQUEST_H

#include "daemon/session/methods/methods.h"

typedef struct lad_job_request {
    lad_pending pending;
    lad_core_job *job;
    /* Packs the reply after a success. A new request replies as `run` does. */
    void (*reply)(struct lad_job_request *request, lad_outbox *out);
    uint64_t slices_sent;
    size_t spill_above;
    bool peeks;
    uint64_t spilled[LAD_RESULT_COUNT];
    size_t name_size;
    char name[]; /* of the channel that it streams to, or of the tensor that it puts */
} lad_job_request;

/* Makes the request and its job, whose sources the caller then fills. */
lad_status lad_job_request_new(lad_message *message, const lad_job_spec *spec, int input_count, lad_text name,
                               lad_job_request **request);
/* For one that was not submitted. */
void lad_job_request_discard(lad_job_request *request);
/* Binds the names in `keep` that have data, one per output, and starts the job. */
void lad_job_request_submit(lad_job_request *request, lad_message *message,
                            const lad_text keep[LAD_MAX_OUTPUTS], int64_t timeout_ms);

#endif
