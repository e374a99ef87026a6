/* Freivalds' check: whether two products of matrices are equal, found by applying both to one random vector.
 * It takes O(n^2) steps and no call to a library. */
#ifndef LAD_BACKENDS_SELFTEST_FREIVALDS_H
#define LAD_BACKENDS_SELFTEST_FREIVALDS_H

#include "backends/selftest/operand.h"

/* A column-major matrix on the host. The last fields say how a product reads it. */
typedef struct lad_test_factor {
    void *data;
    lad_dtype dtype;
    int64_t rows, columns, ld;
    lad_part part;
    bool unit_diagonal, adjoint;
    bool is_diagonal; /* its one column stands for a diagonal matrix */
    /* Unless NULL, it stands for the square Q of the reflectors in its columns, which have these scalars. */
    const void *tau;
} lad_test_factor;

typedef struct lad_product {
    lad_test_factor factors[3]; /* as many as have data; none for the identity */
} lad_product;
#define LAD_PRODUCT(...) ((lad_product){{__VA_ARGS__}})

/* LAD_FREIVALDS_VECTORS vectors of a length that no extent passes. The caller makes the first random. */
typedef struct lad_freivalds {
    lad_number *vectors;
    int64_t length;
} lad_freivalds;
#define LAD_FREIVALDS_VECTORS 4

/* How far the right product is from the left, relative to the left. Both have so many columns. */
double lad_freivalds_error(lad_freivalds probe, int64_t columns, lad_product left, lad_product right);

static inline lad_number lad_factor_get(const lad_test_factor *a, int64_t row, int64_t column)
{
    return lad_decode(a->dtype,
                      (const char *)a->data + (size_t)(row + column * a->ld) * lad_dtype_bytes(a->dtype));
}

static inline void lad_factor_set(const lad_test_factor *a, int64_t row, int64_t column, lad_number value)
{
    const int64_t at = row + column * a->ld;
    if (a->dtype == LAD_F32)
        ((float *)a->data)[at] = (float)creal(value);
    else if (a->dtype == LAD_F64)
        ((double *)a->data)[at] = creal(value);
    else if (a->dtype == LAD_C64)
        ((float _Complex *)a->data)[at] = (float _Complex)value;
    else if (a->dtype == LAD_C128)
        ((lad_number *)a->data)[at] = value;
    else
        lad_encode(a->dtype, (uint16_t *)a->data + at, creal(value), 0);
}

static inline double lad_squared_modulus(lad_number x)
{
    return creal(x) * creal(x) + cimag(x) * cimag(x);
}

#endif
