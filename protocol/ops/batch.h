/* How a batch may be cut into slices, which the daemon and its clients must agree on. */
#ifndef LAD_PROTOCOL_OPS_BATCH_H
#define LAD_PROTOCOL_OPS_BATCH_H

#include "protocol/ops/plan.h"

/* Whether the plan has several matrices, and every run of them is packed in each operand. */
bool lad_batch_can_be_cut(const lad_plan *plan);
/* How many matrices an input has, if the slices read it once from front to back; otherwise 0, as for one that
 * they all share. */
int64_t lad_batch_ordered_matrices(const lad_plan *plan, int input);

#endif
