/* clang-format off */
/* == Factorizations */
LAD_OP(cholesky, "factor a Hermitian positive definite matrix",
       IN(MATRIX(a, n, n)), OUT(MATRIX(factor, n, n)),
       OPTIONS(O(UPPER), O(JITTER), O(JITTER_TRIES), O(VERIFY), O(STRICT)),
       BATCHED(LAPACK, CHOLESKY), .failure = LAD_NOT_POSITIVE_DEFINITE, .rule = lad_rule_cholesky,
       .examples = "[...,n,n]; [n,n] jitter=1e-9 jitter_tries=2")
#define CHANGES_FACTOR                                                                                  \
    IN(MATRIX(factor, n, n), MATRIX(v, n, k, .optional = k)), OUT(MATRIX(changed, n, n)),               \
    OPTIONS(O(UPPER), O(VERIFY), O(STRICT)), BATCHED(LAPACK, VECTOR_SOLVE),                             \
    .failure = LAD_NOT_POSITIVE_DEFINITE, .rule = lad_rule_cholesky_update
LAD_OP(cholesky_update, "from the Cholesky factor of a, that of a + v v^H",
       CHANGES_FACTOR, .examples = "[...,n,n] [...,n,k]; [...,n,n] [n]")
LAD_OP(cholesky_downdate, "from the Cholesky factor of a, that of a - v v^H",
       CHANGES_FACTOR, .examples = "[...,n,n] small[...,n,k]; [...,n,n] small[n]")
#undef CHANGES_FACTOR
LAD_OP(cholesky_append, "from the Cholesky factor of a, that of a with more rows and columns",
       IN(MATRIX(factor, n, n), MATRIX(columns, m, k, .optional = k)), OUT(MATRIX(grown, m, m)),
       OPTIONS(O(UPPER), O(VERIFY), O(STRICT)), BATCHED(LAPACK, VECTOR_SOLVE), .failure = LAD_NOT_POSITIVE_DEFINITE,
       .rule = lad_rule_cholesky_append, .examples = "[...,2,2] [3]; [0,0] [...,n,n]")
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
             WHEN(MODE, LAD_MODE_RAW, MATRIX(reflectors, m, n, COL), VECTOR(scalars, r)),
             ELSE(MATRIX(q, m, r, COL), MATRIX(r, r, n, COL))),
       OPTIONS(O(MODE), O(VERIFY)),
       BATCHED(LAPACK, QR), .failure = LAD_NOT_FINITE, .rule = lad_rule_qr, .examples = "[...,m,n]; [n,m]")
LAD_OP(pivoted_qr, "factor a[:, order] = q r, so that the moduli on r's diagonal descend",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(MODE, LAD_MODE_R, MATRIX(r, r, n, COL), VECTOR(order, n, AS(I32))),
             WHEN(MODE, LAD_MODE_COMPLETE, MATRIX(q, m, m, COL), MATRIX(r, m, n, COL), VECTOR(order, n, AS(I32))),
             WHEN(MODE, LAD_MODE_RAW, MATRIX(reflectors, m, n, COL), VECTOR(scalars, r), VECTOR(order, n, AS(I32))),
             ELSE(MATRIX(q, m, r, COL), MATRIX(r, r, n, COL), VECTOR(order, n, AS(I32)))),
       OPTIONS(O(MODE), O(VERIFY)),
       BATCHED(LAPACK, QR), .failure = LAD_NOT_FINITE, .rule = lad_rule_qr, .examples = "[...,m,n]; [n,m]")
#define PENCIL SOME_OF(1, 2, MATRIX(a, n, n), MATRIX(b, n, n))
LAD_OP(eigh, "eigenvalues, ascending, and eigenvectors of a Hermitian matrix",
       PENCIL,
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(REAL))), ELSE(VECTOR(w, n, AS(REAL)), MATRIX(v, n, n, COL))),
       OPTIONS(O(UPPER), O(VECTORS), O(VERIFY), O(STRICT), O(TYPE)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .rule = lad_rule_eigh, .examples = "[...,n,n]; [...,n,n] [n,n] type=2")
LAD_OP(eigh_by_index, "the k = count eigenpairs of a Hermitian matrix from a given index on",
       PENCIL,
       FORMS(WHEN(VECTORS, false, VECTOR(w, k, AS(REAL))), ELSE(VECTOR(w, k, AS(REAL)), MATRIX(v, n, k, COL))),
       OPTIONS(O(FIRST_PAIR), O(PAIRS), O(UPPER), O(VECTORS), O(VERIFY), O(STRICT), O(TYPE)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .rule = lad_rule_eigh_by_index,
       .examples = "[...,n,n] count=1; [2,2] [...,2,2] first=1 count=1")
LAD_OP(eigh_by_value, "the eigenpairs of a Hermitian matrix in an interval, followed by zeros, and their count",
       PENCIL,
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(REAL)), SCALAR(count, AS(I32))),
             ELSE(VECTOR(w, n, AS(REAL)), MATRIX(v, n, n, COL), SCALAR(count, AS(I32)))),
       OPTIONS(O(ABOVE), O(UP_TO), O(UPPER), O(VECTORS), O(VERIFY), O(STRICT), O(TYPE)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .rule = lad_rule_eigh_by_value,
       .examples = "[...,n,n] above=3.1; [...,n,n] [n,n] up_to=100")
LAD_OP(pinvh, "the pseudo-inverse of a Hermitian matrix",
       IN(MATRIX(a, n, n)), OUT(MATRIX(x, n, n, COL), SCALAR(rank, AS(I32))),
       OPTIONS(O(UPPER), O(RANK_RCOND), O(RANK_CUTOFF), O(STRICT)),
       BATCHED(LAPACK, EIGH), ITERATIVE, .flops = 12, .passes = 60, .examples = "[...,n,n]; [n,n] rcond=1e-9 cutoff=1e-9")
LAD_OP(eig, "eigenvalues and right eigenvectors of a square matrix",
       IN(MATRIX(a, n, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(w, n, AS(COMPLEX))),
             ELSE(VECTOR(w, n, AS(COMPLEX)), MATRIX(v, n, n, AS(COMPLEX), COL))),
       OPTIONS(O(VECTORS), O(VERIFY)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_eig, .examples = "[n,n]; [...,n,n]")
#define RATIOS MATRIX(w, k, n, AS(COMPLEX))
#define EIGENVECTORS(name) MATRIX(name, n, n, AS(COMPLEX), COL)
LAD_OP(generalized_eig, "solve a v = w b v, with w in k = 2 rows: numerators and denominators",
       PENCIL,
       FORMS(WHEN(SIDES, LAD_SIDES_NONE, RATIOS), WHEN(SIDES, LAD_SIDES_LEFT, RATIOS, EIGENVECTORS(left)),
             WHEN(SIDES, LAD_SIDES_BOTH, RATIOS, EIGENVECTORS(left), EIGENVECTORS(right)),
             ELSE(RATIOS, EIGENVECTORS(right))),
       OPTIONS(O(SIDES), O(VERIFY)),
       BATCHED(LAPACK, EIG), ITERATIVE, .rule = lad_rule_generalized_eig, .examples = "[...,n,n]; [n,n] [...,n,n]")
#undef RATIOS
#undef EIGENVECTORS
#undef PENCIL
LAD_OP(svd, "the singular value decomposition a = u diag(s) vh",
       IN(MATRIX(a, m, n)),
       FORMS(WHEN(VECTORS, false, VECTOR(s, r, AS(REAL))),
             WHEN(FULL, true, MATRIX(u, m, m), VECTOR(s, r, AS(REAL)), MATRIX(vh, n, n)),
             ELSE(MATRIX(u, m, r), VECTOR(s, r, AS(REAL)), MATRIX(vh, r, n))),
       OPTIONS(O(FULL), O(VECTORS), O(VERIFY)),
       BATCHED(LAPACK, SVD), ITERATIVE, .rule = lad_rule_svd, .examples = "[m,n]; [...,n,m]")
LAD_OP(orth, "an orthonormal basis of the range, in the columns before rank",
       IN(MATRIX(a, m, n)), OUT(MATRIX(basis, m, r, COL), SCALAR(rank, AS(I32))), OPTIONS(O(RANK_RCOND)),
       BATCHED(LAPACK, SVD), ITERATIVE, .rule = lad_rule_basis, .examples = "[...,m,n]; [n,m] rcond=1e-9")
LAD_OP(null_space, "an orthonormal basis of the null space, in the columns from rank on",
       IN(MATRIX(a, m, n)), OUT(MATRIX(basis, n, n, COL), SCALAR(rank, AS(I32))), OPTIONS(O(RANK_RCOND)),
       BATCHED(LAPACK, SVD), ITERATIVE, .rule = lad_rule_basis, .examples = "[...,m,n]; [n,m] rcond=1e-9")
/* clang-format on */
