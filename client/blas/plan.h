/* A BLAS or LAPACK call with good arguments, said in the daemon's ops. */
#ifndef LAD_CLIENT_BLAS_PLAN_H
#define LAD_CLIENT_BLAS_PLAN_H

#include "protocol/tensor.h"

#include <linalgd.h>

typedef enum lad_blas_kind {
    LAD_BLAS_GEMM,
    LAD_BLAS_TRSM,
    LAD_BLAS_POTRF,
    LAD_BLAS_GETRF,
    LAD_BLAS_GESV,
    LAD_BLAS_POSV,
    LAD_BLAS_EIGENVALUES,
    LAD_BLAS_EIGENVECTORS,
    LAD_BLAS_SINGULAR_VALUES,
    LAD_BLAS_SINGULAR_VECTORS,
    LAD_BLAS_KIND_COUNT
} lad_blas_kind;

/* What the time of a call depends on. */
typedef struct lad_blas_work {
    lad_blas_kind kind;
    lad_dtype dtype;
    double order;  /* of the factorization, or 0 */
    double volume; /* the product of three extents, for the arithmetic that the order does not tell */
} lad_blas_work;

/* Which entries of an array a routine may touch. */
typedef enum lad_blas_part {
    LAD_BLAS_WHOLE,
    LAD_BLAS_UPPER,
    LAD_BLAS_ABOVE_DIAGONAL,
    LAD_BLAS_LOWER,
    LAD_BLAS_BELOW_DIAGONAL
} lad_blas_part;

/* One of the caller's arrays, column-major. */
typedef struct lad_blas_array {
    int rank; /* 0 ends a list, and a vector is one column */
    lad_dtype dtype;
    lad_blas_part part;
    int rows, columns, stride;
    void *data;
} lad_blas_array;

/* A choice, or a number of the call's dtype, or else a flag. */
typedef struct lad_blas_option {
    const char *key; /* NULL ends a list */
    const char *choice;
    const void *number;
    bool flag;
} lad_blas_option;

enum { LAD_BLAS_MAX_ARRAYS = 3, LAD_BLAS_MAX_OPTIONS = 5, LAD_BLAS_MAX_STEPS = 2 };

typedef struct lad_blas_step {
    const char *op; /* NULL ends a list */
    lad_blas_array inputs[LAD_BLAS_MAX_ARRAYS], outputs[LAD_BLAS_MAX_ARRAYS];
    lad_blas_option options[LAD_BLAS_MAX_OPTIONS];
} lad_blas_step;

/* A second step takes the outputs of the first, ahead of its own inputs. */
typedef struct lad_blas_plan {
    lad_blas_work work;
    lad_blas_step steps[LAD_BLAS_MAX_STEPS];
} lad_blas_plan;

/* The real (0) or imaginary (1) part of a number of that dtype. */
static inline double lad_blas_component(lad_dtype dtype, const void *number, int which)
{
    if (which == 1 && !lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return 0;
    return lad_dtype_real(dtype) == LAD_F32 ? ((const float *)number)[which]
                                            : ((const double *)number)[which];
}

#endif
