/* Brings a slice's inputs that are views into the form that their op takes. */
#ifndef LAD_BACKENDS_OPS_VIEWED_INPUTS_H
#define LAD_BACKENDS_OPS_VIEWED_INPUTS_H

#include "backends/ops/compose.h"

/* The input has the dtype, layout and shape that `view` shows, and the address of the view's whole. Leaves it
 * packed, or else strided if the op takes that. */
void lad_input_apply_view(lad_exec *x, const lad_slice *slice, int input, const lad_tensor_view *view);
/* Replaces an input by a packed copy in scratch. */
void lad_input_pack(lad_exec *x, const lad_slice *slice, int input);

#endif
