/* An operand of a primitive on tensors. */
#ifndef LAD_BACKENDS_PRIMITIVES_STRIDED_H
#define LAD_BACKENDS_PRIMITIVES_STRIDED_H

#include "backends/work.h"

/* Strides count elements, and may be 0 or negative. */
typedef struct lad_strided {
    void *data; /* NULL in an input: every element is `constant` */
    int64_t stride[LAD_MAX_RANK];
    uint64_t constant[2];
} lad_strided;

#endif
