/* Small matrices that are hard for a decomposition. */
#ifndef LAD_TESTS_BACKENDS_HARD_MATRICES_H
#define LAD_TESTS_BACKENDS_HARD_MATRICES_H

#include "backends/selftest/reference.h"

enum {
    RANDOM,
    ZEROS,
    ORTHOGONAL,
    TWO_CLUSTERS,
    TIGHT_CLUSTER,
    HALF_RANK,
    GEOMETRIC,
    HALF_GEOMETRIC,
    GRADED_DOWN,
    GRADED_UP,
    BAND_WITH_ZEROS,
    WILKINSON,
    SPARSE,
    LARGE,
    SMALL,
    CONSTANT,
    TINY_BLOCK,
    SUBNORMAL,
    KINDS
};

/* No extent of `a` may pass LAD_SMALL_MAX_ORDER. Each call draws other numbers. */
void hard_matrix_fill(const lad_test_factor *a, int kind, bool is_hermitian);
/* A power of 2: the size of a LARGE or SMALL matrix, and 1 for the others. */
double hard_matrix_scale(int kind, lad_dtype dtype);

#endif
