/* Choosing some of a spectrum on the device, without waiting for it. Each result is a new stack, and
 * positions are a column of i64 for each matrix. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_RANKING_H
#define LAD_BACKENDS_OPS_ALGEBRA_RANKING_H

#include "backends/ops/algebra/stack.h"

/* The positions of a real column's entries from the least to the greatest, and then those of its NaNs. */
lad_stack lad_ascending_order(lad_exec *x, lad_stack values);
/* Those of the `count` entries that best suit a LAD_WHICH_ choice, the best first. */
lad_stack lad_best_positions(lad_exec *x, lad_stack values, int which, int64_t count);

/* These take a stack that is not conjugated. */
lad_stack lad_picked_columns(lad_exec *x, lad_stack a, lad_stack positions);
lad_stack lad_picked_entries(lad_exec *x, lad_stack column, lad_stack positions);

#endif
