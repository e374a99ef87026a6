/* What only this process can know: how long a call should take in the real library and on the link, and how
 * its own calls have compared with the estimates. The daemon is asked for the rest. Any thread. */
#ifndef LAD_CLIENT_BLAS_ESTIMATE_H
#define LAD_CLIENT_BLAS_ESTIMATE_H

#include "client/blas/plan.h"
#include "client/blas/real.h"
#include "protocol/clock.h"

/* Of any routine, counting the cube of its order as a volume too. */
#define LAD_BLAS_MOST_FLOPS_PER_VOLUME 40

typedef struct lad_blas_route {
    double round_trip_ns, bytes_per_ns;
} lad_blas_route;

/* What is assumed of a Unix socket, with the copies at both ends. No route is better. */
#define LAD_BLAS_SAME_BOX ((lad_blas_route){5e4, 3})

/* `bytes` counts both directions. */
static inline double lad_blas_route_ns(lad_blas_route route, double bytes)
{
    return route.round_trip_ns + bytes / route.bytes_per_ns;
}

double lad_blas_flops(const lad_blas_work *work);

/* Times the real library once, for well under a millisecond, and passes what it finds to the next. */
void lad_blas_time_library(const lad_blas_symbol *symbol);
/* `flops_per_ns` is of one core, in f64. */
void lad_blas_assume_library(double flops_per_ns, int threads);
/* False for one as slow as the reference BLAS. */
bool lad_blas_library_is_tuned(void);

double lad_blas_local_ns(const lad_blas_work *work, uint64_t now_ns);
/* Whether to send a call for which the route and the daemon are estimated at `remote_ns` together. It must be
 * quicker by a margin, since a wrong guess also takes the daemon from others. */
bool lad_blas_is_quicker(const lad_blas_work *work, double remote_ns, uint64_t now_ns);

void lad_blas_learn_local(const lad_blas_work *work, double taken_ns, uint64_t now_ns);
void lad_blas_learn_remote(const lad_blas_work *work, double remote_ns, double taken_ns, uint64_t now_ns);

#endif
