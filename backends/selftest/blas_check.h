/* Checks the routines that the CPU takes from BLAS and LAPACK, at sizes that reach the library's blocked and
 * threaded kernels. */
#ifndef LAD_BACKENDS_SELFTEST_BLAS_CHECK_H
#define LAD_BACKENDS_SELFTEST_BLAS_CHECK_H

#include "backends/backend.h"

/* Names what is being checked, such as "gemm in f64 (263 x 211)". */
typedef struct lad_blas_case {
    char text[64];
} lad_blas_case;

/* For a backend that computes in the host's memory. Stops at the first wrong result, with LAD_INTERNAL; any
 * other failure says nothing about the library. *current is kept up to date, so that it outlasts a crash. */
lad_status lad_blas_check(const lad_backend *backend, lad_backend_context *context, lad_blas_case *current,
                          lad_error *err);

#endif
