/* What a call comes to on any device, by the textbook counts. Backends make their costs from it. */
#ifndef LAD_BACKENDS_WORK_H
#define LAD_BACKENDS_WORK_H

#include "protocol/tensor.h"

#include <math.h>

/* For one matrix, or for the whole of a call that has no matrices. */
typedef struct lad_work {
    double flops;       /* real ones, once lad_work_of has returned */
    double elements;    /* read or written */
    double columns;     /* that must be done one after another */
    double evaluations; /* steps of some dozens of instructions: a logarithm, a draw, a sparse entry */
    double count, bytes;
} lad_work;

static inline double lad_work_volume(int rank, const int64_t *shape)
{
    double volume = 1;
    for (int d = 0; d < rank; d++)
        volume *= (double)shape[d];
    return volume;
}

/* Memory is read and written in lines of this many bytes. */
#define LAD_LINE_BYTES 64.0

#endif
