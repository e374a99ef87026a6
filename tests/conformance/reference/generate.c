#include "tests/conformance/reference/generate.h"

#include <math.h>

/* SplitMix64 (Steele, Lea and Flood 2014). */
uint64_t random_bits(source *from)
{
    uint64_t z = from->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

int64_t random_below(source *from, int64_t count)
{
    return (int64_t)(random_bits(from) % (uint64_t)count);
}

double random_between(source *from, double low, double high)
{
    return low + (high - low) * ((double)(random_bits(from) >> 12) + 0.5) * 0x1p-52;
}

value random_value(source *from, lad_dtype dtype)
{
    if (!is_floating(dtype)) {
        const uint64_t bits = dtype == LAD_BOOL ? random_bits(from) & 1 : random_bits(from);
        return element_load(dtype, &bits);
    }
    const double re = random_between(from, -1, 1);
    return rounded(dtype, CMPLX(re, is_complex(dtype) ? random_between(from, -1, 1) : 0));
}

array random_array(source *from, lad_dtype dtype, dims shape)
{
    const array x = array_new(dtype, shape);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = random_value(from, dtype);
    return x;
}

static value random_phase(source *from, lad_dtype dtype)
{
    const value direction = random_value(from, dtype);
    return direction / modulus(direction);
}

void fill_spectrum(source *from, lad_dtype dtype, conditioning kind, double scale, matrix spectrum)
{
    const int64_t n = spectrum.cols, half = (n + 1) / 2;
    const double last = kind == ILL_CONDITIONED ? sqrt(epsilon(dtype)) : 0.125;
    const double step = n > 1 ? pow(last, 1 / (double)(n - 1)) : 1,
                 first = scale * random_between(from, 1, 2);
    double next = first;
    for (int64_t i = 0; i < n; i++) {
        const bool zero = kind == ALL_ZERO || (kind == RANK_DEFICIENT && i >= half);
        spectrum.at[i] = zero ? 0 : kind != CLUSTERED ? next : i < half ? first : first / 2;
        next *= step;
    }
}

typedef enum sides { ROWS = 1, COLUMNS = 2, SIMILARITY = ROWS | COLUMNS } sides;

static void rotate(value *x, value *y, int64_t count, int64_t stride, double cosine, value sine)
{
    for (int64_t i = 0; i < count * stride; i += stride) {
        const value first = x[i], second = y[i];
        x[i] = cosine * first + sine * second;
        y[i] = cosine * second - conj(sine) * first;
    }
}

/* Rotating each row with a random other one, in log n rounds, makes a dense matrix in n^2 log n steps. */
static void mix(source *from, lad_dtype dtype, matrix a, sides which)
{
    const int64_t n = which & ROWS ? a.rows : a.cols;
    for (int64_t reach = 1; reach < n; reach *= 4)
        for (int64_t i = 0; i < n; i++) {
            const int64_t j = (i + 1 + random_below(from, n - 1)) % n;
            const double cosine = random_between(from, -1, 1);
            const value sine = sqrt(1 - cosine * cosine) * random_phase(from, dtype);
            if (which & ROWS)
                rotate(&AT(a, i, 0), &AT(a, j, 0), a.cols, 1, cosine, sine);
            if (which & COLUMNS)
                rotate(&AT(a, 0, i), &AT(a, 0, j), a.rows, a.cols, cosine, conj(sine));
        }
}

void fill_with_singular_values(source *from, lad_dtype dtype, matrix spectrum, matrix a)
{
    if (spectrum.cols == 0)
        return;
    for (int64_t i = 0; i < spectrum.cols; i++)
        AT(a, i, i) = spectrum.at[i] * random_phase(from, dtype);
    /* In this order each long line has a small error for its own length, so scaling keeps the rank. */
    mix(from, dtype, a, a.rows < a.cols ? ROWS : COLUMNS);
    mix(from, dtype, a, a.rows < a.cols ? COLUMNS : ROWS);
}

void fill_hermitian(source *from, lad_dtype dtype, matrix spectrum, matrix a)
{
    for (int64_t i = 0; i < a.rows; i++)
        AT(a, i, i) = spectrum.at[i];
    mix(from, dtype, a, SIMILARITY);
    for (int64_t i = 0; i < a.rows; i++) {
        AT(a, i, i) = creal(AT(a, i, i));
        for (int64_t j = 0; j < i; j++)
            AT(a, j, i) = conj(AT(a, i, j));
    }
}

void fill_diagonalizable(source *from, lad_dtype dtype, matrix spectrum, matrix a)
{
    const int64_t n = a.rows;
    for (int64_t i = 0; i < n; i++) {
        if (is_complex(dtype) || i + 1 == n || random_below(from, 3) == 0) {
            AT(a, i, i) = spectrum.at[i] *= random_phase(from, dtype);
            continue;
        }
        /* A real matrix has a conjugate pair as a block of order 2. */
        const value pair = spectrum.at[i] * random_phase(from, LAD_C128);
        AT(a, i, i) = AT(a, i + 1, i + 1) = creal(pair);
        AT(a, i, i + 1) = cimag(pair);
        AT(a, i + 1, i) = -cimag(pair);
        spectrum.at[i] = pair;
        spectrum.at[++i] = conj(pair);
    }
    mix(from, dtype, a, SIMILARITY);
    for (int64_t i = 0; i < n; i += 2)
        for (int64_t j = 0; j < n; j++) {
            AT(a, i, j) *= 2;
            AT(a, j, i) /= 2;
        }
    mix(from, dtype, a, SIMILARITY);
}

void fill_triangles(source *from, lad_dtype dtype, matrix a)
{
    const double damping = 1 / sqrt((double)a.rows + 1);
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t j = 0; j < a.cols; j++)
            AT(a, i, j) = damping * random_value(from, dtype);
        const double size = random_between(from, 1, 2);
        AT(a, i, i) = size * random_phase(from, dtype);
    }
}

void fill_unused_with_nan(matrix a, bool upper, bool unit_diagonal)
{
    for (int64_t i = 0; i < a.rows; i++)
        for (int64_t j = 0; j < a.cols; j++)
            if (i == j ? unit_diagonal : (j < i) == upper)
                AT(a, i, j) = NAN;
}
