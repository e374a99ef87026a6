/* Primitives by the kernels. Each gives false, and has changed nothing, if it leaves the matrix to
 * OpenBLAS. */
#ifndef LAD_BACKENDS_CPU_TILES_PRIMITIVES_H
#define LAD_BACKENDS_CPU_TILES_PRIMITIVES_H

#include "backends/cpu/cpu.h"

/* The workspace that one matrix of the next four needs. They leave a `sturdy` call alone. */
size_t lad_tiles_factor_bytes(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args);
bool lad_tiles_potrf(const lad_cpu_item *item);
bool lad_tiles_getrf(const lad_cpu_item *item);
bool lad_tiles_geqrf(const lad_cpu_item *item);
bool lad_tiles_orgqr(const lad_cpu_item *item);

/* A whole GEMM or HERK. */
bool lad_tiles_multiply(int threads, const lad_call *call);

bool lad_tiles_take_trsm(lad_dtype dtype, const lad_matrix_args *args);
/* For such a call, with an alpha of 1 and a diagonal whose reciprocals are in range. b has `sides` of them.
 */
void lad_tiles_trsm(const lad_cpu_item *item, lad_matrices a, lad_matrices b, int64_t sides);

#endif
