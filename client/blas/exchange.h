/* Has the daemon carry out a plan. */
#ifndef LAD_CLIENT_BLAS_EXCHANGE_H
#define LAD_CLIENT_BLAS_EXCHANGE_H

#include "client/blas/link.h"

/* Of all its inputs and outputs. */
size_t lad_blas_plan_bytes(const lad_blas_plan *plan);

/* The caller's arrays are written only once every output has arrived, so after a failure they are as they
 * were. `err` is not NULL. */
lad_status lad_blas_exchange(lad_blas_link *link, const lad_blas_plan *plan, double timeout_ms,
                             lad_error *err);
/* What the call would take in the daemon, its queue included. A recent answer for a like call is used again.
 * It is infinite if the daemon would only run a tuned library on this same machine's CPU. */
lad_status lad_blas_ask(lad_blas_link *link, const lad_blas_plan *plan, double *daemon_ns, lad_error *err);

#endif
