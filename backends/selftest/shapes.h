/* The calls that reach a routine's real code paths. They are found by asking the routine what it accepts and
 * prefers, so a new routine needs no entry here. */
#ifndef LAD_BACKENDS_SELFTEST_SHAPES_H
#define LAD_BACKENDS_SELFTEST_SHAPES_H

#include "backends/selftest/residual.h"

#define LAD_MAX_SHAPES 12

typedef struct lad_shapes {
    lad_residual_case at[LAD_MAX_SHAPES];
    size_t count;
} lad_shapes;

/* Whether the primitive is judged by residuals. The others' trials are cheap at any size that they need. */
bool lad_has_shapes(lad_primitive primitive);
/* For each kind of call that the routine prefers, one of a size past its thresholds. Only if it prefers none
 * at any size, those that it accepts. */
lad_shapes lad_shapes_of(const lad_routine *routine, lad_dtype dtype);

#endif
