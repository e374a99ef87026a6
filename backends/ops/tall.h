/* Chooses between an op's standard method and one that starts with Cholesky QR, for a first input that is far
 * from square. */
#ifndef LAD_BACKENDS_OPS_TALL_H
#define LAD_BACKENDS_OPS_TALL_H

#include "backends/ops/compose.h"

typedef struct lad_tall_methods {
    /* For a slice whose first input is one matrix. It leaves the inputs as they are, and gives false if its
     * result fails a check. */
    bool (*fast)(lad_exec *x, const lad_slice *slice);
    void (*standard)(lad_exec *x, const lad_slice *slice);
    bool has_one_pass; /* whatever the matrix's condition */
} lad_tall_methods;

/* Where the backend's costs favour the fast method, each matrix gets that, and then the standard one if it
 * fails. */
void lad_run_tall(lad_exec *x, const lad_slice *slice, lad_tall_methods methods);

#endif
