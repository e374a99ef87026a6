/* The rank of QR's triangle R, and least squares with an R that is not invertible. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_RANK_H
#define LAD_BACKENDS_OPS_ALGEBRA_RANK_H

#include "backends/ops/algebra/blas.h"

/* What rounding can account for in a = Q R. `share` is of the largest singular value, once the columns have
 * length 1, and is the arithmetic's. Unless `inexact.data` is NULL the entries are uncertain too, each by
 * `epsilon` times that of `inexact`; the reflectors and scalars are then Q's. */
typedef struct lad_noise {
    double share, epsilon;
    lad_stack inexact, reflectors, scalars;
} lad_noise;

/* Judges the rank with r's columns scaled to length 1, so that their units do not count. Gives 0 if no
 * singular value is below `least`, else the position of the first entry of the diagonal that is, or of the
 * last if there is none. */
lad_stack lad_find_deficiency(lad_exec *x, lad_stack r, double least);

/* These two are for double precision, and count in `rank` the singular values that they keep. */

/* Drops the singular values up to `least` plus `share` times the largest. */
typedef struct lad_cutoff {
    double least, share;
} lad_cutoff;
/* `core` is empty, or holds a matrix with t's singular values. Where some are dropped, it is replaced by one
 * that is block diagonal, with those that are kept in its first block. */
typedef struct lad_truncated {
    lad_stack c, rank, core;
} lad_truncated;
/* c = t^+ c. */
void lad_solve_truncated(lad_exec *x, lad_triangle t, lad_cutoff cutoff, lad_truncated out, lad_stack info);
/* c = r^+ c, or (r^H)^+ c, without what is noise once r's columns are scaled to length 1. */
void lad_solve_deficient(lad_exec *x, lad_stack r, bool adjoint, lad_noise noise, lad_stack c, lad_stack rank,
                         lad_stack info);

#endif
