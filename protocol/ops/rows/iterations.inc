/* clang-format off */
/* == Iterations */
LAD_OP(cg, "solve a x = b by conjugate gradients, for a Hermitian positive definite a",
       SOME_OF(2, 4, MATRIX(a, n, n), VECTOR(b, n), VECTOR(start, n), MATRIX(preconditioner, n, n)),
       OUT(VECTOR(x, n)),
       OPTIONS(O(RESIDUAL_SHARE), O(RESIDUAL_NORM), O(MAX_ITERATIONS)),
       BATCHED(LAPACK, VECTOR_SOLVE), ITERATIVE, .open_ended = true, .rule = lad_rule_cg,
       .examples = "[...,n,n] [...,n]; [n,n] [...,n] [n] [n,n] tolerance=1e-4 absolute_tolerance=1e-9 max_iterations=50")
LAD_OP(eigsh, "a few eigenvalues, ascending, and eigenvectors of a Hermitian matrix",
       SOME_OF(1, 3, MATRIX(a, n, n), VECTOR(start, n), MATRIX(b, n, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(w, k, AS(REAL))), ELSE(VECTOR(w, k, AS(REAL)), MATRIX(v, n, k, COL))),
       OPTIONS(O(WANTED), O(WHICH_EIGENVALUES), O(NEAR), O(VECTORS), O(VALUE_TOLERANCE), O(MAX_CYCLES), O(BASIS),
               O(START_SEED), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .open_ended = true, .may_retry = true, .rule = lad_rule_eigsh,
       .examples = "[...,n,n] count=2; [...,n,n] [n] [n,n] count=1 shift=0.5 tolerance=1e-4 max_iterations=9 basis=3 seed=1")
LAD_OP(svds, "a few singular values, descending, and their vectors",
       SOME_OF(1, 2, MATRIX(a, m, n), VECTOR(start, r)),
       FORMS(WHEN(VECTORS, false, VECTOR(s, k, AS(REAL))),
             ELSE(MATRIX(u, m, k, COL), VECTOR(s, k, AS(REAL)), MATRIX(vh, k, n))),
       OPTIONS(O(WANTED), O(WHICH_SINGULAR_VALUES), O(VECTORS), O(VALUE_TOLERANCE), O(MAX_CYCLES), O(BASIS),
               O(START_SEED), O(VERIFY)),
       BATCHED(LAPACK, SVD), ITERATIVE, .open_ended = true, .may_retry = true, .rule = lad_rule_svds,
       .examples = "[...,m,n] count=2; [...,n,m] [n] count=1 tolerance=1e-4 max_iterations=9 basis=3 seed=1")
/* clang-format on */
