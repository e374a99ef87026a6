#include "tests/backends/hard_matrices.h"

#include "backends/cpu/small/small.h"
#include "protocol/random.h"

static uint64_t draws;

static lad_number draw(lad_dtype dtype)
{
    double parts[2];
    lad_draw_uniform(11, draws++, 24, parts);
    return LAD_NUMBER(2 * parts[0] - 1, lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 2 * parts[1] - 1 : 0);
}

static double singular_value(int kind, double place, double epsilon)
{
    switch (kind) {
    case TWO_CLUSTERS:
        return place < 0.5 ? -1 : 0x1p-10;
    case TIGHT_CLUSTER:
        return 1 + 40 * epsilon * place;
    case HALF_RANK:
        return place < 0.5;
    case GEOMETRIC:
    case HALF_GEOMETRIC:
        return pow(epsilon, kind == GEOMETRIC ? place : place / 2);
    default:
        return 1;
    }
}

double hard_matrix_scale(int kind, lad_dtype dtype)
{
    const bool single = lad_dtype_real(dtype) == LAD_F32;
    return kind == LARGE ? (single ? 0x1p120 : 0x1p1016) : kind == SMALL ? (single ? 0x1p-90 : 0x1p-980) : 1;
}

/* Of a Hermitian matrix, only the lower triangle counts. */
static lad_number plain_entry(int kind, lad_dtype dtype, int64_t i, int64_t j, int64_t n)
{
    const bool single = lad_dtype_real(dtype) == LAD_F32;
    const double epsilon = lad_epsilon(dtype), slope = (double)(i + j) / (double)n;
    const lad_number x = draw(dtype);
    switch (kind) {
    case RANDOM:
    case LARGE:
    case SMALL:
        return x * hard_matrix_scale(kind, dtype);
    case ZEROS:
        return 0;
    case GRADED_DOWN:
    case GRADED_UP:
        return x * pow(epsilon, kind == GRADED_DOWN ? fmin(slope, 2) / 2 : 1 - fmin(slope, 2) / 2);
    case BAND_WITH_ZEROS:
        return i == j ? round(creal(x)) : i == j + 1 || i + 1 == j ? round(2 * creal(x)) : 0;
    case WILKINSON:
        return i == j ? fabs((double)(2 * i + 1 - n)) / 2 : i == j + 1 || i + 1 == j;
    case SPARSE:
        return fabs(creal(x)) > 0.85 ? x : 0;
    case CONSTANT:
        return 0.3;
    case TINY_BLOCK:
        return i == 0 || j == 0 ? i == j : x * (single ? 0x1p-100 : 0x1p-950);
    case SUBNORMAL:
        return i == 0 && j == 0 ? 1 : x * (single ? 0x1p-140 : 0x1p-1060);
    default:
        return i == j ? singular_value(kind, (double)i / (double)n, epsilon) : 0;
    }
}

/* Reflects `count` vectors of x in the plane across v. */
static void reflect(lad_number *x, int64_t length, int64_t step, int64_t count, int64_t stride,
                    const lad_number *v)
{
    for (int64_t j = 0; j < count; j++) {
        lad_number sum = 0;
        double squares = 0;
        for (int64_t i = 0; i < length; i++) {
            sum += conj(v[i]) * x[i * step + j * stride];
            squares += lad_squared_modulus(v[i]);
        }
        for (int64_t i = 0; i < length; i++)
            x[i * step + j * stride] -= 2 / squares * sum * v[i];
    }
}

void hard_matrix_fill(const lad_test_factor *a, int kind, bool is_hermitian)
{
    const int64_t m = a->rows, n = a->columns;
    lad_number x[LAD_SMALL_MAX_ORDER * LAD_SMALL_MAX_ORDER], v[LAD_SMALL_MAX_ORDER];
    for (int64_t at = 0; at < m * n; at++)
        x[at] = kind == BAND_WITH_ZEROS && !is_hermitian && at % m > at / m
                    ? 0
                    : plain_entry(kind, a->dtype, at % m, at / m, n);
    for (int turn = 0; kind >= ORTHOGONAL && kind <= HALF_GEOMETRIC && turn < 3; turn++) {
        for (int64_t i = 0; i < LAD_SMALL_MAX_ORDER; i++)
            v[i] = draw(a->dtype);
        reflect(x, m, 1, n, m, v);
        for (int64_t i = 0; i < LAD_SMALL_MAX_ORDER; i++)
            v[i] = is_hermitian ? conj(v[i]) : draw(a->dtype);
        reflect(x, n, m, m, 1, v);
    }
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++)
            lad_factor_set(a, i, j,
                           !is_hermitian || i > j ? x[i + j * m]
                           : i == j               ? creal(x[i + j * m])
                                                  : conj(x[j + i * m]));
}
