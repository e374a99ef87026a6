#include "backends/selftest/freivalds.h"

#include <string.h>

static void reflect(const lad_test_factor *a, lad_number *x)
{
    const lad_test_factor taus = {.data = (void *)a->tau, .dtype = a->dtype};
    for (int64_t turn = 0; turn < a->columns; turn++) {
        const int64_t j = a->adjoint ? turn : a->columns - 1 - turn;
        const lad_number tau = lad_factor_get(&taus, j, 0);
        lad_number along = x[j];
        for (int64_t i = j + 1; i < a->rows; i++)
            along += conj(lad_factor_get(a, i, j)) * x[i];
        along *= a->adjoint ? conj(tau) : tau;
        x[j] -= along;
        for (int64_t i = j + 1; i < a->rows; i++)
            x[i] -= along * lad_factor_get(a, i, j);
    }
}

/* y += a x */
static void multiply(const lad_test_factor *a, const lad_number *x, lad_number *y)
{
    for (int64_t i = 0; a->is_diagonal && i < a->rows; i++)
        y[i] += lad_factor_get(a, i, 0) * x[i];
    for (int64_t j = 0; !a->is_diagonal && j < a->columns; j++) {
        const int64_t first = a->part == LAD_PART_LOWER ? j + a->unit_diagonal : 0;
        const int64_t end = a->part == LAD_PART_UPPER ? j + !a->unit_diagonal : a->rows;
        lad_number sum = a->unit_diagonal ? x[j] : 0;
        for (int64_t i = first; a->adjoint && i < end; i++)
            sum += conj(lad_factor_get(a, i, j)) * x[i];
        for (int64_t i = first; !a->adjoint && i < end; i++)
            y[i] += lad_factor_get(a, i, j) * x[j];
        y[j] += sum;
    }
}

/* x = the product times the random vector, and zero past its rows. */
static void apply(lad_freivalds probe, int64_t columns, const lad_product *product, lad_number *x)
{
    const size_t bytes = (size_t)probe.length * sizeof *x;
    lad_number *spare = probe.vectors + probe.length;
    memcpy(memset(x, 0, bytes), probe.vectors, (size_t)columns * sizeof *x);
    for (size_t f = LAD_COUNT_OF(product->factors); f-- > 0;) {
        const lad_test_factor *a = &product->factors[f];
        if (a->tau) {
            reflect(a, x);
        } else if (a->data) {
            multiply(a, x, memset(spare, 0, bytes));
            memcpy(x, spare, bytes);
        }
    }
}

double lad_freivalds_error(lad_freivalds probe, int64_t columns, lad_product left, lad_product right)
{
    lad_number *x = probe.vectors + 2 * probe.length, *y = x + probe.length;
    apply(probe, columns, &left, x);
    apply(probe, columns, &right, y);
    double gap = 0, size = 0;
    for (int64_t i = 0; i < probe.length; i++) {
        gap += lad_squared_modulus(x[i] - y[i]);
        size += lad_squared_modulus(x[i]);
    }
    return sqrt(gap / size);
}
