/* QR of one tall matrix from Cholesky's factor of a^H a, which takes a few passes of matrix products where
 * Householder's takes some for each column. The columns of a r^-1 miss being orthonormal by epsilon times the
 * square of the condition number, so unless that is near 1 they are factored again (Fukaya and others, 2014).
 *
 * A function that gives false has found that the standard method is needed. None writes to the matrix. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_CHOLESKY_QR_H
#define LAD_BACKENDS_OPS_ALGEBRA_CHOLESKY_QR_H

#include "backends/ops/algebra/stack.h"

/* a = Q r, with Q = basis last^-1 = basis inverse. The triangles are upper ones, among zeros.
 * They are in double precision if Householder's reflectors would be. */
typedef struct lad_cholesky_qr {
    lad_stack basis, r, last, inverse;
    lad_stack lengths;   /* of the basis's columns, as a row */
    double condition;    /* the Frobenius norm of `inverse`, were those lengths 1 */
    bool is_orthonormal; /* Q is, to a few roundings. Until then r is only as accurate as Q */
} lad_cholesky_qr;

/* The first pass, whose basis is `a`. It succeeds only if a second will, but for rare rounding. */
bool lad_cholesky_qr_begin(lad_exec *x, lad_stack a, lad_cholesky_qr *qr);
/* Makes Q orthonormal. If that takes a second pass, the new basis goes in `room`, or in scratch if NULL. */
bool lad_cholesky_qr_finish(lad_exec *x, lad_cholesky_qr *qr, const lad_stack *room);
/* The same, and signs = a column in r's dtype: the sign that LAPACK gives each entry of r's diagonal. */
bool lad_cholesky_qr_finish_with_signs(lad_exec *x, lad_cholesky_qr *qr, const lad_stack *room,
                                       lad_stack signs);
/* out = Q diag(signs). It may be the room that lad_cholesky_qr_finish had. */
void lad_cholesky_qr_form(lad_exec *x, const lad_cholesky_qr *qr, lad_stack signs, lad_stack out);
/* out = Q c. */
void lad_cholesky_qr_multiply(lad_exec *x, const lad_cholesky_qr *qr, lad_stack c, lad_stack out);

/* Least squares in double precision by the corrected seminormal equations (Bjorck, 1987), from a first pass.
 * `solution` is packed and column-major. It and b may be a batch, and b may be in single precision. */
bool lad_solve_seminormal(lad_exec *x, const lad_cholesky_qr *qr, lad_stack b, lad_stack solution);

#endif
