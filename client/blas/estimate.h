/* How long a call should take here and in the daemon: a model, corrected by the calls so far. Any thread. */
#ifndef LAD_CLIENT_BLAS_ESTIMATE_H
#define LAD_CLIENT_BLAS_ESTIMATE_H

#include "client/blas/plan.h"
#include "client/blas/real.h"

#include <time.h>

/* Of any routine, counting the cube of its order as a volume too. */
#define LAD_BLAS_MOST_FLOPS_PER_VOLUME 40

/* A daemon and the way to it. */
typedef struct lad_blas_route {
    bool has_gpu;
    double round_trip_ns, bytes_per_ns;
} lad_blas_route;

/* What is assumed of a daemon on a Unix socket, with the copies at both ends. No route is better. */
#define LAD_BLAS_SAME_BOX(gpu) ((lad_blas_route){(gpu), 5e4, 3})

static inline int64_t lad_blas_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

double lad_blas_flops(const lad_blas_work *work);

/* Times the real library once, for well under a millisecond, and passes what it finds to the next. */
void lad_blas_gauge_library(const lad_blas_symbol *symbol);
/* `flops_per_ns` is of one core, in f64. */
void lad_blas_assume_library(double flops_per_ns, int threads);

/* `bytes` counts both directions. */
double lad_blas_local_ns(const lad_blas_work *work, int64_t now_ns);
double lad_blas_remote_ns(const lad_blas_work *work, const lad_blas_route *route, double bytes,
                          int64_t now_ns);

/* By a margin, since a wrong guess also takes the daemon from others. */
bool lad_blas_is_quicker(const lad_blas_work *work, const lad_blas_route *route, double bytes,
                         int64_t now_ns);
/* On the best of routes; if not, there is no need to connect. */
bool lad_blas_could_be_quicker(const lad_blas_work *work, double bytes, int64_t now_ns);

void lad_blas_learn_local(const lad_blas_work *work, double taken_ns, int64_t now_ns);
void lad_blas_learn_remote(const lad_blas_work *work, const lad_blas_route *route, double bytes,
                           double taken_ns, int64_t now_ns);

#endif
