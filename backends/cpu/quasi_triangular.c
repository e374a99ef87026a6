/* Equations and functions of Schur forms. Each halves its matrices between two diagonal blocks until they are
 * small, so that GEMM does nearly all the arithmetic. */
#include "backends/cpu/lapack.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

/* An equation with no longer side is solved by substitution. */
#define LEAF 16
/* The columns of a triangle that one TRSM takes. */
#define PANEL 128
/* How much larger a square root may be for eigenvalues that are perhaps only rounding. */
#define MOST_GROWTH_FROM_NOISE 16

/* The Pade approximant of degree 7 to log(1 + x) is the Gauss-Legendre rule for the integral of x / (1 + t x)
 * over [0, 1]. Its backward error is under a double's rounding for powers of x that grow no faster than
 * PADE_RADIUS (Al-Mohy and Higham, 2012). */
#define PADE_RADIUS 0.264
static const struct {
    double node, weight; /* on [-1, 1] */
} gauss_rule[] = {
    {-0.9491079123427585245, 0.1294849661688696933}, {-0.7415311855993944399, 0.2797053914892766679},
    {-0.4058451513773971669, 0.3818300505051189450}, {0, 0.4179591836734693878},
    {0.4058451513773971669, 0.3818300505051189450},  {0.7415311855993944399, 0.2797053914892766679},
    {0.9491079123427585245, 0.1294849661688696933}};
/* Near the identity each root halves the distance, which starts within the range of a double. */
#define MOST_ROOTS 1100

static lad_cpu_needs needs_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    (void)dtype;
    const double m = (double)args->m, n = (double)args->n;
    if (primitive == LAD_TRSYL)
        return (lad_cpu_needs){.flops = m * n * (m + n + 200), .staging = args->discrete ? m * n : 0};
    if (primitive == LAD_TRSQRT)
        return (lad_cpu_needs){.flops = n * n * (n / 3 + 100), .staging = n * n};
    return (lad_cpu_needs){.flops = n * n * (5 * n + 1000),
                           .work = n * (4 + fmin(n, PANEL)),
                           .real_work = 2 * n,
                           .staging = 2 * n * n};
}

#define AT(matrix, i, j) ((matrix).at[(i) + (int64_t)(j) * (matrix).ld])

#define TEMPLATE "backends/cpu/quasi_sylvester.inc"
#include "backends/cpu/each_dtype.inc"
#undef TEMPLATE
#define TEMPLATE "backends/cpu/quasi_functions.inc"
#include "backends/cpu/each_dtype.inc" // NOLINT(readability-duplicate-include): once for each template

static lad_cpu_item_runner *const runners[][LAD_C128 + 1] = {[LAD_TRSYL] = {LAD_CPU_BY_DTYPE(trsyl)},
                                                             [LAD_TRSQRT] = {LAD_CPU_BY_DTYPE(trsqrt)},
                                                             [LAD_TRLOG] = {LAD_CPU_BY_DTYPE(trlog)}};

LAD_CPU_LAPACK_FAMILY(quasi_triangular, needs_of, runners)
