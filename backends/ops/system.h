/* What the solvers of square systems share, once an op has brought its matrix into factors. */
#ifndef LAD_BACKENDS_OPS_SYSTEM_H
#define LAD_BACKENDS_OPS_SYSTEM_H

#include "backends/ops/algebra/factored.h"
#include "backends/ops/compose.h"

typedef struct lad_linear_system {
    lad_factored a;
    /* Where the job gave the matrix itself: that, if it is needed, and its
     * norm. */
    bool has_original;
    lad_stack original, norm;
    bool inverts;   /* b stands for the identity, and holds it only for `verify` or a retry */
    bool is_solved; /* the output has the solution already */
} lad_linear_system;

/* A cleared info for the first input's own matrices, which ends in the slice's by lad_publish_info. */
lad_stack lad_own_info(lad_exec *x, const lad_slice *slice, lad_stack own);
void lad_publish_info(lad_exec *x, const lad_slice *slice, lad_stack info);

/* Applies `strict`, and writes the output and the receipts. The slice's info has what factoring found. A
 * solution that is not finite is marked for a retry, which solves in double precision. */
void lad_solve_system(lad_exec *x, const lad_slice *slice, const lad_linear_system *system, lad_stack b);

#endif
