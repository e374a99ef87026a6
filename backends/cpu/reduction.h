/* How a REDUCE is walked. Each step takes a run of elements, which lies `across` outputs where those are
 * neighbours in memory, and otherwise along the reduced dimension. A group is the outputs that are computed
 * together: up to LAD_CPU_LANES of them across, or else one. */
#ifndef LAD_BACKENDS_CPU_REDUCTION_H
#define LAD_BACKENDS_CPU_REDUCTION_H

#include "backends/cpu/cpu.h"

#define LAD_CPU_LANES INT64_C(512)
/* With fewer groups than this, the reduction of each is cut into as many parts, if it is long enough. */
#define LAD_CPU_PARTS_PER_GROUP INT64_C(32)

typedef double lad_cpu_lanes[2 * LAD_CPU_LANES]; /* a complex sum has two doubles to a lane */

typedef struct lad_cpu_reduction {
    const lad_reduce_args *args;
    lad_dtype dtype;
    int doubles; /* to a lane */
    bool across;
    /* The shapes and strides of `args`, with the dimension of the lanes counted in runs. */
    int64_t group_shape[LAD_MAX_RANK], group_stride[LAD_MAX_RANK], out_stride[LAD_MAX_RANK];
    int64_t step_shape[LAD_MAX_RANK], step_stride[LAD_MAX_RANK];
    int64_t groups, steps, lane_extent, lane_stride;
    double elements;
    bool cut;
    int threads;
    void *workspace; /* a lad_cpu_lanes for each part */
} lad_cpu_reduction;

/* The length of the run at `position`, where the last dimension has `runs` of them. */
static inline int64_t lad_cpu_run_length(const lad_cpu_reduction *job, int64_t position, int64_t runs)
{
    return lad_least(LAD_CPU_LANES, job->lane_extent - (runs == 1 ? 0 : position % runs * LAD_CPU_LANES));
}

#endif
