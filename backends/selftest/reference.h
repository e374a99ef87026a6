/* Products of matrices on the host, applied to one vector at a time without a call to a library. Trials take
 * every column of one, and the checks of large calls a random combination of them. */
#ifndef LAD_BACKENDS_SELFTEST_REFERENCE_H
#define LAD_BACKENDS_SELFTEST_REFERENCE_H

#include "backends/selftest/operand.h"

/* A column-major matrix on the host. The last fields say how a product reads it. */
typedef struct lad_test_factor {
    void *data;
    lad_dtype dtype;
    int64_t rows, columns, ld;
    lad_part part;
    lad_trans trans;
    bool unit_diagonal;
    bool is_diagonal; /* its one column stands for a diagonal matrix */
    /* Unless NULL, it stands for the square Q of the reflectors in its columns, which have these scalars. */
    void *tau;
} lad_test_factor;

typedef struct lad_product {
    lad_test_factor factors[3]; /* as many as have data; none for the identity */
} lad_product;
#define LAD_PRODUCT(...) ((lad_product){{__VA_ARGS__}})

/* x = product x. x has `length` entries, which no extent passes, and then as many to spare. A vector ends in
 * zeros. */
void lad_product_apply(const lad_product *product, lad_number *x, int64_t length);
/* Writes that column of left times right into x, which has room for twice the longest extent, and gives x.
 * `right` is no Q; without data it is the identity. */
lad_number *lad_product_column(lad_product left, lad_test_factor right, int64_t column, lad_number *x);

/* The squared norm of reflector j. */
double lad_reflector_squares(const lad_test_factor *q, int64_t j);
/* A scalar with which that reflector is unitary. It is real if the angle is 0. */
lad_number lad_unitary_scalar(const lad_test_factor *q, int64_t j, double angle);

static inline int64_t lad_longer(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline lad_test_factor lad_factor_after(lad_trans trans, lad_test_factor a)
{
    a.trans = trans;
    return a;
}

static inline lad_test_factor lad_factor_triangle(lad_part part, bool unit_diagonal, lad_test_factor a)
{
    a.part = part;
    a.unit_diagonal = unit_diagonal;
    return a;
}

static inline lad_test_factor lad_factor_q(lad_test_factor reflectors, lad_test_factor taus)
{
    reflectors.columns = taus.rows;
    reflectors.tau = taus.data;
    return reflectors;
}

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
