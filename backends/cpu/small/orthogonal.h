/* The kernels that rest on reflectors and rotations, as the rest of the CPU backend sees them. */
#ifndef LAD_BACKENDS_CPU_SMALL_ORTHOGONAL_H
#define LAD_BACKENDS_CPU_SMALL_ORTHOGONAL_H

#include "backends/cpu/small/small.h"

/* Does matrices first .. end - 1 of a call, in less than 450 KiB of stack. */
typedef void lad_orthogonal_kernel(const lad_call *call, int64_t first, int64_t end);

typedef struct lad_orthogonal_kernels {
    int lanes;
    /* A matrix that these leave to LAPACK stays as it is, and has LAD_INFO_RETRY. */
    lad_orthogonal_kernel *syevd, *gesvd;
    lad_orthogonal_kernel *qr;
    lad_orthogonal_kernel *lstsq; /* NULL in single precision */
} lad_orthogonal_kernels;

#endif
