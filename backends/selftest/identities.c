#include "backends/selftest/identities.h"

static lad_test_factor packed(lad_dtype dtype, int64_t rows, int64_t columns)
{
    return (lad_test_factor){NULL, dtype, rows, columns, .ld = rows};
}

static lad_test_factor diagonal(lad_dtype dtype, int64_t n)
{
    return (lad_test_factor){NULL, dtype, n, 1, n, .is_diagonal = true};
}

lad_item lad_item_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const int64_t m = args->m, n = args->n, k = args->k, n_if_vectors = args->vectors ? n : 0;
    const lad_dtype real = lad_dtype_real(dtype);
    const lad_test_factor whole = packed(dtype, m, n), info = packed(LAD_I32, 1, 1);
    switch (primitive) {
    case LAD_GEMM:
        return (lad_item){.a = args->trans_a ? packed(dtype, k, m) : packed(dtype, m, k),
                          .b = args->trans_b ? packed(dtype, n, k) : packed(dtype, k, n),
                          .c = whole};
    case LAD_TRSM:
        return (lad_item){.a = args->right ? packed(dtype, n, n) : packed(dtype, m, m), .b = whole};
    case LAD_POTRF:
        return (lad_item){.a = whole, .info = info};
    case LAD_GETRF:
        return (lad_item){.a = whole, .pivots = packed(LAD_I32, n, 1), .info = info};
    case LAD_GEQRF:
        return (lad_item){.a = whole, .values = diagonal(dtype, n)};
    case LAD_ORGQR:
        return (lad_item){.a = whole, .values = diagonal(dtype, k)};
    case LAD_ORMQR:
        return (lad_item){.a = packed(dtype, m, k), .b = whole, .values = diagonal(dtype, k)};
    case LAD_SYEVD:
        return (lad_item){.a = whole, .values = diagonal(real, n), .info = info};
    case LAD_GEEV:
        return (lad_item){.a = whole,
                          .b = packed(lad_dtype_complex(dtype), n_if_vectors, n),
                          .values = diagonal(lad_dtype_complex(dtype), n),
                          .info = info};
    default:
        return (lad_item){.a = whole,
                          .b = packed(dtype, args->vectors ? m : 0, n),
                          .c = packed(dtype, n_if_vectors, n),
                          .values = diagonal(real, n),
                          .info = info};
    }
}

/* Hermitian and positive definite, and zero outside `part`. Its triangles are well conditioned, with a unit
 * diagonal too. */
static void make_positive(const lad_test_factor *a, lad_part part)
{
    const double scale = 1 / (3 * sqrt((double)a->rows));
    for (int64_t j = 0; j < a->rows; j++) {
        lad_factor_set(a, j, j, 1.5 + creal(lad_factor_get(a, j, j)) / 2);
        for (int64_t i = j + 1; i < a->rows; i++) {
            const lad_number below = scale * lad_factor_get(a, i, j);
            lad_factor_set(a, i, j, part == LAD_PART_UPPER ? 0 : below);
            lad_factor_set(a, j, i, part == LAD_PART_LOWER ? 0 : conj(below));
        }
    }
}

/* Gives the reflectors scalars with which they are unitary. */
static void make_unitary(const lad_test_factor *a, const lad_test_factor *taus)
{
    for (int64_t j = 0; j < taus->rows; j++) {
        double squares = 1;
        for (int64_t i = j + 1; i < a->rows; i++)
            squares += lad_squared_modulus(lad_factor_get(a, i, j));
        lad_factor_set(taus, j, 0, (1 + cexp(LAD_NUMBER(0, cimag(lad_factor_get(taus, j, 0))))) / squares);
    }
}

void lad_item_prepare(lad_primitive primitive, const lad_matrix_args *args, const lad_item *item)
{
    if (primitive == LAD_TRSM || primitive == LAD_POTRF || primitive == LAD_SYEVD)
        make_positive(&item->a, primitive == LAD_POTRF ? args->part : LAD_PART_ALL);
    else if (primitive == LAD_ORGQR || primitive == LAD_ORMQR)
        make_unitary(&item->a, &item->values);
}

static lad_test_factor after(lad_trans trans, lad_test_factor a)
{
    a.adjoint = trans != LAD_TRANS_N;
    return a;
}

static lad_test_factor triangle(lad_part part, bool unit_diagonal, lad_test_factor a)
{
    a.part = part;
    a.unit_diagonal = unit_diagonal;
    return a;
}

static lad_test_factor q_of(const lad_item *item)
{
    lad_test_factor q = item->a;
    q.columns = item->values.rows;
    q.tau = item->values.data;
    return q;
}

static double orthonormality_error(lad_freivalds probe, lad_test_factor q)
{
    return lad_freivalds_error(probe, q.columns, (lad_product){0}, LAD_PRODUCT(after(LAD_TRANS_C, q), q));
}

static double cholesky_error(lad_freivalds probe, lad_part part, lad_test_factor a, lad_test_factor result)
{
    for (int64_t j = 0; j < a.rows; j++) {
        for (int64_t i = j + 1; i < a.rows; i++) {
            const int64_t row = part == LAD_PART_LOWER ? i : j, column = i + j - row;
            lad_factor_set(&a, column, row, conj(lad_factor_get(&a, row, column)));
        }
    }
    /* Read whole, since its other triangle must be zero. */
    const lad_test_factor adjoint = after(LAD_TRANS_C, result);
    return lad_freivalds_error(probe, a.rows, LAD_PRODUCT(a),
                               part == LAD_PART_LOWER ? LAD_PRODUCT(result, adjoint)
                                                      : LAD_PRODUCT(adjoint, result));
}

static double lu_error(lad_freivalds probe, lad_test_factor a, lad_test_factor lu, const int32_t *pivots)
{
    for (int64_t j = 0; j < a.columns; j++) {
        for (int64_t i = 0; i < a.columns; i++) {
            if (pivots[i] <= i || pivots[i] > a.rows)
                return NAN;
            const lad_number held = lad_factor_get(&a, i, j);
            lad_factor_set(&a, i, j, lad_factor_get(&a, pivots[i] - 1, j));
            lad_factor_set(&a, pivots[i] - 1, j, held);
        }
    }
    return lad_freivalds_error(
        probe, a.columns, LAD_PRODUCT(a),
        LAD_PRODUCT(triangle(LAD_PART_LOWER, true, lu), triangle(LAD_PART_UPPER, false, lu)));
}

static double sum_of_squares(const lad_test_factor *a)
{
    double sum = 0;
    for (int64_t i = 0; i < a->rows * a->columns; i++)
        sum += lad_squared_modulus(lad_factor_get(a, i, 0));
    return sum;
}

/* Eigenvalues sum to the trace. Singular values, and a Hermitian matrix's eigenvalues, have its norm. */
static double values_error(lad_primitive primitive, const lad_test_factor *a, const lad_test_factor *values)
{
    if (primitive != LAD_GEEV)
        return fabs(sum_of_squares(values) / sum_of_squares(a) - 1);
    lad_number gap = 0;
    for (int64_t i = 0; i < values->rows; i++)
        gap += lad_factor_get(values, i, 0) - lad_factor_get(a, i, i);
    return cabs(gap) / sqrt(sum_of_squares(a));
}

/* The larger, or NaN. */
static double worse(double x, double y)
{
    return x > y || isnan(x) ? x : y;
}

static double spectrum_error(lad_primitive primitive, lad_test_factor a, const lad_item *got,
                             lad_freivalds probe)
{
    const lad_test_factor v = primitive == LAD_SYEVD ? got->a : got->b;
    if (primitive == LAD_GESVD)
        return worse(
            lad_freivalds_error(probe, a.columns, LAD_PRODUCT(a), LAD_PRODUCT(v, got->values, got->c)),
            worse(orthonormality_error(probe, v), orthonormality_error(probe, got->c)));
    return worse(lad_freivalds_error(probe, a.columns, LAD_PRODUCT(a, v), LAD_PRODUCT(v, got->values)),
                 primitive == LAD_SYEVD ? orthonormality_error(probe, v) : 0);
}

double lad_item_error(lad_primitive primitive, const lad_matrix_args *args, const lad_item *given,
                      const lad_item *got, lad_freivalds probe)
{
    const lad_test_factor a = given->a, b = given->b;
    const int64_t n = args->n;
    switch (primitive) {
    case LAD_GEMM:
        return lad_freivalds_error(probe, n, LAD_PRODUCT(after(args->trans_a, a), after(args->trans_b, b)),
                                   LAD_PRODUCT(got->c));
    case LAD_TRSM: {
        const lad_test_factor t = after(args->trans_a, triangle(args->part, args->unit_diagonal, a));
        return lad_freivalds_error(probe, n, LAD_PRODUCT(b),
                                   args->right ? LAD_PRODUCT(got->b, t) : LAD_PRODUCT(t, got->b));
    }
    case LAD_POTRF:
        return cholesky_error(probe, args->part, a, got->a);
    case LAD_GETRF:
        return lu_error(probe, a, got->a, got->pivots.data);
    case LAD_GEQRF:
        return worse(lad_freivalds_error(probe, n, LAD_PRODUCT(a),
                                         LAD_PRODUCT(q_of(got), triangle(LAD_PART_UPPER, false, got->a))),
                     orthonormality_error(probe, q_of(got)));
    case LAD_ORGQR:
        return lad_freivalds_error(probe, n, LAD_PRODUCT(q_of(given)), LAD_PRODUCT(got->a));
    case LAD_ORMQR:
        return lad_freivalds_error(probe, n, LAD_PRODUCT(after(args->trans_a, q_of(given)), b),
                                   LAD_PRODUCT(got->b));
    default:
        return args->vectors ? spectrum_error(primitive, a, got, probe)
                             : values_error(primitive, &a, &got->values);
    }
}
