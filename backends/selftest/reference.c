#include "backends/selftest/reference.h"

#include "protocol/least.h"

#include <string.h>

/* So that the loops over a factor's entries are compiled once for each dtype. */
#define INLINE static inline __attribute__((always_inline))

/* Entry (row, column), conjugated if `sign` is -1, times x. C's own product would also look for a NaN. */
INLINE lad_number times(const lad_test_factor *a, int64_t row, int64_t column, double sign, lad_number x)
{
    const lad_number entry = lad_factor_get(a, row, column);
    if (!lad_dtype_in(a->dtype, LAD_DTYPES_COMPLEX))
        return creal(entry) * x;
    return creal(entry) * x + cimag(entry) * LAD_NUMBER(-sign * cimag(x), sign * creal(x));
}

INLINE void reflect(const lad_test_factor *a, lad_number *x)
{
    const lad_test_factor taus = {a->tau, .dtype = a->dtype};
    for (int64_t turn = 0; turn < a->columns; turn++) {
        const int64_t j = a->trans ? turn : a->columns - 1 - turn;
        lad_number along = x[j];
        for (int64_t i = j + 1; i < a->rows; i++)
            along += times(a, i, j, -1, x[i]);
        along = times(&taus, j, 0, a->trans ? -1 : 1, along);
        x[j] -= along;
        for (int64_t i = j + 1; i < a->rows; i++)
            x[i] -= times(a, i, j, 1, along);
    }
}

/* y += a x */
INLINE void multiply(const lad_test_factor *a, const lad_number *restrict x, lad_number *restrict y)
{
    for (int64_t i = 0; a->is_diagonal && i < a->rows; i++)
        y[i] += times(a, i, 0, 1, x[i]);
    for (int64_t j = 0; !a->is_diagonal && j < a->columns; j++) {
        const int64_t first = a->part == LAD_PART_LOWER ? j + a->unit_diagonal : 0;
        const int64_t end = a->part == LAD_PART_UPPER ? lad_least(j + !a->unit_diagonal, a->rows) : a->rows;
        lad_number sum = a->unit_diagonal ? x[j] : 0;
        for (int64_t i = first; a->trans && i < end; i++)
            sum += times(a, i, j, a->trans == LAD_TRANS_C ? -1 : 1, x[i]);
        for (int64_t i = first; !a->trans && i < end; i++)
            y[i] += times(a, i, j, 1, x[j]);
        y[j] += sum;
    }
}

INLINE void apply_as(lad_dtype dtype, lad_test_factor a, lad_number *x, int64_t length)
{
    a.dtype = dtype;
    if (a.tau) {
        reflect(&a, x);
    } else if (a.data) {
        memcpy(x + length, x, (size_t)length * sizeof *x);
        multiply(&a, x + length, memset(x, 0, (size_t)length * sizeof *x));
    }
}

void lad_product_apply(const lad_product *product, lad_number *x, int64_t length)
{
    for (size_t f = LAD_COUNT_OF(product->factors); f-- > 0;) {
        const lad_test_factor a = product->factors[f];
        a.dtype == LAD_F32    ? apply_as(LAD_F32, a, x, length)
        : a.dtype == LAD_F64  ? apply_as(LAD_F64, a, x, length)
        : a.dtype == LAD_C64  ? apply_as(LAD_C64, a, x, length)
        : a.dtype == LAD_C128 ? apply_as(LAD_C128, a, x, length)
                              : apply_as(a.dtype, a, x, length);
    }
}

/* Of a factor that is no Q. One without data is the identity. */
static lad_number entry_of(const lad_test_factor *a, int64_t row, int64_t column)
{
    const int64_t i = a->trans ? column : row, j = a->trans ? row : column;
    if (!a->data || (a->unit_diagonal && i == j))
        return i == j;
    if (i >= a->rows || (a->is_diagonal ? i != j : j >= a->columns || !lad_is_in_part(a->part, i, j)))
        return 0;
    const lad_number entry = lad_factor_get(a, i, a->is_diagonal ? 0 : j);
    return a->trans == LAD_TRANS_C ? conj(entry) : entry;
}

lad_number *lad_product_column(lad_product left, lad_test_factor right, int64_t column, lad_number *x)
{
    int64_t length = right.trans ? right.columns : right.rows;
    for (const lad_test_factor *a = left.factors; a < left.factors + LAD_COUNT_OF(left.factors); a++)
        length = lad_longer(length, lad_longer(a->rows, a->columns));
    for (int64_t i = 0; i < length; i++)
        x[i] = entry_of(&right, i, column);
    lad_product_apply(&left, x, length);
    return x;
}

double lad_reflector_squares(const lad_test_factor *q, int64_t j)
{
    double squares = 1;
    for (int64_t i = j + 1; i < q->rows; i++)
        squares += lad_squared_modulus(lad_factor_get(q, i, j));
    return squares;
}

lad_number lad_unitary_scalar(const lad_test_factor *q, int64_t j, double angle)
{
    return (1 + cexp(LAD_NUMBER(0, angle))) / lad_reflector_squares(q, j);
}
