/* The rules of routing that calibration must follow too. */
#ifndef LAD_DAEMON_CORE_JOBS_ROUTING_H
#define LAD_DAEMON_CORE_JOBS_ROUTING_H

/* How long idle CPU workers take over a batch of small matrices, which they share if it is long enough. */
double lad_route_shared_ns(double matrix_ns, double matrices, int workers);

#endif
