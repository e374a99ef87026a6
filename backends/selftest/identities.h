/* For each primitive that libraries compute in blocks: its operands, and the identity that they must satisfy.
 */
#ifndef LAD_BACKENDS_SELFTEST_IDENTITIES_H
#define LAD_BACKENDS_SELFTEST_IDENTITIES_H

#include "backends/selftest/freivalds.h"

/* One item of a batch. An operand that the primitive does not have has no rows. */
typedef union lad_item {
    struct {
        lad_test_factor a, b, c, values, pivots, info;
    };
    lad_test_factor operands[6];
} lad_item;

/* Without data. */
lad_item lad_item_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args);
/* Turns random operands into a well conditioned problem. */
void lad_item_prepare(lad_primitive primitive, const lad_matrix_args *args, const lad_item *item);
/* The relative error of `got`, which may be NaN. Spoils `given`. */
double lad_item_error(lad_primitive primitive, const lad_matrix_args *args, const lad_item *given,
                      const lad_item *got, lad_freivalds probe);

#endif
