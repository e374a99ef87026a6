/* The process's connections to the daemon: as many as it has had calls in flight at once. */
#ifndef LAD_CLIENT_BLAS_LINK_H
#define LAD_CLIENT_BLAS_LINK_H

#include "client/blas/estimate.h"

#include <sys/types.h>

/* What the daemon has said of calls of about one size. */
typedef struct lad_blas_answer {
    uint64_t key;
    double daemon_ns;
    uint64_t until_ns;
} lad_blas_answer;

enum { LAD_BLAS_ANSWER_BITS = 8 };

typedef struct lad_blas_link {
    lad_conn *conn;
    lad_blas_route route;
    bool is_local; /* on a Unix socket */
    lad_blas_answer answers[1 << LAD_BLAS_ANSWER_BITS];

    struct lad_blas_link *next;
    bool is_taken;
    int fd;
    ino_t socket_inode;
    uint64_t measure_at_ns;
    char *kept, *passing; /* room that stays for the next call, and room for one call */
    size_t kept_bytes, passing_bytes;
} lad_blas_link;

/* A link for this thread alone. NULL if no daemon is reached, and for a while after that. */
lad_blas_link *lad_blas_link_take(void);
/* Ends the use of the link and of its room. `trouble` is NULL, or what went wrong on it; the first is
 * reported. A link that was lost or timed out is closed, which stops its work in the daemon. */
void lad_blas_link_release(lad_blas_link *link, const lad_error *trouble);

/* Times the network for link->route, unless that is fresh or there is none. */
lad_status lad_blas_link_measure(lad_blas_link *link, lad_error *err);

/* Room for one call's arrays, aligned to 64 bytes, or NULL. If *is_shared, the daemon reads it in place. */
char *lad_blas_link_room(lad_blas_link *link, size_t bytes, bool *is_shared);

/* Waits for a job for at most *left_ms, and takes the wait off it. After LAD_TIMED_OUT the connection
 * is closed, so that the job borrows nothing. */
lad_status lad_blas_link_wait(lad_blas_link *link, lad_job *job, double *left_ms, lad_error *err);
/* Sends a request that the daemon answers at once, frees it, and waits. The caller frees *job in any case. */
lad_status lad_blas_link_call(lad_blas_link *link, lad_request *request, lad_job **job, lad_error *err);

#endif
