/* The shape rules, and what they are written with. Private to this folder.
 *
 * A rule gets inputs whose count and shared dtype are right. It checks their shapes, and describes the
 * outputs and the arithmetic. lad_plan_make then checks the outputs' sizes and adds the cost of writing them.
 */
#ifndef LAD_PROTOCOL_OPS_RULES_H
#define LAD_PROTOCOL_OPS_RULES_H

#include "protocol/ops/plan.h"

#include <inttypes.h>

#define LAD_REFUSE(err, ...) LAD_FAIL(err, LAD_INVALID_ARGUMENT, __VA_ARGS__)

/* Costs are in the operations that a core's matrix product would do in the same time. */
#define LAD_FLOPS_PER_BYTE 2.0

/* An input as "b of shape [3, 4]": pass `.text` of the result within one expression. */
typedef struct lad_input_text {
    char text[sizeof(lad_shape_text) + 32];
} lad_input_text;
lad_input_text lad_input_describe(const lad_plan *plan, int input);
#define LAD_INPUT_TEXT(plan, input) (lad_input_describe(plan, input).text)

/* Broadcasts the inputs' shapes, less their core ranks, to one. */
lad_status lad_plan_broadcast(const lad_plan *plan, int *rank, int64_t shape[LAD_MAX_RANK], lad_error *err);
/* Refuses a number that `dtype` cannot hold. */
lad_status lad_plan_check_number(const char *name, lad_number number, lad_dtype dtype, lad_error *err);

typedef lad_status lad_rule(lad_plan *plan, lad_error *err);

/* matrix_rules.c */
lad_rule lad_rule_matmul, lad_rule_cholesky, lad_rule_triangular_solve, lad_rule_cholesky_solve, lad_rule_lu,
    lad_rule_lu_solve, lad_rule_solve, lad_rule_inv, lad_rule_slogdet, lad_rule_qr, lad_rule_lstsq,
    lad_rule_pinv, lad_rule_eigh, lad_rule_eig, lad_rule_svd, lad_rule_sqdist, lad_rule_diagonal,
    lad_rule_add_diagonal, lad_rule_transpose;

/* tensor_rules.c */
lad_rule lad_rule_arithmetic, lad_rule_transcendental, lad_rule_real_valued, lad_rule_predicate,
    lad_rule_where, lad_rule_sum, lad_rule_norm, lad_rule_reshape, lad_rule_slice, lad_rule_concatenate,
    lad_rule_cast, lad_rule_full, lad_rule_eye, lad_rule_random, lad_rule_sparse_to_dense,
    lad_rule_dense_to_sparse;

#endif
