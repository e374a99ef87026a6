/* Schur forms of stacks, and equations between them. The rules of lapack.h hold here too. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_SCHUR_H
#define LAD_BACKENDS_OPS_ALGEBRA_SCHUR_H

#include "backends/ops/algebra/screen.h"

/* The matrices z t z^H. `leading` is an i32 for each: how many eigenvalues lie in the region that is first.
 */
typedef struct lad_schur {
    lad_stack t, z, leading;
} lad_schur;

/* Sets the count or flag of each matrix that failed to 0. */
void lad_clear_failed(lad_exec *x, lad_stack numbers, lad_stack info);

/* Of the matrices in form.t. One that fails gets the identity there, so that it is still a Schur form. */
void lad_gees(lad_exec *x, lad_schur form, lad_region first, lad_stack info);
/* A new form of any stack, which is screened into info. */
lad_schur lad_schur_of(lad_exec *x, lad_stack a, lad_stack info);
/* A new form, of the adjoints. */
lad_schur lad_schur_adjoint(lad_exec *x, lad_schur form);
/* out = left middle right^H, in any layouts. */
void lad_transform(lad_exec *x, lad_stack out, lad_stack left, lad_stack middle, lad_stack right);

/* Destroys the pencil of a and b, and gives a new stack of its right Schur vectors. info gains
 * LAD_INFO_NOT_ORDERED or a positive number. */
lad_stack lad_gges(lad_exec *x, lad_stack a, lad_stack b, lad_region first, lad_stack info);
/* Balances finite matrices, and gives the scales d of diag(d)^-1 a diag(d) as a new column. */
lad_stack lad_gebal(lad_exec *x, lad_stack a);
/* c = the solution of a y + y b = c, or of a y b - y = c, for Schur forms that c's matrices may share. Gives
 * a new i32 for each: whether it was so near singular as to be perturbed. */
lad_stack lad_trsyl(lad_exec *x, lad_stack a, lad_stack b, lad_stack c, bool discrete);

#endif
