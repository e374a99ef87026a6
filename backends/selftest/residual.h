/* One call of a routine on random matrices, judged by a residual in O(n^2) steps. It is for sizes at which a
 * trial, which judges every element, would take seconds. */
#ifndef LAD_BACKENDS_SELFTEST_RESIDUAL_H
#define LAD_BACKENDS_SELFTEST_RESIDUAL_H

#include "backends/backend.h"

/* Of `args` only the count, the extents and the options are given. A factorization has m >= n. */
typedef struct lad_residual_case {
    lad_primitive primitive;
    bool shares_b; /* the batch of a GEMM has one b */
    lad_matrix_args args;
} lad_residual_case;

/* Whether the routine accepts the case, and with `must_prefer` also prefers it. Allocates nothing. */
bool lad_residual_suits(const lad_routine *routine, lad_dtype dtype, const lad_residual_case *which,
                        bool must_prefer);

/* A wrong result is LAD_INTERNAL. */
lad_status lad_residual_check(const lad_backend *backend, lad_backend_context *context,
                              const lad_routine *routine, lad_dtype dtype, const lad_residual_case *which,
                              lad_error *err);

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
