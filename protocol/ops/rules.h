/* The rules that rows name. Private to this folder.
 *
 * A rule runs when the inputs' count and dtypes are right, and the outputs have their dtypes and, unless the
 * op is shaped by its rule, their shapes. It adds what the row cannot say: further checks, the layouts, work
 * in place and the cost. lad_plan_make then checks the outputs' sizes and adds the cost of writing them. */
#ifndef LAD_PROTOCOL_OPS_RULES_H
#define LAD_PROTOCOL_OPS_RULES_H

#include "protocol/ops/shapes.h"

typedef lad_status lad_rule(lad_plan *plan, lad_error *err);
/* The head of a rule that refuses nothing. */
#define LAD_SURE_RULE(name) lad_status name(lad_plan *plan, lad_error *err __attribute__((unused)))

/* matrix_rules.c */
lad_rule lad_rule_matmul, lad_rule_cholesky, lad_rule_triangular_solve, lad_rule_cholesky_solve, lad_rule_lu,
    lad_rule_lu_solve, lad_rule_solve, lad_rule_qr, lad_rule_lstsq, lad_rule_pinv, lad_rule_eig, lad_rule_svd,
    lad_rule_sqdist, lad_rule_diagonal, lad_rule_add_diagonal, lad_rule_transpose, lad_rule_toeplitz;

/* schur_rules.c */
lad_rule lad_rule_sylvester, lad_rule_riccati, lad_rule_sqrtm, lad_rule_logm;

/* exponential_rules.c */
lad_rule lad_rule_expm, lad_rule_logsumexp, lad_rule_softmax;

/* factor_rules.c */
lad_rule lad_rule_eigh, lad_rule_eigh_by_index, lad_rule_eigh_by_value, lad_rule_generalized_eig,
    lad_rule_basis, lad_rule_cholesky_update, lad_rule_cholesky_append;

/* tensor_rules.c */
lad_rule lad_rule_reshape, lad_rule_slice, lad_rule_concatenate, lad_rule_full, lad_rule_eye,
    lad_rule_sparse_to_dense, lad_rule_dense_to_sparse, lad_rule_assign, lad_rule_block_diagonal;

/* iteration_rules.c */
lad_rule lad_rule_cg, lad_rule_eigsh, lad_rule_svds;

/* expression_rules.c */
lad_rule lad_rule_evaluate, lad_rule_spread;

/* ordering_rules.c */
lad_rule lad_rule_scan, lad_rule_sort, lad_rule_searchsorted, lad_rule_isin, lad_rule_unique;

/* indexing_rules.c */
lad_rule lad_rule_gather, lad_rule_take_along_axis, lad_rule_compress, lad_rule_nonzero, lad_rule_scatter,
    lad_rule_arange, lad_rule_linspace;

#endif
