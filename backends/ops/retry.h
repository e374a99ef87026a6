/* Second and third tries, by a sturdier method, at the matrices of a slice whose results failed their check.
 */
#ifndef LAD_BACKENDS_OPS_RETRY_H
#define LAD_BACKENDS_OPS_RETRY_H

#include "backends/ops/compose.h"

/* Runs the op's `retry` on the matrices for which h_info, a copy of the slice's info, is LAD_INFO_RETRY.
 * The results of the others stay as they are. */
void lad_retry(lad_exec *x, const lad_slice *slice, const int32_t *h_info);

#endif
