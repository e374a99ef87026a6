/* The method of the matrix exponential, which backends/ops/expm.c composes and the CPU also has as one
 * kernel.
 *
 * exp(a) is Taylor's polynomial of a / 2^s, squared s times. The polynomial takes only products: it is
 * I + B0 + a^4 (B1 + a^4 (B2 + ...)), where the block Bj is the sum of a^r / (4 j + r)! for r = 1 .. 4.
 *
 * As Al-Mohy and Higham showed, s must follow from the norms of high powers: that of a itself can be far
 * larger, and each needless squaring costs accuracy. With J blocks, the backward error over |a| is a series
 * whose first terms are bounded by |a^4J| |a^r| / |a| for r = 1 .. 4. So the matrix's rate is the largest
 * (4 J + r - 1)th root of those, and s brings it within the polynomial's reach. |a^4J| is in turn bounded by
 * the Jth power of the moduli of a^4, whose 1-norm takes J products with a vector. One more product guards
 * against a power that happens to be small.
 *
 * For a triangular matrix the diagonal and its neighbours have closed forms, which replace the computed
 * entries before and after each squaring. */
#ifndef LAD_BACKENDS_EXPONENTIAL_H
#define LAD_BACKENDS_EXPONENTIAL_H

#include <stdbool.h>

#define LAD_EXPM_POWERS 4

typedef struct lad_expm_method {
    int blocks;
    /* A matrix is first halved until its norm is at most 2^range, so that its powers cannot overflow. The
     * scaling that they then get is within that factor of 1, either way. */
    int range;
    /* For each number of blocks, the rate up to which the backward error is below half an epsilon. */
    double reach[6];
} lad_expm_method;

static inline lad_expm_method lad_expm_method_for(bool single)
{
    return single ? (lad_expm_method){3, 28, {0, 0.051, 0.58, 1.46}}
                  : (lad_expm_method){5, 240, {0, 3.3e-4, 0.0499, 0.299, 0.78, 1.438}};
}

static inline double lad_expm_coefficient(int degree)
{
    double factorial = 1;
    for (int k = 2; k <= degree; k++)
        factorial *= k;
    return 1 / factorial;
}

#endif
