/* Offers qr, lstsq or pinv to the backend as one call, as fused.h does the square factorizations. */
#ifndef LAD_BACKENDS_OPS_FUSED_QR_H
#define LAD_BACKENDS_OPS_FUSED_QR_H

#include "backends/ops/compose.h"

bool lad_fused_qr(lad_exec *x, const lad_slice *slice);
/* For lstsq and pinv, in double precision whatever the dtype. It leaves to the op's retry each matrix whose
 * least singular value may be under `share` times the largest, or under `noise` once the columns of the tall
 * one of a and a^H have length 1. */
bool lad_fused_lstsq(lad_exec *x, const lad_slice *slice, double noise, double share);

#endif
