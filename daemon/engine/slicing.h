/* Cutting a batch into slices. A slice is a box: one index in the axes before `axis`, a range in that
 * axis, and all of those after it. So it is a run of the flattened batch, and the part of each input
 * that it needs is a packed tensor too, however the input is broadcast. */
#ifndef LAD_DAEMON_ENGINE_SLICING_H
#define LAD_DAEMON_ENGINE_SLICING_H

#include "protocol/ops/plan.h"

typedef struct lad_slicing {
    int64_t count; /* of slices; at least 1 */
    int axis;
    int64_t step, steps; /* the range's length, and how many ranges cover the axis */
} lad_slicing;

typedef struct lad_box {
    int64_t index;                                     /* among the slices */
    int64_t start[LAD_MAX_RANK], extent[LAD_MAX_RANK]; /* in the plan's batch axes */
    int64_t first, count;                              /* in the flattened batch */
} lad_box;

/* Slices of at most `most_matrices`, or a single one if the plan cannot be cut. */
lad_slicing lad_slicing_make(const lad_plan *plan, int64_t most_matrices);
lad_box lad_slicing_box(const lad_slicing *slicing, const lad_plan *plan, int64_t index);
/* Narrows an input or output of a batched plan to the box, and gives the offset of that part in bytes. */
size_t lad_box_narrow(const lad_box *box, const lad_plan *plan, int core_rank, lad_tensor *tensor);

#endif
