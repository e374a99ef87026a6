/* Whose time it is while several slices are on one GPU. A worker's clock also runs while its kernels wait for
 * another's, and CUDA does not tell the two apart. So each moment is charged once, to the slice that is first
 * in line: the oldest long one, whose blocks fill the GPU, or else the oldest short one.
 *
 * A slice that ends while another is still first has passed it, and so has run in that one's time. It takes
 * over as much of that time as its estimate says, and none of its wait. Loop thread only. */
#ifndef LAD_DAEMON_CORE_JOBS_GPU_TIME_H
#define LAD_DAEMON_CORE_JOBS_GPU_TIME_H

#include "protocol/list.h"

#include <stdint.h>

/* One slice's. */
typedef struct lad_gpu_charge {
    lad_list link;
    const void *job;
    uint64_t ns;  /* so far */
    bool crowded; /* another job has been on the GPU too, so the slice's own clocks say little */
} lad_gpu_charge;

typedef struct lad_gpu_time {
    lad_list long_ones, short_ones; /* of the slices on the GPU, oldest first */
    uint64_t charged_until_ns;
} lad_gpu_time;

void lad_gpu_time_init(lad_gpu_time *time);
void lad_gpu_time_begin(lad_gpu_time *time, lad_gpu_charge *charge, const void *job, bool is_long,
                        uint64_t now_ns);
/* Brings each charge up to that moment. */
void lad_gpu_time_advance(lad_gpu_time *time, uint64_t now_ns);
/* Makes the charge final. It is at most `elapsed_ns`, the worker's own time. */
void lad_gpu_time_end(lad_gpu_time *time, lad_gpu_charge *charge, uint64_t estimate_ns, uint64_t elapsed_ns,
                      uint64_t now_ns);

#endif
