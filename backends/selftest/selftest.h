/* Runs every routine of a backend on small known answers. On a GPU it goes on to the sizes at which routines
 * take other paths, which also has the driver load their kernels before the first job needs them. */
#ifndef LAD_BACKENDS_SELFTEST_SELFTEST_H
#define LAD_BACKENDS_SELFTEST_SELFTEST_H

#include "backends/backend.h"

/* Told about each routine in each of its dtypes; `failure` is NULL for a pass. */
typedef void lad_selftest_listener(void *user, const lad_routine *routine, lad_dtype dtype,
                                   const lad_error *failure);

/* Whether LINALGD_SELF_TEST=quick leaves the larger sizes out. */
bool lad_selftest_is_quick(void);

/* Adds to switched_off[i] the dtypes in which routine i fails, and does not run those that are there. A wrong
 * answer or a failed call is no error here: only a lost device is. */
lad_status lad_selftest_run(const lad_backend *backend, lad_backend_context *context, uint32_t *switched_off,
                            lad_selftest_listener *listener, void *user, lad_error *err);

/* Names what is being checked, such as "gemm in f64 (263 x 211)". */
typedef struct lad_blas_case {
    char text[64];
} lad_blas_case;

/* Checks the routines that the CPU takes from BLAS and LAPACK, at sizes that reach the library's blocked and
 * threaded kernels. Stops at the first wrong result, with LAD_INTERNAL; any other failure says nothing about
 * the library. *current is kept up to date, so that it outlasts a crash. */
lad_status lad_blas_check(const lad_backend *backend, lad_backend_context *context, lad_blas_case *current,
                          lad_error *err);

#endif
