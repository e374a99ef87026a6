/* The outputs' shapes and the cost as a row gives them, and what rules are written with. Private to this
 * folder. */
#ifndef LAD_PROTOCOL_OPS_SHAPES_H
#define LAD_PROTOCOL_OPS_SHAPES_H

#include "protocol/ops/plan.h"

#include <inttypes.h>

#define LAD_REFUSE(err, ...) LAD_FAIL(err, LAD_INVALID_ARGUMENT, __VA_ARGS__)

/* Costs are in the operations that a core's matrix product would do in the same time. */
#define LAD_FLOPS_PER_BYTE 2.0
#define LAD_FLOPS_PER_CALL_OF_LIBM 250.0
#define LAD_FLOPS_PER_MATRIX 1000.0 /* for the calls that a small one takes */

/* An input as "b of shape [3, 4]": pass `.text` of the result within one expression. */
typedef struct lad_input_text {
    char text[sizeof(lad_shape_text) + 32];
} lad_input_text;
lad_input_text lad_input_name(const lad_op *op, int input);
lad_input_text lad_input_describe(const lad_plan *plan, int input);
#define LAD_INPUT_TEXT(plan, input) (lad_input_describe(plan, input).text)

/* Refuses a number that `dtype` cannot hold. */
lad_status lad_plan_check_number(const char *name, lad_number number, lad_dtype dtype, lad_error *err);
/* Resolves an axis of the first input, which may count from the end. */
lad_status lad_plan_find_axis(const lad_plan *plan, int64_t given, int *axis, lad_error *err);
/* Sets the cost of a batched op: for each matrix, operations on real data, and elements visited outside GEMM.
 */
void lad_plan_charge(lad_plan *plan, double real_flops, double elements);

/* Gives `joint` the shape that the inputs from `first` on broadcast to. */
lad_status lad_plan_broadcast_from(const lad_plan *plan, int first, lad_tensor *joint, lad_error *err);
/* Refuses an input that does not broadcast to the shape of `to`. */
lad_status lad_plan_check_broadcast(const lad_plan *plan, int input, const lad_tensor *to, lad_error *err);
/* Gives the first output the shape that all inputs broadcast to, and lets it overwrite them. It lies as the
 * largest input does, which is then read in order. */
lad_status lad_plan_broadcast(lad_plan *plan, lad_error *err);
/* Gives the first output the shape of `x`, which is another tensor, reduced as `axis` and `keepdims` say. */
lad_status lad_plan_reduce(lad_plan *plan, lad_reduction reduction, const lad_tensor *x, const char *name,
                           lad_error *err);

/* Checks the inputs' shapes, and gives the outputs theirs, as the op's `shaping` says. */
lad_status lad_plan_shape(lad_plan *plan, const lad_op_form *form, lad_error *err);

#endif
