/* The host's record of one array of a trial: what it held, what it should hold, and what it holds. */
#ifndef LAD_BACKENDS_SELFTEST_OPERAND_H
#define LAD_BACKENDS_SELFTEST_OPERAND_H

#include "backends/backend.h"

#include <complex.h>
#include <float.h>
#include <math.h>

typedef double _Complex lad_number;
#define LAD_NUMBER(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))

/* Tolerances that are no distance. An element that nothing is expected of must keep its bytes. */
#define LAD_SAME_BYTES 0.0
#define LAD_SAME_VALUE (-1.0) /* in each part, where NaN is the same as NaN */
#define LAD_ANY_VALUE (-2.0)

/* `count` matrices between two guards. Elements are named by their offset from the first. */
typedef struct lad_test_operand {
    const char *name;
    lad_dtype dtype;
    int64_t count, rows, columns;
    int64_t guard, length; /* elements on either side, and between */
    lad_matrices device;
    char *given, *expected, *got; /* each starts at the first element, after its guard */
    double *tolerance;
} lad_test_operand;

static inline int64_t lad_at(const lad_test_operand *x, int64_t index, int64_t row, int64_t column)
{
    return index * x->device.stride + column * x->device.ld + row;
}

static inline size_t lad_guarded_bytes(const lad_test_operand *x)
{
    return (size_t)(x->length + 2 * x->guard) * lad_dtype_bytes(x->dtype);
}

/* Visits every element: for (lad_test_place p = lad_places(x); lad_next_place(&p);) */
typedef struct lad_test_place {
    const lad_test_operand *of;
    int64_t index, row, column, at;
} lad_test_place;

static inline lad_test_place lad_places(const lad_test_operand *x)
{
    return (lad_test_place){.of = x, .row = -1};
}

static inline bool lad_next_place(lad_test_place *p)
{
    if (++p->row == p->of->rows) {
        p->row = 0;
        p->column = (p->column + 1) % p->of->columns;
        p->index += p->column == 0;
    }
    p->at = lad_at(p->of, p->index, p->row, p->column);
    return p->index < p->of->count;
}

static inline bool lad_is_in_part(lad_part part, int64_t row, int64_t column)
{
    return part == LAD_PART_LOWER ? row >= column : part != LAD_PART_UPPER || row <= column;
}

static inline bool lad_is_finite(lad_number x)
{
    return isfinite(creal(x)) && isfinite(cimag(x));
}

static inline bool lad_is_floating(lad_dtype dtype)
{
    return lad_dtype_in(dtype, LAD_DTYPES_LAPACK | LAD_DTYPES_HALF);
}

/* Whether a GEMM may round its inputs to halves. In double precision a fast one is to be as good as any. */
static inline bool lad_may_round_inputs(lad_dtype dtype, const lad_matrix_args *args)
{
    return args->fast && lad_dtype_real(dtype) != LAD_F64;
}

/* Element `at` of one of an operand's images. */
static inline char *lad_bytes_at(const lad_test_operand *x, char *image, int64_t at)
{
    return image + at * (int64_t)lad_dtype_bytes(x->dtype);
}

/* Exact for every integer, which a lad_number is not. */
long double lad_trial_real(lad_dtype dtype, const void *element);

static inline lad_number lad_decode(lad_dtype dtype, const void *element)
{
    switch (dtype) {
    case LAD_F32:
        return *(const float *)element;
    case LAD_F64:
        return *(const double *)element;
    case LAD_C64:
        return *(const float _Complex *)element;
    case LAD_C128:
        return *(const double _Complex *)element;
    default:
        return (double)lad_trial_real(dtype, element);
    }
}

/* As a cast from a floating type does. */
void lad_encode(lad_dtype dtype, void *element, long double real, double imaginary);

lad_number lad_given(const lad_test_operand *x, int64_t at);
lad_number lad_got(const lad_test_operand *x, int64_t at);
/* Sets an input element, which is expected to stay as it is. */
void lad_give(lad_test_operand *x, int64_t at, lad_number value);
void lad_give_bytes(lad_test_operand *x, int64_t at, const void *element);
/* Within a distance, a complex number that is not finite matches any other such. */
void lad_expect(lad_test_operand *x, int64_t at, lad_number value, double tolerance);
void lad_expect_bytes(lad_test_operand *x, int64_t at, const void *element);
/* Leaves the matrices to a judge. What lies between and around them must still keep its bytes. */
void lad_expect_any(lad_test_operand *x);

/* Describes the first element, guards included, that is not as expected. */
lad_status lad_operand_compare(const lad_test_operand *x, lad_error *err);

#endif
