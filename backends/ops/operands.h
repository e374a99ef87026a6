/* What each op is written with: a slice's inputs, outputs, info and reports as views and stacks. */
#ifndef LAD_BACKENDS_OPS_OPERANDS_H
#define LAD_BACKENDS_OPS_OPERANDS_H

#include "backends/ops/algebra/stack.h"
#include "backends/ops/algebra/view.h"
#include "backends/ops/compose.h"

/* Defines the composition for the row of that name in protocol/ops/rows.inc. */
#define LAD_COMPOSE(name, ...) const lad_composition lad_compose_##name = {__VA_ARGS__}

/* A tensor, or the constant for a bare number. */
lad_view lad_input_view(const lad_slice *slice, int input);

/* Of the inputs and the first output. */
double lad_joined_bytes(const lad_slice *slice);

/* For an op that is shaped by update: makes the output hold the first input's whole tensor, which costs
 * nothing in place, and gives that input's view of the output. No other input overlaps it. */
lad_view lad_update_target(lad_exec *x, const lad_slice *slice);

/* An input over its own batch, which is empty if the slice is. */
lad_stack lad_own_input(lad_exec *x, const lad_slice *slice, int input);
/* Broadcasts a packed stack from an input's own batch to the slice's. If one matrix serves the whole slice,
 * the result still has only that. */
lad_stack lad_spread(lad_exec *x, const lad_slice *slice, int input, lad_stack own);
lad_stack lad_input(lad_exec *x, const lad_slice *slice, int input);
/* The same, as lad_require_hermitian gives it if the job is strict. The slice's info must be cleared. */
lad_stack lad_hermitian_input(lad_exec *x, const lad_slice *slice, int input);
/* A packed column-major place in which to destroy the first input, of which `a` is a view: its own memory
 * if nothing reads it later. */
lad_stack lad_place_to_factor(lad_exec *x, const lad_slice *slice, lad_stack a);

lad_stack lad_output(const lad_slice *slice, int output);
/* The slice's info, holding garbage; and the same, cleared. */
lad_stack lad_info(const lad_slice *slice);
lad_stack lad_cleared_info(lad_exec *x, const lad_slice *slice);
/* Writes a report, once info is final: NaN for the matrices that failed. */
void lad_report_put(lad_exec *x, const lad_slice *slice, lad_report report, lad_stack values);

#endif
