/* What the methods that are "fast, then checked" share: telling whether one pays, and reading its checks. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_ATTEMPT_H
#define LAD_BACKENDS_OPS_ALGEBRA_ATTEMPT_H

#include "backends/ops/algebra/stack.h"

/* False if the job has no room for an attempt, or its matrices are so small that comparing the estimates
 * would take as long as the standard method. */
bool lad_may_attempt(const lad_exec *x, lad_stack a);

/* At the device's peak; `flops` are in the dtype. Needs lad_may_attempt. */
double lad_arithmetic_ns(const lad_exec *x, lad_dtype dtype, double flops);

typedef void lad_steps(lad_exec *x, const void *problem);
/* What the backend expects the steps to take if every check passes; infinite if it declines one. It is the
 * time on one thread, so that a job gets the same method in either lane. Needs lad_may_attempt. */
double lad_estimate_ns(const lad_exec *x, lad_steps *steps, const void *problem);

/* Waits for the device, and gives the largest of the real numbers, or NaN if one is. It is 0 in a cost
 * estimate or a dry run, so a check is written to pass with 0. */
double lad_fetch_largest(lad_exec *x, lad_stack numbers);
/* Whether every number, of some that are not negative, is between 1 / most and most. */
bool lad_are_within(lad_exec *x, lad_stack numbers, double most);
/* Whether any entry, of any dtype, is not 0. */
bool lad_fetch_any(lad_exec *x, lad_stack a);

/* A packed column-major stack as one matrix. */
static inline lad_stack lad_side_by_side(lad_stack a)
{
    return lad_stack_packed(a.data, a.dtype, 1, a.rows, a.cols * a.count);
}

/* A dry run for scratch must go through every step that an attempt might take, and then its fallback. */
static inline bool lad_takes_every_step(const lad_exec *x)
{
    return x->is_dry_run && !x->meter;
}

#endif
