/* clang-format off */
/* == Factorizations */
LAD_OP(cholesky, "factor a Hermitian positive definite matrix",
       IN(MATRIX(a, n, n)), OUT(MATRIX(factor, n, n)),
       OPTIONS(O(UPPER), O(JITTER), O(JITTER_TRIES), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, CHOLESKY), .failure = LAD_NOT_POSITIVE_DEFINITE, .rule = lad_rule_cholesky,
       .examples = "[...,n,n]; [n,n] jitter=1e-9 jitter_tries=2")
LAD_OP(lu, "factor a = P L U with partial pivoting",
       IN(MATRIX(a, m, n)), OUT(MATRIX(lu, m, n, COL), VECTOR(pivots, r, AS(I32))), OPTIONS(O(VERIFY)),
       BATCHED(LAPACK, LU), .failure = LAD_SINGULAR, .may_retry = true, .rule = lad_rule_lu,
       .examples = "[...,m,n]")
LAD_OP(slogdet, "the sign of the determinant and the logarithm of its modulus",
       IN(MATRIX(a, n, n)), OUT(SCALAR(sign), SCALAR(logabsdet, AS(REAL))), NO_OPTIONS,
       BATCHED(LAPACK, LU), .failure = LAD_NOT_FINITE, .may_retry = true, .flops = 2.0 / 3, .passes = 1,
       .examples = "[...,n,n]")
LAD_OP(det, "the determinant",
       IN(MATRIX(a, n, n)), OUT(SCALAR(det)), NO_OPTIONS,
       BATCHED(LAPACK, LU), .failure = LAD_NOT_FINITE, .may_retry = true, .flops = 2.0 / 3, .passes = 1,
       .examples = "[...,n,n]")
LAD_OP(qr, "factor a = q r",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(MODE, LAD_MODE_R, MATRIX(r, r, n, COL)),
             WHEN(MODE, LAD_MODE_COMPLETE, MATRIX(q, m, m, COL), MATRIX(r, m, n, COL)),
             ELSE(MATRIX(q, m, r, COL), MATRIX(r, r, n, COL))),
       OPTIONS(O(MODE), O(VERIFY)),
       BATCHED(LAPACK, QR), .failure = LAD_NOT_FINITE, .rule = lad_rule_qr, .examples = "[...,m,n]; [n,m]")
LAD_OP(eigh, "eigenvalues, ascending, and eigenvectors of a Hermitian matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(REAL))), ELSE(VECTOR(w, n, AS(REAL)), MATRIX(v, n, n, COL))),
       OPTIONS(O(UPPER), O(VECTORS), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .rule = lad_rule_eigh, .examples = "[...,n,n]")
LAD_OP(eig, "eigenvalues and right eigenvectors of a square matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(COMPLEX))),
             ELSE(VECTOR(w, n, AS(COMPLEX)), MATRIX(v, n, n, AS(COMPLEX), COL))),
       OPTIONS(O(VECTORS), O(VERIFY)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_eig, .examples = "[n,n]; [...,n,n]")
LAD_OP(svd, "the singular value decomposition a = u diag(s) vh",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(s, r, AS(REAL))),
             WHEN(FULL, true, MATRIX(u, m, m), VECTOR(s, r, AS(REAL)), MATRIX(vh, n, n)),
             ELSE(MATRIX(u, m, r), VECTOR(s, r, AS(REAL)), MATRIX(vh, r, n))),
       OPTIONS(O(FULL), O(VECTORS), O(VERIFY)),
       BATCHED(LAPACK, SVD), ITERATIVE, .rule = lad_rule_svd, .examples = "[m,n]; [...,n,m]")
/* clang-format on */
