/* GEMM, TRSM, POTRF and GETRF as recursive block algorithms, so that no call takes much longer than the
 * dispatcher's step. The steps follow from the shapes and the device alone, and so does the rounding. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_STEPS_H
#define LAD_BACKENDS_OPS_ALGEBRA_STEPS_H

#include "backends/ops/exec.h"

/* As lad_exec_call, for any primitive on matrices. */
void lad_call_in_steps(lad_exec *x, lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args);

/* Whether the host has kernels of its own for matrices of middling order. */
bool lad_has_middling_kernels(const lad_exec *x, lad_dtype dtype);

#endif
