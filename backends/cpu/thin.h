#ifndef LAD_BACKENDS_CPU_THIN_H
#define LAD_BACKENDS_CPU_THIN_H

#include "backends/cpu/cpu.h"

/* Does a GEMM whose b has few columns, if it can do so faster than OpenBLAS. Else gives false. */
bool lad_cpu_multiply_thin(int threads, const lad_call *call);

/* The part of that for a matrix times a vector, or a vector times a matrix. */
bool lad_cpu_multiply_vector(int threads, const lad_call *call);

#endif
