/* Seeded numbers, and matrices whose singular values or eigenvalues are known by construction. */
#ifndef LAD_TESTS_CONFORMANCE_GENERATE_H
#define LAD_TESTS_CONFORMANCE_GENERATE_H

#include "tests/conformance/reference/array.h"
#include "tests/conformance/reference/matrix.h"

typedef struct source {
    uint64_t state;
} source;

uint64_t random_bits(source *from);
/* In [0, count). */
int64_t random_below(source *from, int64_t count);
double random_between(source *from, double low, double high);
/* Floating parts are in (-1, 1); an integer is any of its type. */
value random_value(source *from, lad_dtype dtype);
array random_array(source *from, lad_dtype dtype, dims shape);

typedef enum conditioning {
    WELL_CONDITIONED, /* values from 1 to 1/8 */
    CLUSTERED,        /* 1 and 1/2, repeated */
    ILL_CONDITIONED,  /* from 1 to the square root of epsilon */
    RANK_DEFICIENT,   /* half of them 0 */
    ALL_ZERO
} conditioning;

/* Fills a row with descending values that are not negative. */
void fill_spectrum(source *from, lad_dtype dtype, conditioning kind, double scale, matrix spectrum);
/* Each fills a zeroed matrix, leaving the rounding to its dtype to the caller. */
void fill_with_singular_values(source *from, lad_dtype dtype, matrix spectrum, matrix a);
void fill_hermitian(source *from, lad_dtype dtype, matrix spectrum, matrix a);
/* Not normal, with eigenvectors of condition 2 or less. It turns the moduli in `spectrum` into the
 * eigenvalues, most of them complex. */
void fill_diagonalizable(source *from, lad_dtype dtype, matrix spectrum, matrix a);
/* Both triangles, each well conditioned with the diagonal or with ones in its place. */
void fill_triangles(source *from, lad_dtype dtype, matrix a);
/* Plants NaN in the triangle that is not the used one. */
void fill_unused_with_nan(matrix a, bool upper, bool unit_diagonal);

#endif
