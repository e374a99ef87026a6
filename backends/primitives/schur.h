/* The primitives of Schur forms. Their arguments are a lad_matrix_args, and their input is finite.
 *
 * A Schur form is upper triangular, with zeros below, but for real 2 x 2 blocks on its diagonal that each
 * stand for a pair of eigenvalues: their diagonal entries are equal, and the other two differ in sign. GEES
 * makes such blocks only in a real dtype. The others take them in a complex one too.
 *
 * GEES    a (n x n) = its Schur form t, and b = the unitary z with a = z t z^H. The eigenvalues in `region`
 *         come first, and pivots[0] = their number. Writes LAPACK's info: up to n if the iteration fails, and
 *         above that if the ordering does.
 * GGES    c (n x n) = the right Schur vectors of the pencil of a and b, which are destroyed. Those of the
 *         finite eigenvalues strictly inside `region`, which is LEFT or INSIDE, come first. Writes info: up
 *         to n + 1 if the iteration fails, and n + 2 if the ordering does.
 * GEBAL   values = n real powers of two, d, and a (n x n) = diag(d)^-1 a diag(d), whose rows have about the
 *         norms of its columns.
 * TRSYL   c (m x n) = the x with a x + x b = c, or if `discrete` a x b - x = c, for Schur forms a (m x m) and
 *         b (n x n). A divisor that is no more than a rounding error is raised to one: pivots[0] tells
 *         whether any was.
 * TRSQRT  The Schur form a (n x n) = its principal square root, which is not finite if there is none.
 * TRLOG   The same for the logarithm. An eigenvalue of 0 counts as LAD_LEAST_LOGARITHM_ARGUMENT.
 *         These two set pivots[0] to the LAD_SPECTRUM flags. If a real a is NEGATIVE, it becomes garbage.
 *
 * FUSED_SQRTM, with a lad_fused_args in LAD_DTYPES_LAPACK: the complex out (m x m) = the principal square
 * root of a, and pivots[0] = its flags. A real root has imaginary parts of 0. Where info is LAD_INFO_RETRY
 * and not 0, the matrix is left to the other primitives, and both hold garbage. a may hold anything. */
#ifndef LAD_BACKENDS_PRIMITIVES_SCHUR_H
#define LAD_BACKENDS_PRIMITIVES_SCHUR_H

/* In the order of the choices of the option `sort`. RIGHT and INSIDE include their boundaries. */
typedef enum lad_region {
    LAD_REGION_NONE,
    LAD_REGION_LEFT, /* of the imaginary axis */
    LAD_REGION_RIGHT,
    LAD_REGION_INSIDE, /* the unit circle */
    LAD_REGION_OUTSIDE
} lad_region;

/* An eigenvalue below this makes a logarithm ILL_CONDITIONED. */
#define LAD_LEAST_LOGARITHM_ARGUMENT 1e-20

#endif
