/* clang-format off */
/* == Functions of matrices */
LAD_OP(expm, "the exponential of a matrix",
       IN(MATRIX(a, n, n)), OUT(MATRIX(exponential, n, n)), NO_OPTIONS,
       BATCHED(LAPACK, MATMUL), .iterative = true, .failure = LAD_NOT_FINITE, .rule = lad_rule_expm,
       .examples = "[...,n,n]")
LAD_OP(polar, "factor a = u p, where u has orthonormal columns or rows, and p is positive semidefinite",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(POLAR_SIDE, LAD_POLAR_LEFT, MATRIX(u, m, n), MATRIX(p, m, m)),
             ELSE(MATRIX(u, m, n), MATRIX(p, n, n))),
       OPTIONS(O(POLAR_SIDE), O(VERIFY)),
       BATCHED(LAPACK, SVD), ITERATIVE, .flops = 30, .passes = 100, .examples = "[m,n]; [...,n,m]")
/* clang-format on */
